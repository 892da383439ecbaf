"""A collection as one file of JSON Lines: a header, then its terms, lexicon, searches,
corrections and sets."""

import base64
import hashlib
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, Annotated, Any, NamedTuple

import safetensors.numpy
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json, to_json

from enfold.corpus.advice import blaming
from enfold.corpus.formats.pieces import ELEMENTS
from enfold.corpus.formats.records import open_lines
from enfold.corpus.formats.sources import InputFile
from enfold.corpus.plans import FilePlan
from enfold.corpus.shapes import TEXT, Shape
from enfold.engine.collection import LocalCollection
from enfold.engine.collection.bulk import LOADING_SECONDS
from enfold.engine.custom_lexicon import CustomLexicon
from enfold.engine.kinds.documents.kind import DocumentKind
from enfold.engine.kinds.documents.passages import EmbeddedDocument, Passages
from enfold.engine.kinds.terms.text_model import ModelIdentity, TextModel
from enfold.engine.progress import Progress, silent
from enfold.engine.protocols import Kind
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.storage.transaction import ENCODER_FORMAT, Weights
from enfold.engine.storage.verdict_rows import CorrectionRow
from enfold.engine.vocabulary import Vocabulary
from enfold.migrations.rules import with_added_rules, without_removed_rules
from enfold.schema.arrays import Array
from enfold.schema.base import CollectionName, SetId, Token, describe
from enfold.schema.collections import Settings
from enfold.schema.errors import Conflict, InvalidInput
from enfold.schema.lexicons import Lexicon
from enfold.schema.saved import SearchToSave
from enfold.schema.verdicts import Correction

# Format 1 has no lexicon or saved searches, and its model only ever takes the mean.
# Up to format 2, there are no corrections, and the vectors of passages are always float32.
# Nor do the settings have `language` or `never_exclude`.
FORMAT = 3
_MARK = b'{"enfold_dump":'
_PASSAGES = "passages"
_SETS_AT_ONCE = 256
_LINES_AT_ONCE = 1024


class _Encoder(BaseModel):
    format: int
    family: str
    trained: bool
    trained_on: int
    weights: str  # safetensors, in base64
    sha256: str  # of that text


class Header(BaseModel):
    enfold_dump: int
    name: CollectionName
    terms: Annotated[int, Field(ge=0)]
    concepts: Annotated[int, Field(ge=0)] = 0
    searches: Annotated[int, Field(ge=0)] = 0
    corrections: Annotated[int, Field(ge=0)] = 0
    sets: Annotated[int, Field(ge=0)]
    settings: Settings
    model_digest: str | None
    encoder: _Encoder


class _Term(BaseModel):
    term: Token
    readable: bool | None = None
    vector: str | None = None  # little-endian float32, in base64


class _Search(BaseModel):
    id: SetId
    search: dict[str, Any]


class _Correction(Correction):
    text_digest: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _header(snapshot: Snapshot, concepts: int, searches: int, corrections: int) -> Header:
    head, encoder = snapshot.head, snapshot.coder.encoder
    weights = base64.b64encode(safetensors.numpy.save(encoder.arrays())).decode()
    return Header(
        enfold_dump=FORMAT,
        name=head.name,
        terms=head.term_count,
        concepts=concepts,
        searches=searches,
        corrections=corrections,
        sets=snapshot.count,
        settings=head.settings,
        model_digest=head.model_digest,
        encoder=_Encoder(
            format=ENCODER_FORMAT,
            family=encoder.family,
            trained=snapshot.trained,
            trained_on=head.trained_on,
            weights=weights,
            sha256=_digest(weights),
        ),
    )


def _term_lines(snapshot: Snapshot) -> Iterator[bytes]:
    vocabulary = snapshot.kind.vocabulary
    for term in range(snapshot.head.term_count):
        fields = {"term": vocabulary.spellings[term]} | {
            name: base64.b64encode(value) if isinstance(value, bytes) else value
            for name, value in vocabulary.description(term).items()
        }
        yield to_json(fields) + b"\n"


def _content(kind: Kind, elements: Array, spellings: str) -> dict[str, Any]:
    """A document keeps its vectors, so that restoring it embeds nothing and changes no answer."""
    if isinstance(kind, DocumentKind):
        passages = Passages.read(spellings)
        return {TEXT: passages.text, _PASSAGES: EmbeddedDocument(passages, elements).dumped()}
    return {ELEMENTS: kind.show(elements, spellings)}


