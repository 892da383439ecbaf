"""A document with its evidence marked, and a review as a file. The routes are not in the API."""

import io
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Annotated, Any, Literal

from fastapi import FastAPI, Response
from fastapi import Request as HttpRequest
from pydantic import Field

from enfold.engine.kinds.documents.splitting import outline
from enfold.schema.base import CollectionName, Request, SetId, Token
from enfold.schema.errors import TooCostly
from enfold.schema.verdicts import MAX_POINTS, PointVerdict, ReviewRow
from enfold.service.bodies import Reply, body_of, read
from enfold.service.guard.limits import check_elements
from enfold.service.runtime import Runtime

MOST_VERDICTS = 100_000  # in a file

Points = Annotated[list[Token], Field(max_length=MAX_POINTS)]


class ReadingRequest(Request):
    collection: CollectionName
    id: SetId
    points: Points


class MatrixRequest(Request):
    """It holds the rows that the page has reviewed, so the file has just what the user saw."""

    suffix: Literal[".csv", ".xlsx"]
    points: Points
    rows: list[ReviewRow]


def marked_blocks(text: str, verdicts: Sequence[PointVerdict]) -> Iterator[dict[str, Any]]:
    """What a reader sees. Each block is in pieces, each with the points that it is evidence on."""
    visible, blocks = outline(text)
    spans = [(at.start, at.end, place) for place, one in enumerate(verdicts) for at in one.evidence]
    cuts = sorted({offset for start, end, _ in spans for offset in (start, end)})
    for start, end, role, level in blocks:
        inner = cuts[bisect_right(cuts, start) : bisect_left(cuts, end)]
        pieces = [
            (visible[first:last], [place for low, high, place in spans if low <= first < high])
            for first, last in pairwise([start, *inner, end])
        ]
        yield {"role": role, "level": level, "pieces": pieces}


def _matrix(asked: MatrixRequest) -> bytes:
    from enfold.corpus.matrix import WRITERS  # Its libraries take long to import.

    if sum(1 + len(row.points) for row in asked.rows) > MOST_VERDICTS:
        raise TooCostly("rows: too many for the page; write this matrix with `enfold review`")
    WRITERS[asked.suffix](file := io.BytesIO(), asked.points, asked.rows)
    return file.getvalue()


def add_routes(app: FastAPI, runtime: Runtime) -> None:
    @app.post("/page/document", include_in_schema=False)
    async def document(request: HttpRequest) -> Response:
        body = await body_of(request)

        def work() -> Reply:
            asked = read(ReadingRequest, body)
            check_elements(runtime.policy, asked.points, "points")
            collection = runtime.database.collection(asked.collection)
            text, verdicts = collection.review_one(asked.id, asked.points)
            return {"points": verdicts, "blocks": list(marked_blocks(text, verdicts))}

        return await runtime.reading(work, request)

    @app.post("/page/matrix", include_in_schema=False)
    async def matrix(request: HttpRequest) -> Response:
        body = await body_of(request)
        response = await runtime.reading(lambda: _matrix(read(MatrixRequest, body)))
        response.headers["Content-Type"] = "application/octet-stream"
        return response
