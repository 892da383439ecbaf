# mypy: disable-error-code="assignment, no-untyped-def, untyped-decorator"
"""The fused dominance kernel. One program takes one query and one block of words.

Numbers are bit-sliced: a number is a tuple of int32 vectors, the lowest bit first, and each bit of
a word belongs to one set. So one instruction serves 32 sets, and memory is the limit.
Triton reads annotations as types of its own, so only constants have any.
"""

import triton
import triton.language as tl


@triton.jit
def _constant(value, zeros, BITS: tl.constexpr):
    number = ()
    for bit in tl.static_range(BITS):
        number += (zeros - (value >> bit & 1),)
    return number


@triton.jit
def _stored(planes, words, first, depth, BITS: tl.constexpr):
    """Planes past `depth` are zeros, and are not read."""
    number = ()
    for bit in tl.static_range(BITS):
        number += (tl.load(planes + (first + bit).to(tl.int64) * words, mask=bit < depth, other=0),)
    return number


@triton.jit
def _at_least(left, right, BITS: tl.constexpr):
    holds = left[0] | ~right[0]
    for bit in tl.static_range(1, BITS):
        holds = (left[bit] & ~right[bit]) | ((left[bit] | ~right[bit]) & holds)
    return holds


@triton.jit
def _plus(total, term, TOTAL_BITS: tl.constexpr, TERM_BITS: tl.constexpr):
    number = (total[0] ^ term[0],)
    carry = total[0] & term[0]
    for bit in tl.static_range(1, TOTAL_BITS):
        if bit < TERM_BITS:
            either = total[bit] ^ term[bit]
            number += (either ^ carry,)
            carry = (total[bit] & term[bit]) | (either & carry)
        else:
            number += (total[bit] ^ carry,)
            carry = total[bit] & carry
    return number


@triton.jit(do_not_specialize=["size_bits", "sum_bits"])
def dominance(
    planes,  # [planes, words]: the sets' sizes, the sums of their codes, then the coordinates
    words,
    size_bits,
    sum_bits,
    queries,  # [queries, 7]: its clauses from, to; its ceiling's terms from, to; need, spare, slack
    clauses,  # [clauses, 3]: its alternatives from, to; 1 if it is exact
    alternatives,  # [alternatives + 1]: where its terms start
    terms,  # [terms, 4]: a coordinate's first plane and depth; a bound; 1 if it is exact
    out,  # [queries, 2 + KEPT_BITS, words]: passed, doubtful, then the clauses met
    CODE_BITS: tl.constexpr,
    COUNT_BITS: tl.constexpr,  # holds the clauses met and need
    KEPT_BITS: tl.constexpr,  # of the clauses met, in `out`
    SIZE_BITS: tl.constexpr,  # holds a size, and the clauses met plus spare; 0 for no such test
    SUM_BITS: tl.constexpr,  # holds a sum plus slack; 0 for no ceiling
    BLOCK: tl.constexpr,  # divides `words`
):
    # Neighbouring programs take the same words, so a batch shares them through the cache.
    query = queries + 7 * tl.program_id(0)
    block = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    planes += block
    out += tl.program_id(0).to(tl.int64) * (2 + KEPT_BITS) * words + block
    zeros = tl.full([BLOCK], 0, tl.int32)

    met = _constant(0, zeros, COUNT_BITS)
    doubtful = zeros
    for clause in range(tl.load(query), tl.load(query + 1)):
        meets = zeros
        for alternative in range(tl.load(clauses + 3 * clause), tl.load(clauses + 3 * clause + 1)):
            reaches = ~zeros
            start = tl.load(alternatives + alternative)
            for term in range(start, tl.load(alternatives + alternative + 1)):
                at = terms + 4 * term
                code = _stored(planes, words, tl.load(at), tl.load(at + 1), CODE_BITS)
                reaches &= _at_least(code, _constant(tl.load(at + 2), zeros, CODE_BITS), CODE_BITS)
            meets |= reaches
        met = _plus(met, (meets,), COUNT_BITS, 1)
        doubtful |= meets & (tl.load(clauses + 3 * clause + 2) - 1)
    passed = _at_least(met, _constant(tl.load(query + 4), zeros, COUNT_BITS), COUNT_BITS)
    for bit in tl.static_range(KEPT_BITS):
        tl.store(out + (2 + bit) * words, met[bit])

    if SIZE_BITS:
        spared = _plus(_constant(tl.load(query + 5), zeros, SIZE_BITS), met, SIZE_BITS, COUNT_BITS)
        sizes = _stored(planes, words, tl.cast(0, tl.int32), size_bits, SIZE_BITS)
        passed &= _at_least(spared, sizes, SIZE_BITS)

    if SUM_BITS:
        # A code's excess over the ceiling is its sum less Σ min(code, ceiling). So only the
        # coordinates that the ceiling lights are read.
        under = _constant(tl.load(query + 6), zeros, SUM_BITS)
        doubtful = zeros
        for term in range(tl.load(query + 2), tl.load(query + 3)):
            at = terms + 4 * term
            code = _stored(planes, words, tl.load(at), tl.load(at + 1), CODE_BITS)
            ceiling = _constant(tl.load(at + 2), zeros, CODE_BITS)
            over = _at_least(code, ceiling, CODE_BITS)
            inexact = tl.load(at + 3) - 1
            least = ()
            for bit in tl.static_range(CODE_BITS):
                least += ((over & ceiling[bit]) | (~over & code[bit]),)
                doubtful |= code[bit] & inexact
            under = _plus(under, least, SUM_BITS, CODE_BITS)
        sums = _stored(planes, words, size_bits, sum_bits, SUM_BITS)
        passed &= _at_least(under, sums, SUM_BITS)

    tl.store(out, passed)
    tl.store(out + words, doubtful)