def _set_lines(snapshot: Snapshot) -> Iterator[bytes]:
    """In the order of insertion. A replaced set keeps its place, though a later segment has it."""
    after = 0
    while page := snapshot.sets_after(after, _SETS_AT_ONCE):
        for _, (id, metadata, spellings), elements in page:
            content = _content(snapshot.kind, elements, spellings)
            fields = (to_json(id), to_json(content)[1:-1], (metadata or "{}").encode())
            yield b'{"id":%s,%s,"metadata":%s}\n' % fields
        after = page[-1].seq


def export(collection: LocalCollection, file: IO[bytes], progress: Progress = silent) -> int:
    """Writes the collection as it is at one moment, and returns the number of its sets."""
    snapshot, searches = collection.snapshot(), collection.search_bodies()
    concepts, corrections = snapshot.lexicon.concepts, collection.corrections()
    header = _header(snapshot, len(concepts), len(searches), len(corrections))
    file.write(header.model_dump_json().encode() + b"\n")
    file.writelines(_term_lines(snapshot))
    file.writelines(to_json(concept) + b"\n" for concept in concepts)
    for id, body in sorted(searches.items()):
        file.write(b'{"id":%s,"search":%s}\n' % (to_json(id), body.encode()))
    for row in corrections:
        file.write(to_json(dict(zip(_Correction.model_fields, row, strict=True))) + b"\n")
    for done, line in enumerate(_set_lines(snapshot)):
        file.write(line)
        if done % _LINES_AT_ONCE == 0:
            progress("Exporting", done, snapshot.count)
    progress("Exporting", snapshot.count, snapshot.count)
    return snapshot.count


