"""Gram embeddings of a token collection's sets. The ground set is its vocabulary."""

from functools import lru_cache
from typing import TYPE_CHECKING

from enfold.engine.protocols import Kind
from enfold.engine.storage.transaction import Head
from enfold.schema.base import each, shown
from enfold.schema.errors import InvalidInput
from enfold.schema.overlap import MAX_K, MAX_N, MAX_WIDTH, OverlapReply, OverlapRequest

if TYPE_CHECKING:
    from enfold.model.gram import ClosedForm

LAYER_FORMAT = 1  # Raise it with any change that gives a set another embedding.
MAX_NUMBERS = 1 << 21  # in a reply
MAX_WORK = 1 << 24  # sets × k × n
_NUMBERS_PER_CHUNK = 1 << 20


@lru_cache(8)
def _layer(n: int, k: int, s: int, width: int) -> "ClosedForm":
    from enfold.model.gram import ClosedForm

    return ClosedForm(n, k, s, width).requires_grad_(False)


def _terms(request: OverlapRequest, head: Head, kind: Kind, n: int) -> list[list[int]]:
    """Each set's terms. Checks that all sets have the same size, and every term is below n."""

    def term_of(value: object) -> int:
        term = kind.vocabulary.term_of.get(kind.vocabulary.key_of(value), head.term_count)
        if term >= head.term_count:
            raise ValueError(f"{shown(value)} was never stored; insert a set that holds it")
        if term >= n:
            raise ValueError(f"{shown(value)} is not among the first {n:,} tokens stored; raise n")
        return term

    sets, k = [], request.k
    for place, elements in enumerate(request.sets):
        terms = each(elements, term_of, f"sets[{place}]")
        distinct = sorted(set(terms))
        if head.settings.multiset and len(distinct) < len(terms):
            raise InvalidInput(f"sets[{place}]: repeats an element; give each only once")
        k = k or len(distinct)
        if len(distinct) != k or not 1 <= k <= MAX_K:
            wanted = f"k = {k}" if 1 <= k <= MAX_K else f"from 1 to {MAX_K}"
            raise InvalidInput(
                f"sets[{place}]: has {len(distinct):,} distinct elements; "
                f"every set must have {wanted}"
            )
        sets.append(distinct)
    return sets


def _width(request: OverlapRequest, n: int, k: int) -> int:
    from enfold.model.gram import gram_width

    exact = gram_width(n, k, request.s)
    width = min(exact, request.width or exact)
    if width > MAX_WIDTH:
        raise InvalidInput(
            f"width: exact embeddings for n = {n:,}, k = {k} and s = {request.s} have {exact:,} "
            f"numbers, and the limit is {MAX_WIDTH:,}; lower s, or give a width to sample that many"
        )
    if len(request.sets) > (most := min(MAX_NUMBERS // width, MAX_WORK // (k * n))):
        raise InvalidInput(f"sets: with this n, k and width, embed at most {most:,} at a time")
    return width


def embed_overlap(request: OverlapRequest, head: Head, kind: Kind) -> OverlapReply:
    if head.settings.kind != "token":
        raise InvalidInput(
            f"collection: {head.name} is of kind {head.settings.kind}; use a token collection"
        )
    n, s = request.n or head.term_count, request.s
    if n > MAX_N:
        raise InvalidInput(
            f"n: {head.name} has {n:,} tokens, and the limit is {MAX_N:,}; "
            "give an n to use only the first so many"
        )
    terms = _terms(request, head, kind, n)
    k = len(terms[0])
    layer = _layer(n, k, s, _width(request, n, k))

    import torch

    from enfold.model.gram import gram_figures

    sets = torch.tensor(terms)
    chunks = torch.split(sets, max(1, _NUMBERS_PER_CHUNK // max(k * n, layer.width * s * s)))
    embeddings = torch.cat([layer(chunk) for chunk in chunks])
    ground_set = head.uid[:8] + (f".{head.generation}" if head.generation else "")
    return OverlapReply.model_construct(
        embeddings=[embedding.tolist() for embedding in embeddings],
        layer=f"{LAYER_FORMAT}-{ground_set}-{n}-{k}-{s}-{layer.width}",
        n=n,
        k=k,
        s=s,
        width=layer.width,
        exact=layer.pooling.exact,
        **gram_figures(embeddings, sets, s)._asdict(),
    )
