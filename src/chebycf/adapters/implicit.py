"""chebycf in place of a model of the implicit library."""

import time
from collections.abc import Callable
from typing import Any, Never, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from chebycf.adapters import indexed
from chebycf.adapters.cosines import Cosines
from chebycf.adapters.numbered import candidates, entries, liked, numbers, sparse_matrix
from chebycf.checks import whole_number
from chebycf.errors import DataError, ModelFileError, SettingError
from chebycf.extras import needs_extra
from chebycf.kernels.arrays import Floats, Indices, Lists, Longs, SparseRows
from chebycf.kernels.memory import require_memory
from chebycf.methods.base import Method
from chebycf.model.container import Place
from chebycf.model.fit import fit
from chebycf.model.model import Model, load
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Question
from chebycf.spectral.tolerance import DEFAULT_TOLERANCE

with needs_extra("implicit", "The implicit adapter"):
    from implicit.recommender_base import RecommenderBase

_PADDING_SCORE = np.finfo(np.float32).min


class ImplicitRecommender(RecommenderBase):
    """Has the calls of implicit's ALS. The arguments are those of `chebycf.fit`.

    Users and items are the matrix's row and column numbers. One id gives flat arrays of ids and scores, as long as the
    eligible items allow. An array of ids gives a row each, which ends in -1 and the lowest float32 where it is short.
    """

    def __init__(
        self,
        method: Method | None = None,
        *,
        tolerance: float = DEFAULT_TOLERANCE,
        table: bool | None = None,
        seed: int = 0,
        device: str = "cpu",
        threads: int | None = None,
        **leftovers: Never,
    ) -> None:
        if leftovers:
            raise SettingError(
                f"ImplicitRecommender does not take {', '.join(leftovers)}. Drop ALS's arguments, as the ranker needs "
                "no settings. It takes method, tolerance, table, seed, device and threads."
            )
        self.method, self.tolerance, self.table = method, tolerance, table
        self.seed, self.device, self.threads = seed, device, threads
        self._model: Model | None = None
        self._changed: Any = None  # The matrix that partial fits have left, until the model is next needed.
        self._first_shape = 0, 0
        self._cosines: dict[str, Cosines] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cosines": {}}

    @property
    def model(self) -> Model:
        """The fitted model, with all of chebycf's own calls."""
        if (changed := self._changed) is not None:
            self._fit(changed, progress=False)
        return self._last_model

    def fit(
        self, user_items: Any, show_progress: bool = True, callback: Callable[[int, float, None], object] | None = None
    ) -> None:
        """Fit a sparse matrix of users x items. There are no epochs, so `callback` is called once, at the end."""
        start = time.perf_counter()
        self._fit(sparse_matrix("user_items", user_items), progress=show_progress)
        self._first_shape = self._matrix.shape
        if callback is not None:
            callback(0, time.perf_counter() - start, None)

    def recommend(
        self,
        userid: ArrayLike,
        user_items: Any,
        N: int = 10,
        filter_already_liked_items: bool = True,
        filter_items: ArrayLike | None = None,
        recalculate_user: bool = False,
        items: ArrayLike | None = None,
    ) -> tuple[Indices, Floats]:
        """Return the ids and scores of each user's best items. `user_items` has one row for each user asked for.

        A user is scored by the fitted history, and the row only says what to leave out. The row is scored instead with
        `recalculate_user`, or where the fit had nothing of the user. `items` and `filter_items` may be combined.
        """
        model, n = self.model, whole_number("N", N, 1)
        n_users, n_items = model.events.matrix.shape
        histories, allowed = model.events.histories, candidates("items", n_items, items, filter_items)
        users = np.zeros(np.size(userid), np.int64) if recalculate_user else numbers("userid", userid)
        rows = None
        if user_items is not None or filter_already_liked_items or recalculate_user:
            rows = entries(self._rows("user_items", user_items, len(users)))

        def best(scored: History, own: SparseRows | None) -> Lists:
            return indexed.best_items(model, scored, n, allowed, own if filter_already_liked_items else None)

        def fresh(own: SparseRows) -> Lists:
            return best(History.of_rows(liked("user_items", own)), own)

        if rows is not None and recalculate_user:
            return _shaped(fresh(rows), userid, n, items)
        stored = histories.take(np.where(users < n_users, users, -1))
        lists = best(stored, rows)
        if rows is not None and len(new := np.flatnonzero((stored.lengths == 0) & (rows.lengths > 0))):
            lists.items[new], lists.scores[new] = fresh(rows.take(new))
        return _shaped(lists, userid, n, items)

    def similar_items(
        self,
        itemid: ArrayLike,
        N: int = 10,
        recalculate_item: bool = False,
        item_users: Any = None,
        filter_items: ArrayLike | None = None,
        items: ArrayLike | None = None,
    ) -> tuple[Indices, Floats]:
        """Return each item, and then the items that `Model.similar_items` gives for it.

        The model knows only fitted items. So with `recalculate_item`, items are ranked by the cosine between their
        users and each row of `item_users`.
        """
        model, n = self.model, whole_number("N", N, 1)
        n_users, n_items = model.events.matrix.shape
        allowed = candidates("items", n_items, items, filter_items)
        if not recalculate_item:
            lists = indexed.similar_items(model, numbers("itemid", itemid, n_items), n, allowed)
        else:
            rows = entries(self._rows("item_users", item_users, np.size(itemid)))
            lists = self._cosines_of("items").nearest(liked("item_users", rows).to_scipy(n_users), n, allowed, None)
        return _shaped(lists, itemid, n, items)

    def similar_users(
        self, userid: ArrayLike, N: int = 10, filter_users: ArrayLike | None = None, users: ArrayLike | None = None
    ) -> tuple[Indices, Floats]:
        """Return each user, and then the users who share an item with them, by the cosine of their histories."""
        matrix, n = self.model.events.matrix, whole_number("N", N, 1)
        targets = numbers("userid", userid, matrix.shape[0])
        allowed = candidates("users", matrix.shape[0], users, filter_users)
        others = self._cosines_of("users").nearest(matrix[targets], n, allowed, targets.astype(np.int32))
        return _shaped(indexed.led_by(targets, others, n, allowed), userid, n, users)

    def explain(
        self, userid: int, user_items: Any, itemid: int, user_weights: object = None, N: int = 10
    ) -> tuple[float, list[tuple[int, float]], None]:
        """Return an item's score for row `userid` of the whole matrix, and the N items that add most to it.

        The score is the one that `recommend` serves for that row. Nothing needs caching, so `user_weights` is None.
        """
        model, n, matrix = self.model, whole_number("N", N, 1), self._rows("user_items", user_items)
        n_items = len(model.events.items)
        user = whole_number("userid", userid, 0)
        target = numbers("itemid", whole_number("itemid", itemid, 0), n_items).item()
        numbers("userid", user, matrix.shape[0])
        history = History.of_rows(liked("user_items", entries(matrix).part(slice(user, user + 1))))
        items, parts, sources, _ = model.lister.explain(history, Question(), target)
        own = slice(None) if sources is None else sources == "history"
        largest = list(zip(items[own][:n].tolist(), parts[own][:n].tolist(), strict=True))
        return float(parts.sum(dtype=np.float64)), largest, None

    def partial_fit_users(self, userids: ArrayLike, user_items: Any) -> None:
        """Replace or add users' rows. The next request first refits, once for all changes, with the same settings."""
        rows = numbers("userids", userids)
        self._changed = _with_rows(
            self._matrix, rows, self._rows("user_items", user_items, len(rows), may_grow=True), "user_items"
        )

    def partial_fit_items(self, itemids: ArrayLike, item_users: Any) -> None:
        """Replace or add items' columns, as `partial_fit_users` does rows."""
        rows = numbers("itemids", itemids)
        newer = self._rows("item_users", item_users, len(rows), may_grow=True)
        self._changed = _with_rows(self._matrix.T, rows, newer, "item_users").T

    def save(self, fileobj_or_path: Place) -> None:
        """Write the model file, to exactly this path or to an open binary file. `chebycf serve` takes it too."""
        self.model.save(fileobj_or_path)

    @classmethod
    def load(cls, fileobj_or_path: Place, *, device: str = "cpu", threads: int | None = None) -> Self:
        """Open the file of a model that was fitted on a matrix. A later `fit` keeps its settings."""
        model = load(fileobj_or_path, device=device, threads=threads)
        numbered = (np.array_equal(ids, np.arange(len(ids))) for ids in (model.user_ids, model.item_ids))
        if model.events.times is not None or not all(numbered):
            raise ModelFileError(f"{fileobj_or_path} was fitted on a log, not a matrix. Open it with chebycf.load.")
        facts = model.info()
        table = facts["form"] == "table"
        recommender = cls(model.method, tolerance=facts["tolerance"], table=table, device=device, threads=threads)
        recommender._model, recommender._first_shape = model, model.events.matrix.shape
        return recommender

    @property
    def _last_model(self) -> Model:
        if self._model is None:
            raise SettingError("The recommender is not fitted yet. Call fit(user_items) first.")
        return self._model

    @property
    def _matrix(self) -> Any:
        return self._last_model.events.matrix if self._changed is None else self._changed

    def _rows(self, name: str, matrix: Any, n_rows: int | None = None, *, may_grow: bool = False) -> Any:
        """Return rows as wide as the fitted matrix is, or was before partial fits. Others number things otherwise."""
        rows, side = sparse_matrix(name, matrix, n_rows), int(name == "user_items")
        width, least, own = rows.shape[1], self._first_shape[side], self._matrix.shape[side]
        if width < least or (width > own and not may_grow):
            raise DataError(
                f"{name} has {width:,} columns, and the model has {own:,} {'items' if side else 'users'}. "
                "Take its rows from a matrix that numbers them as the fitted one does."
            )
        return rows

    def _fit(self, matrix: Any, *, progress: bool) -> None:
        options = {name: getattr(self, name) for name in ("tolerance", "table", "seed", "device", "threads")}
        self._model = fit(matrix, self.method, progress=progress, **options)
        self._cosines, self._changed = {}, None

    def _cosines_of(self, kind: str) -> Cosines:
        matrix = self.model.events.matrix
        if kind not in self._cosines:
            self._cosines[kind] = Cosines(matrix if kind == "users" else matrix.T.tocsr())
        return self._cosines[kind]


