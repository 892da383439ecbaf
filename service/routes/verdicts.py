"""The routes of reviews and of corrections."""

from enfold.schema.base import CollectionName
from enfold.schema.sets import DeleteReply
from enfold.schema.verdicts import (
    CorrectedPoint,
    Correction,
    ReviewReply,
    ReviewRequest,
    StoredCorrection,
)
from enfold.service.guard import limits
from enfold.service.routes.declaring import Routes

_VERDICTS = "/collections/{name}/verdicts"


def add_routes(routes: Routes) -> None:
    database, policy = routes.runtime.database, routes.runtime.policy

    @routes.add("POST", "/containment/review", "reading")
    def review(asked: ReviewRequest) -> ReviewReply:
        """Every document's verdicts on the points, in the order of insertion."""
        limits.check_elements(policy, asked.points, "points")
        return database.collection(asked.collection).review(asked)

    @routes.add("PUT", _VERDICTS, "writing")
    def set_verdict(name: CollectionName, correction: Correction) -> StoredCorrection:
        """It wins over the judge's, until the document's text changes."""
        limits.check_elements(policy, [correction.point], "point")
        return database.collection(name).set_verdict(correction)

    @routes.add("DELETE", _VERDICTS, "writing")
    def delete_verdict(name: CollectionName, corrected: CorrectedPoint) -> DeleteReply:
        """Takes a correction back, so that the judge's verdict holds again."""
        database.collection(name).delete_verdict(corrected)
        return DeleteReply(deleted=1)
