"""The routes that ask the model."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request

from chebycf.server import schemas
from chebycf.server.queueing import WorkQueue
from chebycf.server.routing import QuestionRoute
from chebycf.server.served import Rows
from chebycf.server.snapshot import Follower

Answer = dict[str, Any]


def add_model_routes(app: FastAPI, follower: Follower, queue: WorkQueue, guarded: dict[str, Any]) -> None:
    """Add the routes, each with the arguments in `guarded`. A request keeps to the model that it began with."""

    def route(method: str, path: str, answer: type, problems: dict[int, str]) -> Callable[[Any], None]:
        problems = problems | {
            422: "A parameter is wrong or beyond its limit.",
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

    @route("GET", "/recommend", schemas.Recommendations, {})
    async def recommend(request: Request, asked: Annotated[schemas.RecommendQuery, Query()]) -> Answer:
        """A user's best items."""
        served = follower.served
        return await answer(
            request,
            asked,
            lambda: served.single.for_user(asked.user, n=asked.n, exclude_seen=asked.exclude_seen).records(),
            quick=served.is_quick(asked.n),
        )

    @route("POST", "/recommend", schemas.Recommendations, {})
    async def recommend_with_options(request: Request, asked: schemas.RecommendBody) -> Answer:
        """The best items for a user or for a new history, within an allow list and outside a deny list."""
        served = follower.served
        warnings: list[str] = []

        def rows() -> Rows:
            warnings.extend(served.unmatched(allow=asked.allow, deny=asked.deny))
            options: Any = {"n": asked.n, "allow": asked.allow, "deny": asked.deny, "exclude_seen": asked.exclude_seen}
            if asked.user is not None:
                return served.single.for_user(asked.user, **options).records()
            return served.single.for_history(asked.history or [], **options).records()

        # However short an allow list is, ranking it may take the whole graph filter.
        quick = asked.allow is None and served.is_quick(asked.n + len(asked.deny or ()), len(asked.history or ()))
        return await answer(request, asked, rows, quick=quick) | ({"warnings": warnings} if warnings else {})

    @route("GET", "/similar", schemas.SimilarItems, {404: "The item is unknown."})
    async def similar(request: Request, asked: Annotated[schemas.SimilarQuery, Query()]) -> Answer:
        """The items that go with an item."""
        served = follower.served
        quick = served.similar_is_quick(asked.n)
        return await answer(request, asked, lambda: served.single.similar(asked.item, n=asked.n).records(), quick=quick)

    @route("GET", "/explain", schemas.Explanation, {404: "The user or the item is unknown."})
    async def explain(request: Request, asked: Annotated[schemas.ExplainQuery, Query()]) -> Answer:
        """The parts of an item's score for a user, largest first. They add up to the score."""
        return await answer(request, asked, lambda: follower.served.explain(asked.item, user=asked.user))

    @route("POST", "/explain", schemas.Explanation, {404: "The user or the item is unknown."})
    async def explain_with_options(request: Request, asked: schemas.ExplainBody) -> Answer:
        """The parts of an item's score for a user or for a new history."""
        return await answer(
            request, asked, lambda: follower.served.explain(asked.item, user=asked.user, history=asked.history)
        )

    @route("GET", "/items", schemas.Matches, {})
    async def search(request: Request, asked: Annotated[schemas.SearchQuery, Query()]) -> Answer:
        """Items by title or id, whatever the case and accents: an exact match first, then the most popular."""
        return await answer(request, asked, lambda: follower.served.search.find(asked.q, asked.n).to_pylist())


def _with_text_ids(rows: Rows) -> Rows:
    return [{name: str(value) if name.endswith("_id") else value for name, value in row.items()} for row in rows]
