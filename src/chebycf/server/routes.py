"""The routes that ask the model."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request

from chebycf.model.results import Result
from chebycf.server import lookups, schemas
from chebycf.server.queueing import WorkQueue
from chebycf.server.routing import QuestionRoute
from chebycf.server.served import Rows, Served
from chebycf.server.snapshot import Follower

Answer = dict[str, Any]
Ask = Callable[..., Result | Iterator[Result]]

_NO_ITEM = {404: "The item is unknown."}


def add_model_routes(app: FastAPI, follower: Follower, queue: WorkQueue, guarded: dict[str, Any]) -> None:
    """Add the routes, each with the arguments in `guarded`. A request keeps to the model that it began with."""

    def route(method: str, path: str, answer: type, problems: dict[int, str]) -> Callable[[Any], None]:
        problems = problems | {
            422: "A parameter is wrong or beyond its limit, or the model cannot answer this question.",
            503: "The server is overloaded. Try again after `Retry-After` seconds.",
        }
        if method == "POST":
            problems[413] = f"The body is longer than {schemas.MOST_BODY_BYTES:,} bytes."
        responses = {status: {"model": schemas.Problem, "description": text} for status, text in problems.items()}
        return lambda endpoint: app.router.add_api_route(
            path,
            endpoint,
            methods=[method],
            response_model=answer,
            route_class_override=QuestionRoute,
            **guarded | {"responses": guarded.get("responses", {}) | responses},
        )

    async def answer(
        request: Request, asked: schemas.Question, rows: Callable[[], Rows], *, quick: bool = False
    ) -> Answer:
        found = await (queue.run_quick(rows) if quick else queue.run(rows, request))
        return {"items": _with_text_ids(found) if asked.text_ids else found}

    async def listing(
        request: Request, asked: schemas.Sized, served: Served, ask: Ask, *, quick: bool = False, kind: str = "item"
    ) -> Answer:
        """Answer with the one list that `ask` makes within the request's limits. Its ids are of this `kind`."""
        limits, warnings = asked.limits(), []

        def rows() -> Rows:
            warnings.extend(served.unmatched(kind, allow=limits.get("allow"), deny=limits.get("deny")))
            result = ask(**limits)
            return (result if isinstance(result, Result) else next(result)).records()

        return await answer(request, asked, rows, quick=quick) | ({"warnings": warnings} if warnings else {})

    async def best(request: Request, asked: schemas.RecommendQuery | schemas.RecommendBody, history: Any) -> Answer:
        served, options = follower.served, {"exclude_seen": asked.exclude_seen, "horizon": asked.horizon}
        ask: Ask = partial(served.single.for_history, history, **options)  # type: ignore[arg-type]
        if asked.user is not None:
            ask = partial(served.single.for_user, asked.user, history, **options)  # type: ignore[arg-type]
        return await listing(request, asked, served, ask, quick=served.is_quick(asked.limits(), len(history or ())))

    async def own(request: Request, asked: schemas.AgainQuery | schemas.AgainBody, history: Any) -> Answer:
        served = follower.served

        def ask(**limits: Any) -> Iterator[Result]:
            return served.answers.again(served.answers.one(asked.user, history), horizon=asked.horizon, **limits)

        return await listing(request, asked, served, ask)

    async def alike(request: Request, asked: schemas.ItemQuery | schemas.ItemBody) -> Answer:
        served = follower.served
        quick = served.similar_is_quick(asked.limits())
        return await listing(request, asked, served, partial(served.answers.similar, [asked.item]), quick=quick)

    async def complements(request: Request, asked: schemas.ItemQuery | schemas.ItemBody) -> Answer:
        served = follower.served
        return await listing(request, asked, served, partial(served.answers.together, [asked.item]))

    async def users(request: Request, asked: schemas.AudienceQuery | schemas.AudienceBody) -> Answer:
        served = follower.served
        ask = partial(served.answers.audience, [asked.item], exclude_seen=asked.exclude_seen)
        return await listing(request, asked, served, ask, kind="user")

    async def parts(request: Request, asked: schemas.ExplainQuery | schemas.ExplainBody, history: Any) -> Answer:
        answers = follower.served.answers

        def rows() -> Rows:
            whom = answers.one(asked.user, history, must_know=True)
            return answers.explain(whom, asked.item, exclude_seen=asked.exclude_seen, horizon=asked.horizon).records()

        return await answer(request, asked, rows)

    @route("GET", "/recommend", schemas.Recommendations, {})
    async def recommend(request: Request, asked: Annotated[schemas.RecommendQuery, Query()]) -> Answer:
        """A user's best items."""
        return await best(request, asked, None)

    @route("POST", "/recommend", schemas.Recommendations, {})
    async def recommend_with_options(request: Request, asked: schemas.RecommendBody) -> Answer:
        """The best items for a user, a new history or both, within an allow list and outside a deny list."""
        return await best(request, asked, asked.history)

    @route("GET", "/again", schemas.Recommendations, {})
    async def again(request: Request, asked: Annotated[schemas.AgainQuery, Query()]) -> Answer:
        """A user's own items, the likeliest to be bought again first."""
        return await own(request, asked, None)

    @route("POST", "/again", schemas.Recommendations, {})
    async def again_with_options(request: Request, asked: schemas.AgainBody) -> Answer:
        """The same for a user, a new history or both, within an allow list and outside a deny list."""
        return await own(request, asked, asked.history)

    @route("GET", "/similar", schemas.SimilarItems, _NO_ITEM)
    async def similar(request: Request, asked: Annotated[schemas.ItemQuery, Query()]) -> Answer:
        """The items that are like an item."""
        return await alike(request, asked)

    @route("POST", "/similar", schemas.SimilarItems, _NO_ITEM)
    async def similar_with_options(request: Request, asked: schemas.ItemBody) -> Answer:
        """The same, within an allow list and outside a deny list."""
        return await alike(request, asked)

    @route("GET", "/together", schemas.SimilarItems, _NO_ITEM)
    async def together(request: Request, asked: Annotated[schemas.ItemQuery, Query()]) -> Answer:
        """The items that are bought together with an item."""
        return await complements(request, asked)

    @route("POST", "/together", schemas.SimilarItems, _NO_ITEM)
    async def together_with_options(request: Request, asked: schemas.ItemBody) -> Answer:
        """The same, within an allow list and outside a deny list."""
        return await complements(request, asked)

    @route("GET", "/audience", schemas.Audience, _NO_ITEM)
    async def audience(request: Request, asked: Annotated[schemas.AudienceQuery, Query()]) -> Answer:
        """The users to tell about an item."""
        return await users(request, asked)

    @route("POST", "/audience", schemas.Audience, _NO_ITEM)
    async def audience_with_options(request: Request, asked: schemas.AudienceBody) -> Answer:
        """The same, within an allow list and outside a deny list of users."""
        return await users(request, asked)

    @route("GET", "/users", schemas.Users, {})
    async def find_users(request: Request, asked: Annotated[schemas.UsersQuery, Query()]) -> Answer:
        """Users by a part of their id, the shortest ids first."""
        return await answer(request, asked, partial(lookups.find_users, follower.served.model, asked.q, asked.n))

    @route("GET", "/history", schemas.PastItems, {404: "The user is unknown."})
    async def past_items(request: Request, asked: Annotated[schemas.HistoryQuery, Query()]) -> Answer:
        """A user's items in the model's log, the latest first."""
        rows, total = await queue.run(partial(lookups.history_of, follower.served.model, asked.user, asked.n), request)
        return {"items": _with_text_ids(rows) if asked.text_ids else rows, "total": total}

    @route("POST", "/titles", schemas.Titles, {})
    async def titles(request: Request, asked: schemas.TitlesBody) -> Answer:
        """The titles of some items, and whether the model knows each."""
        return await answer(request, asked, partial(lookups.titles_of, follower.served.model, asked.items))

    @route("POST", "/rerank", schemas.Reranking, {})
    async def rerank(request: Request, asked: schemas.RerankBody) -> Answer:
        """Some items, such as search results, in order for a user, a new history or both."""
        served = follower.served

        def ask(**limits: Any) -> Result:
            whom = served.answers.one(asked.user, asked.history)
            return served.answers.rerank(
                asked.items, whom, exclude_seen=asked.exclude_seen, horizon=asked.horizon, **limits
            )

        return await listing(request, asked, served, ask)

    @route("GET", "/explain", schemas.Explanation, {404: "The user or the item is unknown."})
    async def explain(request: Request, asked: Annotated[schemas.ExplainQuery, Query()]) -> Answer:
        """The parts of an item's score for a user, largest first. They add up to the score."""
        return await parts(request, asked, None)

    @route("POST", "/explain", schemas.Explanation, {404: "The user or the item is unknown."})
    async def explain_with_options(request: Request, asked: schemas.ExplainBody) -> Answer:
        """The parts of an item's score for a user, a new history or both."""
        return await parts(request, asked, asked.history)

    @route("GET", "/items", schemas.Matches, {})
    async def search(request: Request, asked: Annotated[schemas.SearchQuery, Query()]) -> Answer:
        """Items by title or id, whatever the case, accents and punctuation. The closest matches come first."""
        return await answer(request, asked, lambda: follower.served.search.find(asked.q, asked.n).to_pylist())

    @route("GET", "/columns", schemas.Columns, {})
    async def columns(request: Request, asked: Annotated[schemas.Question, Query()]) -> Answer:
        """The catalogue's columns that `where` and `limit_per` can use."""
        return {"columns": await queue.run(lambda: follower.served.columns, request)}


def _with_text_ids(rows: Rows) -> Rows:
    return [{name: str(value) if name.endswith("_id") else value for name, value in row.items()} for row in rows]
