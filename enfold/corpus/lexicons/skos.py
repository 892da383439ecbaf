"""SKOS and SKOS-XL, in any form of RDF. The file is streamed, and nothing is fetched."""

import re
import tempfile
from collections import Counter, defaultdict
from typing import NamedTuple

from pyoxigraph import Literal, Quad, RdfFormat, Triple, parse

from enfold.corpus.formats.sources import InputFile
from enfold.corpus.formats.text import stretches
from enfold.corpus.lexicons.options import FileConcepts
from enfold.corpus.lexicons.taxonomy import TaxonomyEntry, concepts_of, fit, refuse_language
from enfold.schema.errors import InvalidInput

_SKOS = "http://www.w3.org/2004/02/skos/core#"
_XL = "http://www.w3.org/2008/05/skos-xl#"
_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
_LABEL_RANKS = {
    f"{namespace}{label}": rank
    for namespace in (_SKOS, _XL)
    for rank, label in enumerate(("prefLabel", "altLabel", "hiddenLabel"))
}
_UP = {f"{_SKOS}broader", f"{_SKOS}broaderTransitive"}
_DOWN = {f"{_SKOS}narrower", f"{_SKOS}narrowerTransitive"}
_NO_CONCEPTS = {f"{_SKOS}{name}" for name in ("ConceptScheme", "Collection", "OrderedCollection")}
_UNTAGGED = 2  # ranks after the fits of tagged labels
_DECLARATION = re.compile(r"""\A<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)["'][^>]*>""")


class _Label(NamedTuple):
    """The least is the concept's name."""

    rank: int
    fit: int
    text: str


class _Statements:
    """What the file says of labels and hierarchy, less the labels in other languages."""

    def __init__(self, language: str) -> None:
        self._language = language
        self.tags = Counter[str]()
        self._labels = defaultdict[str, list[_Label]](list)
        self._label_nodes = defaultdict[str, dict[str, int]](dict)  # SKOS-XL's, with their ranks
        self._parents = defaultdict[str, dict[str, None]](dict)
        self._subjects: dict[str, None] = {}
        self._containers: set[str] = set()

    def _add_label(self, subject: str, rank: int, literal: Literal) -> None:
        self.tags[literal.language or ""] += 1
        fitting = fit(literal.language, self._language) if literal.language else _UNTAGGED
        if fitting is not None and literal.value.strip():
            self._labels[subject].append(_Label(rank, fitting, literal.value.strip()))

    def add(self, quad: Quad) -> None:
        if isinstance(quad.subject, Triple) or isinstance(quad.object, Triple):
            return
        subject, predicate, target = quad.subject.value, quad.predicate.value, quad.object
        if predicate in _LABEL_RANKS:
            self._subjects[subject] = None
            if isinstance(target, Literal):
                self._add_label(subject, _LABEL_RANKS[predicate], target)
            else:
                self._label_nodes[subject][target.value] = _LABEL_RANKS[predicate]
        elif predicate == f"{_XL}literalForm" and isinstance(target, Literal):
            self._add_label(subject, 0, target)
        elif predicate in _UP:
            self._subjects[subject] = self._parents[subject][target.value] = None
        elif predicate in _DOWN:
            self._subjects[subject] = self._parents[target.value][subject] = None
        elif predicate == _TYPE and target.value in _NO_CONCEPTS:
            self._containers.add(subject)

    def _entry(self, subject: str) -> TaxonomyEntry:
        labels = self._labels[subject] + [
            label._replace(rank=rank)
            for node, rank in self._label_nodes[subject].items()
            for label in self._labels[node]
        ]
        return TaxonomyEntry([label.text for label in sorted(labels)], list(self._parents[subject]))

    def entries(self) -> dict[str, TaxonomyEntry]:
        return {id: self._entry(id) for id in self._subjects if id not in self._containers}


def declared_encoding(source: InputFile) -> str | None:
    """XML may name its own."""
    with source.path.open(encoding="latin-1") as file:
        found = _DECLARATION.match(file.read(200))
    return found[1] if found else None


def read_skos(source: InputFile, syntax: RdfFormat, language: str, encoding: str) -> FileConcepts:
    statements = _Statements(language)
    try:
        with tempfile.TemporaryFile() as file:  # The parser takes only UTF-8 with no mark.
            for stretch in stretches(source, encoding, 1 << 20, False):
                file.write(_DECLARATION.sub("", stretch.text).encode())
            file.seek(0)
            # Relative ids need some base. Published ids are often not strictly valid.
            for quad in parse(file, syntax, base_iri="file:///", lenient=True):
                statements.add(quad)
    except SyntaxError as error:
        raise InvalidInput(f"is not valid {syntax.name}: {error.msg}") from None
    if not statements.tags:
        raise InvalidInput("is RDF without SKOS: nothing in it has a skos:prefLabel")
    # A few labels without a tag must not hide that the language is the wrong one.
    untagged = statements.tags.pop("", 0)
    if untagged < statements.tags.total() and all(
        fit(tag, language) is None for tag in statements.tags
    ):
        raise refuse_language(language, statements.tags.elements())
    return concepts_of(statements.entries(), f"SKOS in {syntax.name}", language)
