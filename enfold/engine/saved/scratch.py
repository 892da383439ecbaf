"""A collection of one set, held only in memory, which searches run on as on any other."""

from dataclasses import replace
from typing import Any

import numpy as np

from enfold.engine.kinds.documents.kind import DocumentKind
from enfold.engine.kinds.documents.passages import checked_text
from enfold.engine.kinds.vectors.packer import read_points
from enfold.engine.progress import silent
from enfold.engine.protocols import Kind, weights_of
from enfold.engine.search.execute import find
from enfold.engine.search.plan import plan_search
from enfold.engine.search.prepare import prepare
from enfold.engine.segments.segment import Rows, Segment, records_of
from enfold.engine.segments.snapshot import Part, Snapshot
from enfold.engine.vocabulary import RefusedKey, tally
from enfold.index.search.program import MATCHED_SETS
from enfold.schema.arrays import Ragged
from enfold.schema.base import clean_token, each, shown
from enfold.schema.collections import EncoderChoice, Settings
from enfold.schema.errors import InvalidInput
from enfold.schema.search import SearchRequest

_SMALL = EncoderChoice(width=8)  # Answers do not depend on the encoder, and one set needs no index.


def _packed(elements: Any, settings: Settings, kind: Kind) -> Ragged:
    packer = kind.packer(settings)
    packer.add(elements)
    packed = packer.prepare(lambda _: "", silent)  # None for an empty set of vectors of no length
    return packed.elements if packed else kind.unpack([b""], settings)


def scratch_of(content: Any, like: Snapshot, kind: Kind) -> Snapshot:
    """Of a set's elements or a document's text, with the rules of `like`.

    `kind` is a new one, and comes to hold the set's terms.
    """
    settings = like.head.settings.model_copy(update={"encoder": _SMALL})
    vocabulary, spellings = kind.vocabulary, [""]
    vocabulary.lender = like.kind.vocabulary
    if isinstance(kind, DocumentKind):
        try:
            held, spellings = kind.embedded([[checked_text(content)]], None)
        except ValueError as error:
            raise InvalidInput(f"text: {error}") from None
        settings = settings.model_copy(update={"dim": held.values.shape[1]})
    elif settings.kind == "vector":
        dim = read_points(content, settings, settings.dim, "elements[{}]".format).shape[1]
        settings = settings.model_copy(update={"dim": dim or None})
        held = _packed(content, settings, kind)
    else:
        try:
            vocabulary.hold(vocabulary.first_spellings(each(content, clean_token, "elements")))
        except RefusedKey as error:
            raise InvalidInput(f"elements: {shown(error.key)} {error}") from None
        held = _packed(content, settings, kind)
    head = like.head._replace(settings=settings, term_count=len(vocabulary.keys))
    coder = kind.coder(weights_of(kind.start(settings)[0], trained=False))
    rows = Rows(np.ones(1, np.int64), held, records_of([""], [None], spellings))
    parts = (Part.whole(Segment.postponed(rows, coder)),)
    return Snapshot(head, kind, coder, False, parts, like.version, tally(held, head), like.lexicon)


def finds(request: SearchRequest, scratch: Snapshot) -> bool:
    """By its elements alone. A search that the collection would now refuse finds nothing."""
    try:
        search = prepare(plan_search(request, scratch), scratch)
        return find([replace(search, limit=0)], scratch).counts[MATCHED_SETS] > 0
    except InvalidInput:
        return False
