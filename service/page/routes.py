"""The search page: its files, and the routes that it needs beyond searching."""

import asyncio
import json
from pathlib import Path

import fastapi_offline
from fastapi import Request, Response
from fastapi.responses import FileResponse
from starlette.exceptions import HTTPException

from enfold.corpus.known_formats import DOCUMENT_SUFFIXES, FORMATS
from enfold.service.bodies import Reply
from enfold.service.page import changes, concepts, details, documents, doubts, rules
from enfold.service.routes.declaring import Routes

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    # The browser then loads nothing from elsewhere, and refuses to turn any string into markup.
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # The address holds the query.
    "Cache-Control": "no-cache",  # After an upgrade, old and new scripts must not mix.
}
# Swagger UI builds markup from strings, and has styles and images inline.
_DOCS_HEADERS = _HEADERS | {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'; "
    "img-src 'self' data:; style-src 'self' 'unsafe-inline'"
}


def add_routes(routes: Routes) -> None:
    app, runtime = routes.app, routes.runtime
    folder = Path(__file__).with_name("static")
    served = (path for path in folder.rglob("*") if path.suffix in _TYPES)
    files = {path.relative_to(folder).as_posix(): path for path in served}
    swagger = Path(fastapi_offline.__file__).with_name("static")
    files |= {name: swagger / name for name in ("swagger-ui-bundle.js", "swagger-ui.css")}

    @app.get("/static/upload/formats.js", include_in_schema=False)
    async def formats() -> Response:
        titles = {name: format.title for name, format in FORMATS.items()}
        constants = {"FORMATS": titles, "DOCUMENT_SUFFIXES": (*DOCUMENT_SUFFIXES, ".doc")}
        lines = (f"export const {name} = {json.dumps(constants[name])};\n" for name in constants)
        return Response("".join(lines), headers=_HEADERS, media_type=_TYPES[".js"])

    @app.get("/static/{name:path}", include_in_schema=False)
    async def static(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        return FileResponse(files[name], headers=_HEADERS, media_type=_TYPES[files[name].suffix])

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return await static("index.html")

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return FileResponse(files["docs.html"], headers=_DOCS_HEADERS)

    turn = asyncio.Lock()  # A file can take many times its size in memory.

    @app.post("/page/preview", include_in_schema=False)
    @app.post("/page/index", include_in_schema=False)
    async def upload(request: Request, asked: str) -> Response:
        content, stores = await request.body(), request.url.path.endswith("/index")

        def work() -> Reply:
            # The readers take long to import, and most services never see an upload.
            from enfold.service.page import uploads

            return uploads.answer(runtime, asked, content, stores)

        async with turn:
            return await runtime.writing_sets(work)

    changes.add_routes(routes)
    concepts.add_routes(routes)
    details.add_routes(app, runtime)
    documents.add_routes(app, runtime)
    doubts.add_routes(app, runtime)
    rules.add_routes(routes)
