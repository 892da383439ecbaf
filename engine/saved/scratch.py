"""A collection of one set, held only in memory, which searches run on as on any other."""

from dataclasses import replace
from typing import Any

import numpy as np

from enfold.engine.kinds.base import Kind, weights_of
from enfold.engine.kinds.vectors.packer import read_points
from enfold.engine.kinds.vocabulary import RefusedKey, tally
from enfold.engine.progress import silent
from enfold.engine.search.execute import execute_all
from enfold.engine.search.plan import plan_search
from enfold.engine.search.stand_ins import resolve
from enfold.engine.segments.segment import Rows, Segment, records_of
from enfold.engine.segments.snapshot import Part, Snapshot
from enfold.schema.base import clean_token, each, shown
from enfold.schema.collections import EncoderChoice
from enfold.schema.errors import InvalidInput
from enfold.schema.search import SearchRequest

_SMALL = EncoderChoice(width=8)  # Answers do not depend on the encoder, and one set needs no index.


def scratch_of(elements: Any, like: Snapshot, kind: Kind) -> Snapshot:
    """With the rules of `like`. `kind` is a new one, and comes to hold the set's terms."""
    settings, vocabulary = (
        like.head.settings.model_copy(update={"encoder": _SMALL}),
        kind.vocabulary,
    )
    if settings.kind == "vector":
        dim = read_points(elements, settings, settings.dim, "elements[{}]".format).shape[1]
        settings = settings.model_copy(update={"dim": dim or None})
    else:
        vocabulary.lender = like.kind.vocabulary
        try:
            vocabulary.hold(vocabulary.first_spellings(each(elements, clean_token, "elements")))
        except RefusedKey as error:
            raise InvalidInput(f"elements: {shown(error.key)} {error}") from None
    head = like.head._replace(settings=settings, term_count=len(vocabulary.keys))
    packer = kind.packer(settings)
    packer.add(elements)
    packed = packer.prepare(lambda _: "", silent)  # None for an empty set of vectors of no length
    held = packed.elements if packed else kind.unpack([b""], settings)
    coder = kind.coder(weights_of(kind.start(settings)[0], trained=False))
    rows = Rows(np.ones(1, np.int64), held, records_of(["new"], [None], [None]))
    parts = (Part.whole(Segment.postponed(rows, coder)),)
    return replace(
        like, head=head, kind=kind, coder=coder, parts=parts, frequencies=tally(held, head)
    )


def finds(request: SearchRequest, scratch: Snapshot) -> bool:
    """By its elements alone. A search that the collection would now refuse finds nothing."""
    try:
        plan = plan_search(request, scratch)
        matcher = resolve(plan, scratch).matcher(scratch, plan.goal)
    except InvalidInput:
        return False
    [found] = execute_all(matcher, scratch, [part.live for part in scratch.parts])
    return found.total > 0
