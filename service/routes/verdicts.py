"""The routes of reviews and of corrections."""

from fastapi import FastAPI, Request, Response

from enfold.schema.base import CollectionName
from enfold.schema.sets import DeleteReply
from enfold.schema.verdicts import (
    CorrectedPoint,
    Correction,
    ReviewReply,
    ReviewRequest,
    StoredCorrection,
)
from enfold.service.bodies import Body, read, takes
from enfold.service.guard import limits
from enfold.service.runtime import Runtime

BODIES = (ReviewRequest, Correction, CorrectedPoint)
_VERDICTS = "/collections/{name}/verdicts"


def add_routes(app: FastAPI, runtime: Runtime) -> None:
    database, policy = runtime.database, runtime.policy

    @app.post("/containment/review", response_model=ReviewReply, openapi_extra=takes(ReviewRequest))
    async def review(body: Body, request: Request) -> Response:
        """Every document's verdicts on the points, in the order of insertion."""

        def work() -> ReviewReply:
            asked = read(ReviewRequest, body)
            limits.check_elements(policy, asked.points, "points")
            return database.collection(asked.collection).review(asked)

        return await runtime.reading(work, request)

    @app.put(_VERDICTS, response_model=StoredCorrection, openapi_extra=takes(Correction))
    async def set_verdict(name: CollectionName, body: Body) -> Response:
        """It wins over the judge's, until the document's text changes."""

        def work() -> StoredCorrection:
            correction = read(Correction, body)
            limits.check_elements(policy, [correction.point], "point")
            return database.collection(name).set_verdict(correction)

        return await runtime.writing(work)

    @app.delete(_VERDICTS, response_model=DeleteReply, openapi_extra=takes(CorrectedPoint))
    async def delete_verdict(name: CollectionName, body: Body) -> Response:
        """Takes a correction back, so that the judge's verdict holds again."""

        def work() -> DeleteReply:
            database.collection(name).delete_verdict(read(CorrectedPoint, body))
            return DeleteReply(deleted=1)

        return await runtime.writing(work)
