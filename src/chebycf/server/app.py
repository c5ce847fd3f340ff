"""One worker's application: the model's routes, the routes about the server itself, and the page."""

import multiprocessing
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

import chebycf
from chebycf.kernels.threads import available_cores
from chebycf.server import metrics
from chebycf.server.access import Access
from chebycf.server.pages import add_pages
from chebycf.server.queueing import WorkQueue
from chebycf.server.routes import add_model_routes
from chebycf.server.schemas import Description, Health
from chebycf.server.snapshot import Follower, Snapshot
from chebycf.server.watching import polling


def create_app(snapshot: Snapshot, access: Access) -> FastAPI:
    follower = Follower(snapshot)
    # One more than the cores, so that even on one core a long request does not hold up all the others.
    queue = WorkQueue(available_cores() + 1)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with queue.pool, polling(follower.refresh, _stop_if_orphaned):
            yield

    # It serves Swagger UI's files. FastAPI's own docs page runs a script from another site, and is given the key.
    app = FastAPIOffline(
        title="chebycf",
        summary="Recommendations from one fitted model.",
        version=chebycf.__version__,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        static_url="/static/docs",
        redirect_slashes=False,
    )
    guarded = access.guard(app)
    app.add_middleware(metrics.CountRequests)
    add_model_routes(app, follower, queue, guarded)
    add_pages(app)

    @app.get("/health")
    async def health() -> Health:
        """Whether the server is up. It is still "ok" after a refused replacement, as the old model serves."""
        modified = follower.served.modified.isoformat()
        return Health(status="ok", model_modified=modified, replacement_refused=snapshot.refusal() is not None)

    @app.get("/info", **guarded)
    def info() -> Description:
        """The model in service."""
        return Description(model=follower.served.model.info(), refusal=snapshot.refusal())

    @app.get("/metrics", response_class=PlainTextResponse, **guarded)
    def prometheus_metrics() -> Response:
        """The metrics of all the workers together."""
        modified, refused = follower.served.modified.timestamp(), snapshot.refusal() is not None
        text = metrics.exposition(snapshot.folder, model_modified=modified, replacement_refused=refused)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return app


def _stop_if_orphaned() -> None:
    """A worker that outlived a killed supervisor would hold the port, and never see another model."""
    supervisor = multiprocessing.parent_process()
    if supervisor is not None and not supervisor.is_alive():
        signal.raise_signal(signal.SIGTERM)
