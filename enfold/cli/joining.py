"""The commands that write files: answers to many queries, and dumps."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from enfold.cli import files, options
from enfold.cli.flags import Flags, Given, read_choices
from enfold.cli.options import opened
from enfold.cli.terminal import progress_bars, remark
from enfold.corpus.reading import Reading
from enfold.schema.base import parse
from enfold.schema.errors import InvalidInput
from enfold.schema.search import SearchRequest


def join(
    database: options.Database,
    collection: options.Name,
    queries: Annotated[list[Path], Argument(metavar="QUERIES...", show_default=False)],
    output: Annotated[
        Path, Option("--output", "-o", help="A .parquet, .csv or .jsonl file.", show_default=False)
    ] = Path("-"),
    to: Annotated[
        Literal["csv", "jsonl", "parquet"] | None, Option(help="The format, if no name tells it.")
    ] = None,
    limit: Annotated[int | None, Option(min=1, help="Hits for each query; by default all.")] = None,
    count: Annotated[bool, Option("--count", help="Write each query's total instead.")] = False,
    metadata: Annotated[bool, Option("--metadata", help="Add each hit's, as JSON.")] = False,
    any_of: options.AnyOf = None,
    require: options.Require = None,
    *,
    search: Annotated[Given, Flags(SearchRequest, without="limit cursor facets")],
    how_to_read: Annotated[Given, Flags(Reading, without="text")],
    ray: files.Ray = None,
) -> None:
    """Answer a file of queries, with a row for each hit.

    Example: enfold join recipes pantries.csv --within --output hits.parquet
    """
    reading = files.reading_of(how_to_read)

    from enfold.cli.sending import searched_by
    from enfold.corpus import outputs
    from enfold.corpus.joins import Answers, Join, one_moment, pages_of_replies, search_all
    from enfold.corpus.load import staged_files
    from enfold.corpus.staging import Staged
    from enfold.engine.database import LocalDatabase
    from enfold.engine.writing.workers import HERE
    from enfold.schema.sets import MAX_PAGE

    to = to or outputs.format_of(output)
    if output.exists() and any(path.exists() and path.samefile(output) for path in queries):
        raise InvalidInput(f"--output: {output} holds the queries; choose another name")
    if ray and not isinstance(database, LocalDatabase):
        raise InvalidInput("--ray: with --url the service does the searching; leave out one")
    with files.workers_at(ray) as workers:
        info = database.collection(collection).describe()
        known = info.model_dump(include={"kind", "ignore_case", "dim", "metric", "dtype"})
        added = read_choices(any_of, require, info.kind)
        fields = search.fields(info.kind) | {"collection": collection, "elements": added}
        request = parse(SearchRequest, fields)
        if count and (limit or metadata or request.closest):
            raise InvalidInput(
                "--count gives totals, so leave out --limit, --metadata and --closest"
            )
        asked = Join(request, limit or (10 if request.closest else None), count, metadata)

        def answered(staged: Staged) -> Iterator[Answers]:
            is_judged = info.kind == "document"  # Verdicts are kept in SQL, where only this is.
            if not isinstance(database, LocalDatabase) or database.config.shards or is_judged:
                by_replies = partial(pages_of_replies, partial(searched_by, database))
                return search_all(asked._replace(page=MAX_PAGE), staged, by_replies, "state", HERE)
            snapshot = database.collection(collection).snapshot()
            here = one_moment(asked, snapshot, database.store, database.config)
            return search_all(asked, staged, *here, workers)

        rows = unmatched = 0
        partly = output == outputs.STANDARD_OUTPUT
        with (
            files.saying_what_is_left(
                lambda: "The output is incomplete." if rows and partly else "Nothing was written."
            ),
            progress_bars() as progress,
            staged_files(queries, reading, known, workers, progress) as (_, staged),
            outputs.writing(output) as file,
        ):
            files.show(preview := staged.preview(), remark, "queries")

            def tables() -> Iterator[Any]:
                nonlocal rows, unmatched
                progress("Searching", done := 0, staged.count)
                for answers in answered(staged):
                    rows, unmatched = rows + len(answers.rows), unmatched + answers.unmatched
                    yield answers.rows
                    progress("Searching", done := done + answers.finished, staged.count)

            outputs.write_tables(file, to, asked.schema, tables())
    remark(f"{rows:,} rows for {staged.count:,} queries, of which {unmatched:,} had no hit.")
    files.fail_for_bad_rows(preview, "the other queries were answered")


def export(
    collection: options.Name,
    file: Annotated[
        Path | None,
        Argument(metavar="[FILE]", help="Compressed if it ends in .gz.", show_default=False),
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="The same as FILE.")] = None,
    data: options.Data = None,
) -> None:
    """Write a dump, which `enfold index` restores.

    It holds the collection as it is at one moment. Writes may go on meanwhile.

    Example: enfold export recipes recipes.jsonl.gz
    """
    from enfold.corpus import dump, outputs

    path = file or output or outputs.STANDARD_OUTPUT
    if file and output:
        raise InvalidInput("name one file to write")
    if not (file or output) and sys.stdout.isatty():
        raise InvalidInput("name the file to write, such as backup.jsonl.gz, or - for the screen")
    if path.suffix.lower() in (".csv", ".tsv", ".parquet", ".xlsx", ".zip"):
        raise InvalidInput(f"{path}: a dump is JSON Lines; end its name in .jsonl or .jsonl.gz")
    with opened(data) as database:
        exported = database.collection(collection)
        with progress_bars() as progress, outputs.writing(path) as stream:
            sets = dump.export(exported, stream, progress)
    remark(f"{collection}: {sets:,} sets exported.")
