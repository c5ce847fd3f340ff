"""The kind of route that asks the model."""

import json
from collections.abc import Callable, Coroutine
from typing import Any, get_type_hints

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect

from chebycf.errors import ChebyCFError, UnknownIdError
from chebycf.server.queueing import abandoned
from chebycf.server.schemas import FORM, MOST_BODY_BYTES, Question

_LONGEST_KEY = 80


class QuestionRoute(APIRoute):
    """A route whose endpoint takes the `request` and one `Question`, named `asked`, and returns plain data.

    It is stricter than FastAPI's own: a repeated parameter is refused, and so is JSON that only Python would read.
    A fault is one sentence that starts with the parameter's name.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        schema: type[Question] = get_type_hints(self.endpoint)["asked"]

        async def handle(request: Request) -> Response:
            try:
                if request.method == "POST":
                    asked = schema.model_validate_json(await _body(request))
                else:
                    asked = schema.model_validate(_query(request))
            except ValidationError as error:
                raise HTTPException(422, _first_fault(error)) from error
            try:
                answer = await self.endpoint(request, asked)
            except ChebyCFError as error:
                raise HTTPException(404 if isinstance(error, UnknownIdError) else 422, str(error)) from error
            return Response(to_json(answer, inf_nan_mode="null"), media_type="application/json")

        return handle


def _query(request: Request) -> dict[str, str]:
    query: dict[str, str] = {}
    for name, value in request.query_params.multi_items():
        if name in query:
            raise HTTPException(422, f"{name}: Input should be given only once.")
        query[name] = value
    return query


async def _body(request: Request) -> bytearray:
    _check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async for part in request.stream():
            body += part
            _check_size(len(body))
    except ClientDisconnect:
        raise abandoned() from None
    return body


def _check_size(n_bytes: int) -> None:
    if n_bytes > MOST_BODY_BYTES:
        raise HTTPException(413, f"body: Input should be at most {MOST_BODY_BYTES:,} bytes.")


def _first_fault(error: ValidationError) -> str:
    """Name the parameter, as in `deny[3]: ...`, and leave out its value, which may be enormous."""
    faults = error.errors(include_url=False, include_input=False, include_context=False)
    # A history is tried in both of its forms, and it is no news that a list is not an object.
    news = [fault for fault in faults if fault["loc"][1:] != (FORM,) or fault["type"] not in ("list_type", "dict_type")]
    if not news:
        return 'history: Input should be a list of ids, such as ["mug", 7], or weights by id, such as {"mug": 2}.'
    name, *places = news[0]["loc"] or ["body"]
    place = "".join(f"[{json.dumps(place)[:_LONGEST_KEY]}]" for place in places if place != FORM)
    return f"{name}{place}: {news[0]['msg'].removeprefix('Value error, ')}."
