"""Hold out part of a log for testing."""

import datetime
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from chebycf.checks import whole_number
from chebycf.data.events import SPLITS, Events, ReadReport, SplitBy, counted
from chebycf.data.options import ReadOptions, is_finite, option
from chebycf.data.pairs import Pairs
from chebycf.data.reading import Source, read_events
from chebycf.data.reading.gathering import THINNED
from chebycf.data.reading.times import COMPACT_DATE, NUMBER, epoch_seconds
from chebycf.errors import DataError, SettingError
from chebycf.kernels.arrays import Doubles
from chebycf.kernels.memory import NotEnoughMemoryError

Cutoff = float | str | datetime.date | np.datetime64

_DEFAULT_FRACTION = 0.2


@dataclass(frozen=True)
class Split:
    """Two parts of a log. It unpacks and indexes as the pair ``train, test``.

    Attributes
    ----------
    train, test : Events
    report : str
        One line on how the log was cut and what was left out.
    source_report : ReadReport
        What reading made of the whole log.
    cutoff : float or None
        For a split by time, the first moment of the test part, as seconds since 1970 in UTC.
    n_repeated : int
        The number of pairs that occur on both sides of the cut-off.
    """

    train: Events
    test: Events
    report: str
    source_report: ReadReport
    cutoff: float | None = None
    n_repeated: int = 0

    def __iter__(self) -> Iterator[Events]:
        return iter((self.train, self.test))

    def __len__(self) -> int:
        return 2

    def __getitem__(self, position: int) -> Events:
        return (self.train, self.test)[position]


def split(
    source: Source,
    *,
    by: SplitBy | None = None,
    test_fraction: float | None = None,
    cutoff: Cutoff | None = None,
    n: int | None = None,
    keep_repeats: bool = False,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Split:
    """Split a log into a train part and a test part.

    Parameters
    ----------
    source : Source
        Anything that `read_events` takes.
    by : {"time", "last", "random"}, optional
        "time" cuts the whole log at one moment. "last" holds out each user's latest pairs, and "random" a
        random share of them; both leave every user at least one pair to train on. The default is "time"
        where the log has times ("last" if `n` is given), "last" where it is `ordered`, and else "random".
    test_fraction : float, default 0.2
        The share to hold out: of the rows for "time", else of each user's pairs.
    cutoff : str, date, datetime or number, optional
        For "time", in place of `test_fraction`: the first moment of the test part, as an ISO date or time
        (UTC unless it names a zone) or a count since 1970.
    n : int, optional
        For "last" and "random", in place of `test_fraction`: the pairs to hold out for each user. "last"
        defaults to 1.
    keep_repeats : bool, default False
        For "time": whether a pair that is in the train part stays in the test part when it occurs again.
    seed : int, default 0
        Decides the random share, and the order of a user's pairs that have the same time.
    **options
        As for `read_events`.

    Returns
    -------
    Split
        The same whatever the order of the rows.
    """
    _check(by, test_fraction, cutoff, n, seed)
    moment = None if cutoff is None else _seconds(cutoff)
    whole = read_events(source, **options).required()
    times = whole.rows().times
    if by is None and times is None and cutoff is None:
        by = "last" if whole.rules.ordered else "random"
    by = by or ("time" if n is None else "last")
    if (by == "time" or (by == "last" and not whole.rules.ordered)) and (times is None or np.isnan(times).all()):
        in_order = f" pass {option('ordered', True)} if its rows stand oldest first," * (by == "last")
        raise DataError(
            f"The log has no times to split by. Name them with {option('time_column')},{in_order} or pass "
            f"{option('by', 'random')}."
        )
    fraction = _DEFAULT_FRACTION if test_fraction is None else test_fraction
    if by == "time" and THINNED in whole.report.notes:
        raise NotEnoughMemoryError("A split by time needs every row in memory.", "Split a sample of the users.")
    if by == "time":
        return _by_time(whole, moment, fraction, keep_repeats)
    return _by_user(whole, by, 1 if by == "last" and not (n or test_fraction) else n, fraction, seed)


def _check(by: str | None, fraction: float | None, cutoff: object, n: int | None, seed: int) -> None:
    if by not in (None, *SPLITS):
        raise SettingError(f"{option('by')} must be time, last or random, not {by!r}.")
    if fraction is not None and not (is_finite(fraction) and 0 < fraction < 1):
        raise SettingError(f"{option('test_fraction')} must lie between 0 and 1, not {fraction!r}.")
    whole_number("n", 1 if n is None else n, 1)
    whole_number("seed", seed, 0)
    if sum(size is not None for size in (fraction, cutoff, n)) > 1:
        raise SettingError(f"Give only one of {option('test_fraction')}, {option('cutoff')} and n.")
    if (by == "time" and n is not None) or (by in ("last", "random") and cutoff is not None):
        raise SettingError(f"{'n' if by == 'time' else option('cutoff')} does not apply to {option('by', by)}.")


def _seconds(cutoff: Cutoff) -> float:
    text = str(cutoff).strip()
    if NUMBER.fullmatch(text) and not COMPACT_DATE.fullmatch(text):
        return float(epoch_seconds(np.array([float(text.replace(",", "."))]))[0])
    try:
        moment = datetime.datetime.fromisoformat(re.sub(r"^(\d{8})(\d{6})$", r"\1T\2", text))
    except ValueError:
        raise SettingError(
            f"{option('cutoff')} must be a time such as 2024-03-01 or 2024-03-01T12:00, or seconds since "
            f"1970, not {cutoff!r}."
        ) from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)).timestamp()


