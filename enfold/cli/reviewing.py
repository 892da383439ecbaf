"""The commands that put a checklist to documents, and that correct a verdict."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from enfold.cli import files, options
from enfold.cli.flags import from_json
from enfold.cli.terminal import progress_bars, remark, say
from enfold.schema.base import parse
from enfold.schema.errors import InvalidInput
from enfold.schema.verdicts import (
    MAX_JUDGED,
    MAX_POINTS,
    CorrectedPoint,
    Correction,
    ReviewReply,
    ReviewRequest,
    ReviewRow,
    Verdict,
)

DOCUMENTS_PER_PAGE = 8  # on a processor, after which the progress is shown
_HEADING = re.compile(r"(?m)^#{1,6} .*")  # of Markdown
_BULLET = re.compile(r"^\s*(?:[-*•]|\d{1,3}[.)])\s+(?:\[[ xX]\]\s+)?")


def _points_in(checklist: Path, encoding: str) -> list[str]:
    from enfold.corpus.advice import blaming
    from enfold.corpus.formats.sources import InputFile
    from enfold.corpus.formats.text import blocks

    with blaming(str(checklist)):
        text = "".join(
            block.text for block in blocks(InputFile(str(checklist), checklist, None), encoding)
        )
        lines = (_BULLET.sub("", line).strip() for line in _HEADING.sub("", text).splitlines())
        if not 0 < len(points := list(dict.fromkeys(filter(None, lines)))) <= MAX_POINTS:
            raise InvalidInput(f"has {len(points):,} points; give 1 to {MAX_POINTS}, one a line")
    return points


def review(
    database: options.Database,
    collection: options.Name,
    checklist: Annotated[
        Path, Argument(metavar="CHECKLIST", help="A text file with a point on each line.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", help="An .xlsx, .csv or .jsonl file.", show_default=False)
    ] = Path("-"),
    conditions: Annotated[
        str | None, Option("--filter", help="Conditions on the documents' metadata, as JSON.")
    ] = None,
    encoding: Annotated[str, Option(help="That of the checklist.")] = "utf-8",
    ray: files.Ray = None,
) -> None:
    """Put a checklist to every document, and write the verdicts with their evidence.

    Verdicts are kept as they are reached, so after a stop the same command goes on from there.

    Example: enfold review ndas checklist.txt --output matrix.xlsx
    """
    from enfold.corpus import matrix, outputs
    from enfold.engine.collection import LocalCollection
    from enfold.model.gpu.driver import gpu_of

    suffix = ".csv" if output == outputs.STANDARD_OUTPUT else output.suffix.lower()
    if suffix not in matrix.WRITERS:
        raise InvalidInput(f"--output: end {output} in .xlsx, .csv or .jsonl")
    points, reviewed = _points_in(checklist, encoding), database.collection(collection)
    if output.exists() and output.samefile(checklist):
        raise InvalidInput(f"--output: {output} is the checklist; choose another name")
    if ray and not isinstance(reviewed, LocalCollection):
        raise InvalidInput("--ray: with --url the service does the judging; leave out one")
    limit = MAX_JUDGED if ray or gpu_of("auto") is not None else DOCUMENTS_PER_PAGE
    fields = {"collection": collection, "points": points, "limit": limit}
    fields["filter"] = conditions and from_json(conditions, "--filter takes an object")
    request, counts, done = parse(ReviewRequest, fields), Counter[str](), 0
    with (
        files.saying_what_is_left(lambda: "The verdicts so far are kept; run it again to go on."),
        files.workers_at(ray) as workers,
        progress_bars() as progress,
        outputs.writing(output) as file,
    ):
        page_of: Callable[[ReviewRequest], ReviewReply] = reviewed.review
        if ray and isinstance(reviewed, LocalCollection):
            page_of = partial(reviewed.review, workers=workers)

        def rows(cursor: str | None = None) -> Iterator[ReviewRow]:
            nonlocal done
            progress("Judging", 0, None)
            while True:
                page = page_of(request.model_copy(update={"cursor": cursor}))
                counts.update(one.verdict for row in page.rows for one in row.points)
                progress("Judging", done := done + len(page.rows), page.total)
                yield from page.rows
                if (cursor := page.next_cursor) is None:
                    return

        matrix.WRITERS[suffix](file, points, rows())
    remark(
        f"{done:,} documents and {len(points):,} points: {counts['met']:,} met, "
        f"{counts['contradicted']:,} contradicted, {counts['not_stated']:,} not stated."
    )


def verdict(
    collection: options.Collection,
    id: Annotated[str, Argument(metavar="ID", help="That of the document.")],
    point: Annotated[str, Argument(metavar="POINT")],
    given: Annotated[Verdict | None, Argument(metavar="[VERDICT]", show_default=False)] = None,
    delete: Annotated[bool, Option("--delete", help="Take the correction back.")] = False,
) -> None:
    """Correct a document's verdict on a point: met, contradicted or not_stated.

    The correction holds until the document's text changes.

    Example: enfold verdict cvs ada.pdf "speaks German" met
    """
    if delete == (given is not None):
        raise InvalidInput("give either a verdict or --delete")
    if delete:
        collection.delete_verdict(parse(CorrectedPoint, {"id": id, "point": point}))
        say(f"{id}: the judge decides on {point!r} again.")
    else:
        collection.set_verdict(parse(Correction, {"id": id, "point": point, "verdict": given}))
        say(f"{id}: {point!r} is {given}.")


COMMANDS = (review, verdict)
