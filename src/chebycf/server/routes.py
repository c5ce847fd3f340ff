"""The routes that ask the model."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Annotated, Any

from fastapi import FastAPI, Query

from chebycf.server import schemas
from chebycf.server.routing import DirectRoute
from chebycf.server.served import Rows
from chebycf.server.snapshot import Follower

Answer = dict[str, Rows]


def add_model_routes(app: FastAPI, follower: Follower, pool: Executor, guarded: dict[str, Any]) -> None:
    """Add the routes, each with the arguments in `guarded`. A request keeps to the model that it began with."""

    def route(method: str, path: str, answer: type, problems: dict[int, str]) -> Callable[[Any], None]:
        problems = problems | {422: "A parameter is wrong or beyond its limit."}
        if method == "POST":
            problems[413] = f"The body is longer than {schemas.MOST_BODY_BYTES:,} bytes."
        responses = {status: {"model": schemas.Problem, "description": text} for status, text in problems.items()}
        return lambda endpoint: app.router.add_api_route(
            path,
            endpoint,
            methods=[method],
            response_model=answer,
            route_class_override=DirectRoute,
            **guarded | {"responses": guarded.get("responses", {}) | responses},
        )

    async def answer(asked: schemas.Question, rows: Callable[[], Rows], *, quick: bool = False) -> Answer:
        """Work on the event loop where the trip to a thread would cost about as much as the work."""
        found = rows() if quick else await asyncio.get_running_loop().run_in_executor(pool, rows)
        return {"items": _with_text_ids(found) if asked.text_ids else found}

    @route("GET", "/recommend", schemas.Recommendations, {})
    async def recommend(asked: Annotated[schemas.RecommendQuery, Query()]) -> Answer:
        """A user's best items."""
        served = follower.served
        return await answer(
            asked,
            lambda: served.single.for_user(asked.user, n=asked.n, exclude_seen=asked.exclude_seen).records(),
            quick=served.is_quick(asked.n),
        )

    @route("POST", "/recommend", schemas.Recommendations, {})
    async def recommend_with_options(asked: schemas.RecommendBody) -> Answer:
        """The best items for a user or for a new history, within an allow list and outside a deny list."""
        served = follower.served

        def rows() -> Rows:
            options: Any = {"n": asked.n, "allow": asked.allow, "deny": asked.deny, "exclude_seen": asked.exclude_seen}
            if asked.user is not None:
                return served.single.for_user(asked.user, **options).records()
            return served.single.for_history(asked.history or [], **options).records()

        # However short an allow list is, ranking it may take the whole graph filter.
        quick = asked.allow is None and served.is_quick(asked.n + len(asked.deny or ()), len(asked.history or ()))
        return await answer(asked, rows, quick=quick)

    @route("GET", "/similar", schemas.SimilarItems, {404: "The item is unknown."})
    async def similar(asked: Annotated[schemas.SimilarQuery, Query()]) -> Answer:
        """The items that go with an item."""
        served = follower.served
        quick = served.similar_is_quick(asked.n)
        return await answer(asked, lambda: served.single.similar(asked.item, n=asked.n).records(), quick=quick)

    @route("GET", "/explain", schemas.Explanation, {404: "The user or the item is unknown."})
    async def explain(asked: Annotated[schemas.ExplainQuery, Query()]) -> Answer:
        """The parts of an item's score for a user, largest first. They add up to the score."""
        return await answer(asked, lambda: follower.served.explain(asked.item, user=asked.user))

    @route("POST", "/explain", schemas.Explanation, {404: "The user or the item is unknown."})
    async def explain_with_options(asked: schemas.ExplainBody) -> Answer:
        """The parts of an item's score for a user or for a new history."""
        return await answer(asked, lambda: follower.served.explain(asked.item, user=asked.user, history=asked.history))

    @route("GET", "/items", schemas.Matches, {})
    async def search(asked: Annotated[schemas.SearchQuery, Query()]) -> Answer:
        """Items by title or id, whatever the case and accents: an exact match first, then the most popular."""
        return await answer(asked, lambda: follower.served.search.find(asked.q, asked.n).to_pylist())


def _with_text_ids(rows: Rows) -> Rows:
    return [{name: str(value) if name.endswith("_id") else value for name, value in row.items()} for row in rows]
