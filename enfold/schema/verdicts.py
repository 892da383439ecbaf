"""What documents say of points: verdicts, corrections, and the review of a whole collection."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, Field

from enfold.schema.base import CollectionName, Request, SetId, Token
from enfold.schema.filters import Filter
from enfold.schema.options import if_any
from enfold.schema.tabular import Tabular

MAX_POINTS = 100  # that one request judges
MAX_JUDGED = 1_000  # documents, in a search's `judge` or a review's page

Verdict: TypeAlias = Literal["met", "contradicted", "not_stated"]
_VERDICT = "What the document says of the point: met, contradicted or not_stated."


class Evidence(BaseModel):
    """A sentence, or the heading or the answer that belongs to it."""

    start: int = Field(description="Where it starts in the document's text, in code points.")
    end: int = Field(description="Where it ends.")
    text: str = Field(description="The document's text from `start` to `end`.")
    plain: str | None = if_any("Where `text` may hold Markdown or HTML: what a reader sees of it.")
    page: int | None = if_any("In a PDF: the page on which it starts, from 1.")


class PointVerdict(BaseModel):
    point: str = Field(description="As it was asked. Of `any_of`, the alternative that decided.")
    verdict: Verdict | str = Field(description=_VERDICT)
    confidence: float = Field(description="From 0 to 1. It orders verdicts, and is no exact odds.")
    by: Literal["words", "amount", "model", "user"] | str = Field(description="What decided.")
    evidence: list[Evidence] = Field(description="What it rests on, in the order of the text.")


class CorrectedPoint(Request):
    id: SetId = Field(description="The id of the document.")
    point: Token = Field(description="The point, spelt as searches spell it.")
    verdict: Verdict | None = Field(default=None, description="Ignored when deleting.")


class Correction(CorrectedPoint):
    """A user's verdict. It wins over the judge's, until the document's text changes."""

    verdict: Verdict = Field(description=_VERDICT)


class StoredCorrection(BaseModel):
    id: str = Field(description="The id of the document.")
    point: str = Field(description="The point that is corrected.")
    verdict: Verdict | str = Field(description=_VERDICT)


class ReviewRequest(Request):
    collection: CollectionName = Field(description="The name of a collection of documents.")
    points: Annotated[list[Token], Field(min_length=1, max_length=MAX_POINTS, strict=False)] = (
        Field(description="The checklist: statements, phrases or names to look for.")
    )
    filter: Filter | None = Field(default=None, description="Conditions on the metadata.")
    limit: Annotated[int, Field(ge=1, le=MAX_JUDGED)] = Field(
        default=100, description="The most documents in a page. It ends early if time runs out."
    )
    cursor: str | None = Field(default=None, description="Go on from a reply's next_cursor.")


class ReviewRow(BaseModel):
    id: str = Field(description="The id of the document.")
    metadata: dict[str, Any] = Field(description="What was stored with the document.")
    points: list[PointVerdict] = Field(description="One for each point, in their order.")


class ReviewReply(Tabular):
    rows: list[ReviewRow] = Field(description="The documents, in the order of insertion.")
    total: int = Field(description="How many documents pass the filter, over all pages.")
    next_cursor: str | None = Field(
        description="Give it as `cursor` for the next page. Null on the last."
    )

    def _rows(self) -> tuple[list[ReviewRow], type[ReviewRow]]:
        return self.rows, ReviewRow