def _shaped(lists: Lists, subjects: Any, n: int, allowed: Any) -> tuple[Indices, Floats]:
    """Return lists as implicit does, which is no wider than a list of allowed ids."""
    ids, scores = lists
    if isinstance(subjects, int | np.integer) or np.ndim(subjects) == 0:
        end = None if ids.item(-1) >= 0 else np.count_nonzero(ids >= 0)
        return ids[0, :end], scores[0, :end]
    width = n if allowed is None else min(n, len(numbers("items", allowed)))
    require_memory(8 * len(ids) * width, f"A result of {len(ids):,} x {width:,}", "Lower N.")
    padded = Lists.empty(len(ids), width)
    padded.items[:, : ids.shape[1]], padded.scores[:, : ids.shape[1]] = ids[:, :width], scores[:, :width]
    padded.scores[padded.items < 0] = _PADDING_SCORE
    return padded.items, padded.scores


def _with_rows(matrix: Any, rows: Longs, newer: Any, name: str) -> sp.coo_array:
    """Return the matrix with these rows in place of its own, grown to hold them. A repeated row is given its last."""
    old, positive = matrix.tocoo(), liked(name, entries(newer))
    distinct, from_end = np.unique(rows[::-1], return_index=True)
    new = positive.take(len(rows) - 1 - from_end).to_scipy(newer.shape[1]).tocoo()
    kept = ~np.isin(old.row, distinct)
    places = np.concatenate([old.row[kept], distinct[new.row]]), np.concatenate([old.col[kept], new.col])
    shape = max(old.shape[0], int(rows.max(initial=0)) + 1), max(old.shape[1], newer.shape[1])
    return sp.coo_array((np.concatenate([old.data[kept], new.data]), places), shape)
