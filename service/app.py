"""The application, and the server that runs it."""

import asyncio
import gc
import os
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import FastAPI, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from enfold.engine.config import Config, load, load_config
from enfold.engine.database import LocalDatabase
from enfold.service.errors import DOCUMENTED, error_response, handle_errors
from enfold.service.guard.connections import WatchedConnection
from enfold.service.guard.middleware import Guard
from enfold.service.guard.policy import Policy
from enfold.service.metrics.counts import Timed
from enfold.service.page import routes as page
from enfold.service.routes import collections, containment, examples, overlap, saved
from enfold.service.routes.bodies import schemas_of
from enfold.service.runtime import Runtime

# The event loop waits this long for the interpreter each time it wakes while a thread is busy.
SWITCH_SECONDS = 0.0002


def _add_probes(app: FastAPI, runtime: Runtime) -> None:
    @app.get("/livez")
    async def live() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/readyz")
    def ready() -> Response:
        """The indexes are loaded, and the database answers."""
        if not runtime.warm:
            return error_response(503, "starting", "the indexes are loading; try again shortly")
        runtime.database.names()
        return JSONResponse({"status": "ok"})

    @app.get("/metrics", response_class=Response)
    def read_metrics() -> Response:
        return Response(runtime.metrics.text(runtime.warm), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def create_app(config: Config, policy: Policy | None = None) -> FastAPI:
    policy = policy or load(Policy)
    runtime = Runtime(LocalDatabase(config), policy)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        runtime.start()
        yield
        await asyncio.to_thread(runtime.stop)

    app = FastAPI(
        title="Enfold",
        version=version("enfold"),
        lifespan=lifespan,
        responses=DOCUMENTED,
        docs_url=None,  # FastAPI's own page loads its scripts from a CDN.
        redoc_url=None,
    )
    containment.add_routes(app, runtime)
    overlap.add_routes(app, runtime)
    collections.add_routes(app, runtime)
    saved.add_routes(app, runtime)
    page.add_routes(app, runtime)
    _add_probes(app, runtime)
    handle_errors(app)
    app.add_middleware(Guard, policy=policy)
    app.add_middleware(Timed, metrics=runtime.metrics)
    app.openapi()["components"]["schemas"].update(
        schemas_of(
            containment.BODIES + overlap.BODIES + collections.BODIES + saved.BODIES + page.BODIES
        )
    )
    app.openapi()["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    app.openapi()["security"] = [{"key": []}, {}]
    examples.describe(app.openapi())
    return app


def worker() -> FastAPI:
    """The application of one server process."""
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.set_threshold(50_000)  # A batch makes thousands of objects, and no cycles to look for.
    app = create_app(load_config())
    gc.freeze()  # Collections then skip all that was loaded at the start, and pause for less.
    return app


def server_options(policy: Policy) -> dict[str, Any]:
    """For uvicorn."""
    return {
        "http": partial(WatchedConnection, policy=policy),
        "ws": "none",
        "access_log": False,
        # A worker cannot answer uvicorn's ping while a library loads or a kernel compiles.
        "timeout_worker_healthcheck": policy.worker_seconds,
    }


def serve(config: Config, policy: Policy, host: str, port: int, workers: int) -> None:
    policy.check_address(host)
    LocalDatabase(config).close()  # A folder that cannot be used fails here, with a plain message.
    os.environ.update(
        ENFOLD_DATA=str(config.data),
        ENFOLD_ALLOW_KEYLESS=str(policy.allow_keyless),
        ENFOLD_ROOT_PATH=policy.root_path,
    )
    with tempfile.TemporaryDirectory(prefix="enfold-metrics-") as shared:
        if workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared
        uvicorn.run(
            f"{__name__}:worker",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            **server_options(policy),
        )
