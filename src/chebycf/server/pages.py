"""The page, the interactive reference and their files."""

from importlib.resources import files
from pathlib import PurePath

from fastapi import FastAPI, HTTPException, Response
from fastapi.responses import HTMLResponse

_FOLDER = files("chebycf.server") / "page"
_TYPES = {".svg": "image/svg+xml", ".css": "text/css", ".js": "text/javascript"}
_POLICY = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_DOCS_POLICY = f"{_POLICY}; img-src 'self' data:; style-src 'self' 'unsafe-inline'"  # Swagger UI needs both.


def add_pages(app: FastAPI) -> None:
    parts = {
        part.name: _TYPES[suffix] for part in _FOLDER.iterdir() if (suffix := PurePath(part.name).suffix) in _TYPES
    }

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return _html("index.html", _POLICY)

    @app.get("/docs", include_in_schema=False)
    def docs() -> Response:
        return _html("docs.html", _DOCS_POLICY)

    @app.get("/static/{name}", include_in_schema=False)
    def page_part(name: str) -> Response:
        if name not in parts:
            raise HTTPException(404)
        return Response((_FOLDER / name).read_bytes(), media_type=parts[name])


def _html(name: str, policy: str) -> Response:
    return HTMLResponse((_FOLDER / name).read_bytes(), headers={"Content-Security-Policy": policy})