class Dump(NamedTuple):
    source: InputFile
    header: Header
    embeds_again: bool = False  # Its vectors, and the encoder that was trained on them, go unused.

    @classmethod
    def of(cls, source: InputFile) -> "Dump | None":
        with source.path.open("rb") as file:
            if _MARK not in file.read(len(_MARK) + 3):  # There may be a byte-order mark.
                return None
        with source.path.open(encoding="utf-8-sig", errors="replace") as text:
            line = text.readline()
        try:
            fields = from_json(line)
            if fields["enfold_dump"] > FORMAT or fields["encoder"]["format"] > ENCODER_FORMAT:
                raise InvalidInput(f"{source.name}: is a dump in a newer format; upgrade Enfold")
            if fields["enfold_dump"] == 1:
                fields["settings"] = with_added_rules(fields["settings"])
            if fields["enfold_dump"] <= 2:
                fields["settings"] = without_removed_rules(dict(fields["settings"]))
            header = Header.model_validate(fields)
        except InvalidInput:
            raise
        except (ValueError, LookupError, TypeError) as error:
            cause = describe(error.errors()) if isinstance(error, ValidationError) else error
            raise InvalidInput(f"{source.name}: line 1: the dump is damaged ({cause})") from None
        if _digest(header.encoder.weights) != header.encoder.sha256:
            raise InvalidInput(f"{source.name}: line 1: the dump's encoder is damaged")
        return cls(source, header)

    def plan(self) -> FilePlan:
        header = self.header
        before = header.terms + header.concepts + header.searches + header.corrections
        tables = open_lines(self.source, "utf-8", 1 + before)
        description = f"a dump of the collection {self.header.name}"
        shape = Shape(["id"], ELEMENTS, lists=True, dim=self.header.settings.dim)
        if self.header.settings.kind == "document":
            shape = Shape(["id"], TEXT, is_text=True, passages=_PASSAGES)
            if self.embeds_again:
                shape = shape._replace(passages=None, ignored=_PASSAGES)
        return FilePlan(self.source, tables._replace(description=description), shape)

    def check(self, sets: int, spellings: list[str]) -> None:
        """That it is whole, given what was read after its terms."""
        with blaming(self.source.name):
            if sets != self.header.sets:
                raise InvalidInput(
                    f"the dump should have {self.header.sets:,} sets and has {sets:,}; it was cut "
                    "short or changed"
                )
            key = Vocabulary(bool(self.header.settings.ignore_case)).key
            keys = {key(term["spelling"]) for term in self._terms()}
            if len(keys) != self.header.terms or not keys.issuperset(map(key, spellings)):
                raise InvalidInput("the dump lacks terms; it was cut or changed")
            self._lexicon()
            self._searches()
            self._corrections()

    def _lines(self, skipped: int, count: int) -> Iterator[bytes]:
        """Of those that follow the header."""
        with self.source.path.open("rb") as file:
            yield from islice(file, 1 + skipped, 1 + skipped + count)

    def _searches(self) -> dict[str, str]:
        bodies = {}
        for line in self._lines(self.header.terms + self.header.concepts, self.header.searches):
            with suppress(ValidationError):
                saved = _Search.model_validate_json(line)
                if self.header.enfold_dump <= 2:
                    saved.search = without_removed_rules(saved.search)
                SearchToSave.model_validate(saved.search)
                bodies[saved.id] = to_json(saved.search).decode()
        if len(bodies) != self.header.searches:
            raise InvalidInput("the dump's saved searches are damaged")
        return bodies

    def _corrections(self) -> list[CorrectionRow]:
        header, rows = self.header, []
        before = header.terms + header.concepts + header.searches
        for line in self._lines(before, header.corrections):
            with suppress(ValidationError):
                rows.append(CorrectionRow(*vars(_Correction.model_validate_json(line)).values()))
        if len(rows) != header.corrections:
            raise InvalidInput("the dump's corrections are damaged")
        return rows

    def _lexicon(self) -> Lexicon:
        lines = list(self._lines(self.header.terms, self.header.concepts))
        if len(lines) < self.header.concepts:
            raise InvalidInput("the dump lacks concepts; it was cut short")
        try:
            return Lexicon.model_validate_json(b'{"concepts":[%s]}' % b",".join(lines))
        except ValidationError as error:
            cause = describe(error.errors())
            raise InvalidInput(f"the dump's lexicon is damaged ({cause})") from None

    def _terms(self) -> Iterator[dict[str, Any]]:
        lengths = set()
        for number, line in enumerate(self._lines(0, self.header.terms), 2):
            try:
                term = _Term.model_validate_json(line)
                vector = term.vector and base64.b64decode(term.vector, validate=True)
                lengths.add(len(vector or ""))
                if len(lengths) > 1 or bool(vector) != bool(self.header.settings.text_model):
                    raise ValueError
            except ValueError:
                raise InvalidInput(f"line {number}: the dump is damaged: this is no term") from None
            yield {"spelling": term.term, "readable": term.readable, "vector": vector}

    def model_for(self, settings: Settings) -> str | None:
        """The model that the restored collection must have. A commit holds only under its name."""
        dumped, recorded = self.header.settings, self.header.model_digest
        if recorded is None or self.embeds_again:
            return None
        named = (settings.text_model, settings.text_revision)
        if named == (dumped.text_model, dumped.text_revision):
            return recorded
        return str(ModelIdentity.read(recorded)._replace(commit=None))

    def under(self, settings: Settings, device: str) -> "Dump":
        """For a collection with the model that the user names, which may be the dump's own."""
        if settings.text_prompt != self.header.settings.text_prompt:
            return self._replace(embeds_again=True)
        try:
            TextModel.of(settings, self.model_for(settings), device).identify()
        except Conflict:
            return self._replace(embeds_again=True)
        return self

    def begin(self, collection: LocalCollection) -> None:
        """Gives an unwritten collection all but the sets. The terms keep their order."""
        header, kind = self.header, collection.kind
        with collection.follower.write() as (transaction, head):
            if head.version != 1:
                raise Conflict(f"the collection {head.name} was written to; restore to a new name")
            transaction.put_lexicon(head, CustomLexicon.of(self._lexicon()))
            transaction.searches(head).put(self._searches(), head.version)
            for row in self._corrections():
                transaction.corrections(head).put(row)
            if self.embeds_again:
                return
            models = (head.model_digest, header.model_digest)
            if len({model and ModelIdentity.read(model).digest for model in models}) > 1:
                raise Conflict(
                    f"text_model: the collection {head.name} embeds in another way than the dump "
                    "did; restore to a new name"
                )
            terms = self._terms()
            while rows := list(islice(terms, _LINES_AT_ONCE)):
                keyed = [row | {"key": kind.vocabulary.key(row["spelling"])} for row in rows]
                transaction.add_terms(head, keyed)
                head = head._replace(term_count=head.term_count + len(rows))
            arrays = safetensors.numpy.load(base64.b64decode(header.encoder.weights))
            transaction.add_encoder(
                head, Weights(header.encoder.family, header.encoder.trained, arrays)
            )
            transaction.update(head, trained_on=header.encoder.trained_on)
            transaction.update(head, loading_until=time.time() + LOADING_SECONDS)
