"""Seeing why two elements match, and how well the rules agree with labelled pairs."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from enfold.cli import options
from enfold.cli.flags import Flags, Given
from enfold.cli.terminal import print_json, print_table, say
from enfold.schema.base import parse
from enfold.schema.comparing import Agreement, CompareRequest

SHOWN_DISAGREEMENTS = 20


def compare(
    collection: options.Collection,
    asked: Annotated[str, Argument(metavar="ASKED", help="As a search would give it.")],
    stored: Annotated[str, Argument(metavar="STORED", help="It need not be stored.")],
    given: Annotated[Given, Flags(CompareRequest, without="max_distance one_to_one")],
    as_json: options.AsJson = False,
) -> None:
    """Say whether two tokens or texts match, and why.

    Example: enfold compare recipes fish "fish sauce"

    Example: enfold compare recipes nuts marzipan --field exclude
    """
    request = parse(CompareRequest, given.fields() | {"asked": asked, "stored": stored})
    comparison = collection.compare(request)
    if as_json:
        print_json(comparison)
    else:
        say(comparison.reason)


def _scores(agreement: Agreement) -> str:
    named = {"precision": agreement.precision, "recall": agreement.recall, "F1": agreement.f1}
    return ", ".join(f"{name} {value:.2f}" for name, value in named.items() if value is not None)


def evaluate_pairs(collection: str, path: Path, as_json: bool, data: Path | None) -> None:
    from enfold.corpus.pairs import read_pairs
    from enfold.engine.audit.agreement import score_pairs

    pairs = read_pairs(path)
    with options.opened(data) as database:
        report = score_pairs(pairs, database.collection(collection).snapshot())
    if as_json:
        print_json(report)
        return
    shown = report.disagreements[:SHOWN_DISAGREEMENTS]
    rows = ((pair.asked, pair.stored, pair.comparison.reason) for pair in shown)
    print_table(("asked", "stored", "against your label"), rows)
    if more := len(report.disagreements) - len(shown):
        say(f"And {more:,} more, which --json lists.")
    say(f"{report.pairs:,} pairs: {_scores(report.current)}.")
    if best := report.suggested:
        say(f"At a min_similarity of {best.min_similarity}: {_scores(best)}. To use it:")
        say(f"  enfold rules {collection} --min-similarity {best.min_similarity}")
    elif report.current.min_similarity is not None:
        say(f"These pairs show no better min_similarity than {report.current.min_similarity}.")


COMMANDS = (compare,)
