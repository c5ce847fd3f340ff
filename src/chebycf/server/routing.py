"""A kind of route that is cheap enough to stand in front of a fast model."""

import json
from collections.abc import Iterable
from typing import Any, get_type_hints
from urllib.parse import parse_qsl

from fastapi import HTTPException
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from chebycf.errors import ChebyCFError, UnknownIdError
from chebycf.server.schemas import FORM, MOST_BODY_BYTES, Question

_LONGEST_KEY = 80


class DirectRoute(APIRoute):
    """A route whose endpoint takes one `Question`, named `asked`, and returns plain data.

    FastAPI documents it as usual, but its dependency solver, its response validation and the objects that wrap a
    request are passed over by `Shortcut`: together they cost more than a list does.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        schema: type[Question] = get_type_hints(self.endpoint)["asked"]
        self._validator = schema.__pydantic_validator__

    async def answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["method"] == "POST":
                asked = self._validator.validate_json(await _body(scope, receive))
            else:
                asked = self._validator.validate_python(_query(scope))
        except ValidationError as error:
            raise HTTPException(422, _first_fault(error)) from error
        try:
            body = to_json(await self.endpoint(asked), inf_nan_mode="null")
        except ChebyCFError as error:
            raise HTTPException(404 if isinstance(error, UnknownIdError) else 422, str(error)) from error
        headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})


class Shortcut:
    """Hands a request straight to its `DirectRoute`, past the router and the layers of middleware around that."""

    def __init__(self, app: ASGIApp, routes: Iterable[BaseRoute]) -> None:
        self._app = app
        direct = (route for route in routes if isinstance(route, DirectRoute))
        self._routes = {(method, route.path): route for route in direct for method in route.methods or ()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or (route := self._routes.get((scope["method"], scope["path"]))) is None:
            return await self._app(scope, receive, send)
        scope["route"] = route
        try:
            return await route.answer(scope, receive, send)
        except HTTPException as error:
            return await JSONResponse({"detail": error.detail}, error.status_code)(scope, receive, send)


def _query(scope: Scope) -> dict[str, str]:
    query: dict[str, str] = {}
    text = scope["query_string"].decode(errors="replace")
    # Most queries hold no escapes, and splitting one takes a quarter of the time that parsing it does.
    is_plain = "%" not in text and "+" not in text
    pairs = [pair.partition("=")[::2] for pair in text.split("&") if pair] if is_plain else parse_qsl(text, True)
    for name, value in pairs:
        if name in query:
            raise HTTPException(422, f"{name}: Input should be given only once.")
        query[name] = value
    return query


async def _body(scope: Scope, receive: Receive) -> bytearray:
    _check_size(int(dict(scope["headers"]).get(b"content-length", 0)))
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message.get("body", b"")
        _check_size(len(body))
        if not message.get("more_body"):
            return body
    raise HTTPException(400, "body: The client left before it had sent all of it.")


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