def _by_time(whole: Events, cutoff: float | None, fraction: float, keep_repeats: bool) -> Split:
    rows = whole.rows()
    times = rows.times
    assert times is not None
    dated = times[~np.isnan(times)]
    if cutoff is None:
        cutoff = _cutoff_for(dated, fraction)
    before, after = rows[times < cutoff], rows[times >= cutoff]
    earlier, later = before.pairs(), after.pairs()
    is_repeat = np.isin(_keys(later), _keys(earlier[earlier.is_positive()])) & later.is_positive()
    n_repeated = int(is_repeat.sum())
    notes = [f"Split at {_spelt(cutoff)}"]
    if n_repeated:
        fate = "are in both parts" if keep_repeats else "are in train only"
        notes.append(f"{counted(n_repeated, 'pair')} from both sides of the cut {fate}")
    if len(dated) < len(times):
        notes.append(f"left out {counted(len(times) - len(dated), 'row')} with no time")
    # Each part has only its own ids: train must not know of an item that first appears after the cut.
    after = after if keep_repeats else after[~is_repeat[after.pair_numbers()[0]]]
    train, test = (whole.with_rows(part, keep_ids=False) for part in (before, after))
    span = f"The log runs from {_spelt(dated.min())} to {_spelt(dated.max())}."
    return replace(_checked(train, test, "time", notes, whole.report, span), cutoff=cutoff, n_repeated=n_repeated)


def _cutoff_for(times: Doubles, fraction: float) -> float:
    """Return the time that leaves about `fraction` of the rows at or after it, and some before it."""
    position = min(len(times) - 1, round(len(times) * (1 - fraction)))
    cutoff = np.partition(times, position)[position]
    later = times[times > times.min()]
    return float(max(cutoff, later.min()) if len(later) else cutoff)


def held_by_user(events: Events, by: str, n: int | None, fraction: float, seed: int) -> NDArray[np.bool_]:
    """Mark the pairs that a split by "last" or "random" holds out."""
    pairs, starts = events.pairs(), events.matrix.indptr
    random = np.random.default_rng(seed)
    order = random.permutation(len(pairs))
    if by == "last" and events.rules.ordered:
        rows = events.rows()
        order = rows.pair_numbers()[1][rows.pairs().is_positive()].argsort()
    elif by == "last" and pairs.times is not None:
        order = order[np.nan_to_num(pairs.times[order], nan=-np.inf).argsort(kind="stable")]
    order = order[pairs.users[order].argsort(kind="stable")]
    sizes = np.diff(starts)
    # Rounding at random holds out the right share of short histories too.
    wanted = np.floor(sizes * fraction + random.random(len(sizes))) if n is None else min(n, len(pairs))
    first_held = starts[1:] - np.minimum(wanted, sizes - 1)
    is_held = np.empty(len(pairs), dtype=bool)
    is_held[order] = np.arange(len(pairs)) >= first_held[pairs.users]
    return is_held


def _by_user(events: Events, by: SplitBy, n: int | None, fraction: float, seed: int) -> Split:
    rows = events.rows()
    is_counted, numbers = rows.pairs().is_positive(), rows.pair_numbers()[0]
    is_held = np.zeros_like(is_counted)
    is_held[is_counted] = held_by_user(events, by, n, fraction, seed)
    train, test = (events.with_rows(rows[side[numbers]]) for side in (is_counted & ~is_held, is_held))
    size = f"{fraction * 100:g}%" if n is None else f"{n:,}"
    note = f"Held out {'the latest' if by == 'last' else 'a random'} {size} of each user's pairs"
    return _checked(train, test, by, [note], events.report, "Each user keeps a pair to train on, and has few more.")


def _checked(train: Events, test: Events, by: SplitBy, notes: list[str], source_report: ReadReport, hint: str) -> Split:
    sizes = f"{counted(train.matrix.nnz, 'train pair')} and {counted(test.matrix.nnz, 'test pair')}"
    report = "; ".join([f"{notes[0]}: {sizes}", *notes[1:]]) + "."
    if not (train.matrix.nnz and test.matrix.nnz):
        raise DataError(f"One part of the split is empty. {report} {hint}")
    return Split(replace(train, split_by=by), replace(test, split_by=None), report, source_report)


def _keys(pairs: Pairs) -> NDArray[np.int64]:
    return pairs.users.astype(np.int64) << 32 | pairs.items


def _spelt(seconds: float) -> str:
    if not 1e8 < seconds < 1e11:  # A small number is a counter and not a day in 1970.
        return f"time {seconds:.15g}"
    return f"{datetime.datetime.fromtimestamp(seconds, datetime.UTC):%Y-%m-%d %H:%M:%S} UTC"
