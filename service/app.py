"""The application, and the server that runs it."""

import asyncio
import gc
import os
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import FastAPI, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from enfold import children
from enfold.engine.config import Config, load, load_config
from enfold.engine.opening import open_database
from enfold.engine.shards.database import Front
from enfold.service.bodies import schemas_of
from enfold.service.errors import DOCUMENTED, error_response, handle_errors
from enfold.service.guard.callers import Callers
from enfold.service.guard.connections import WatchedConnection
from enfold.service.guard.middleware import Guard
from enfold.service.guard.policy import Policy
from enfold.service.metrics.counts import Timed
from enfold.service.page import routes as page
from enfold.service.routes import agents, collections, containment, examples, keys, saved, verdicts
from enfold.service.routes.declaring import Routes
from enfold.service.runtime import Runtime

# The event loop waits this long for the GIL each time it wakes while a thread is busy.
SWITCH_SECONDS = 0.0002
_LOADING = "the indexes are loading; try again shortly"


def _readiness_of_shards(front: Front, is_warm: bool) -> Response:
    shards = []
    for shard, replicas in enumerate(front.health()):
        if not (ready := [replica for replica in replicas if replica.is_ready]):
            code = "unavailable" if is_warm else "starting"
            # The cause may name a database, and this route needs no key.
            failed = any(replica.failure for replica in replicas)
            cause = "it cannot follow the database; see the log" if failed else _LOADING
            return error_response(503, code, f"shard {shard} has no replica that is ready: {cause}")
        lag = max((max(replica.lags.values(), default=0) for replica in ready), default=0)
        shards.append({"shard": shard, "replicas": len(ready), "lag": lag})
    if not is_warm:
        return error_response(503, "starting", _LOADING)
    return JSONResponse({"status": "ok", "shards": shards})


def _add_probes(app: FastAPI, runtime: Runtime) -> None:
    @app.get("/livez")
    async def live() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/readyz")
    def ready() -> Response:
        """The indexes are loaded, the database answers, and so does a replica of each shard."""
        database = runtime.database
        if isinstance(database, Front):
            return _readiness_of_shards(database, runtime.warm)
        if not runtime.warm:
            return error_response(503, "starting", _LOADING)
        database.names()
        return JSONResponse({"status": "ok"})

    @app.get("/metrics", response_class=Response)
    def read_metrics() -> Response:
        return Response(runtime.metrics.text(runtime.warm), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _document(routes: Routes) -> dict[str, Any]:
    """Made when it is first asked for, since it takes longer than the rest of the application."""
    document = FastAPI.openapi(routes.app)
    document["components"]["schemas"].update(schemas_of(routes.bodies))
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"key": []}, {}]
    examples.describe(document)
    return document


def create_app(config: Config, policy: Policy | None = None) -> FastAPI:
    policy = policy or load(Policy)
    runtime = Runtime(open_database(config, waits=False), policy)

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
    routes = Routes(app, runtime)
    for module in (containment, collections, saved, keys, verdicts):
        module.add_routes(routes)
    agents.add_routes(app)
    page.add_routes(routes)
    _add_probes(app, runtime)
    handle_errors(app)
    app.add_middleware(Guard, policy=policy, callers=Callers(policy, runtime.database.store))
    app.add_middleware(Timed, metrics=runtime.metrics)
    app.openapi = cache(partial(_document, routes))  # type: ignore[method-assign]
    return app


def worker() -> FastAPI:
    """The application of one server process."""
    sys.setswitchinterval(SWITCH_SECONDS)
    children.exit_with_parent()
    gc.set_threshold(50_000)  # A batch makes thousands of objects, and no cycles to look for.
    app = create_app(load_config())
    gc.freeze()  # Garbage collection then skips all that was loaded at the start, and is quicker.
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
    # A folder or a cluster that cannot be used fails here, with a plain message.
    open_database(config, waits=False).close()
    if config.ray:
        os.environ.update(
            ENFOLD_RAY=config.ray,
            ENFOLD_SHARDS=str(config.shards),
            ENFOLD_REPLICAS=str(config.replicas),
        )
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
