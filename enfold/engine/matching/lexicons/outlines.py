"""Reading the built-in lexicons. Each is a folder of outlines, with one concept a line:

    cheese
      parmesan = parmigiano reggiano, parmesan cheese; is hard cheese; from cow's milk

A concept is narrower than the one that it is indented under. "=" gives its synonyms, "is" other
broader concepts, "from" what it is made from, and "as" what it counts as. A line that starts with
"#" is a comment.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files

from enfold.schema.lexicons import Concept

INDENT = 2


def _listed(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")] if text else []


def read_outline(text: str) -> Iterator[Concept]:
    above: list[str] = []
    for line in text.splitlines():
        entry = line.lstrip(" ")
        if not entry or entry.startswith("#"):
            continue
        depth, stray = divmod(len(line) - len(entry), INDENT)
        names, *clauses = entry.split("; ")
        name, _, synonyms = names.partition(" = ")
        links = dict(clause.split(" ", 1) for clause in clauses)
        if stray or depth > len(above) or len(links.keys() & {"is", "from", "as"}) < len(clauses):
            raise ValueError(f"not a line of an outline: {line!r}")
        del above[depth:]
        yield Concept(
            name=name,
            synonyms=_listed(synonyms),
            broader=above[-1:] + _listed(links.get("is", "")),
            made_from=_listed(links.get("from", "")),
            counts_as=_listed(links.get("as", "")),
        )
        above.append(name)


@cache
def builtin(name: str) -> Sequence[Concept]:
    outlines = sorted((files(__package__) / name).iterdir(), key=lambda file: file.name)
    return tuple(
        concept
        for file in outlines
        if file.name.endswith(".txt")
        for concept in read_outline(file.read_text(encoding="utf-8"))
    )
