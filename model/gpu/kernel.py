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


@triton.jit(do_not_specialize=["sum_bits"])
def dominance(
    planes,  # [planes, words]: the sums of the codes, then the coordinates
    words,
    sum_bits,
    queries,  # [queries, 6]: its clauses from, to; its ceiling's terms from, to; need, excess
    clauses,  # [clauses + 1]: where its alternatives start
    alternatives,  # [alternatives + 1]: where its terms start
    terms,  # [terms, 3]: a coordinate's first plane and depth; a bound
    out,  # [queries, words]: the sets that pass
    CODE_BITS: tl.constexpr,
    COUNT_BITS: tl.constexpr,  # holds the clauses met and need
    SUM_BITS: tl.constexpr,  # holds a sum plus excess; 0 for no ceiling
    BLOCK: tl.constexpr,  # divides `words`
):
    # Neighbouring programs take the same words, so a batch shares them through the cache.
    query = queries + 6 * tl.program_id(0)
    block = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    planes += block
    out += tl.program_id(0).to(tl.int64) * words + block
    zeros = tl.full([BLOCK], 0, tl.int32)

    met = _constant(0, zeros, COUNT_BITS)
    for clause in range(tl.load(query), tl.load(query + 1)):
        meets = zeros
        for alternative in range(tl.load(clauses + clause), tl.load(clauses + clause + 1)):
            reaches = ~zeros
            start = tl.load(alternatives + alternative)
            for term in range(start, tl.load(alternatives + alternative + 1)):
                at = terms + 3 * term
                code = _stored(planes, words, tl.load(at), tl.load(at + 1), CODE_BITS)
                reaches &= _at_least(code, _constant(tl.load(at + 2), zeros, CODE_BITS), CODE_BITS)
            meets |= reaches
        met = _plus(met, (meets,), COUNT_BITS, 1)
    passed = _at_least(met, _constant(tl.load(query + 4), zeros, COUNT_BITS), COUNT_BITS)

    if SUM_BITS:
        # A code's excess over the ceiling is its sum less Σ min(code, ceiling). So only the
        # coordinates that the ceiling lights are read.
        under = _constant(tl.load(query + 5), zeros, SUM_BITS)
        for term in range(tl.load(query + 2), tl.load(query + 3)):
            at = terms + 3 * term
            code = _stored(planes, words, tl.load(at), tl.load(at + 1), CODE_BITS)
            ceiling = _constant(tl.load(at + 2), zeros, CODE_BITS)
            over = _at_least(code, ceiling, CODE_BITS)
            least = ()
            for bit in tl.static_range(CODE_BITS):
                least += ((over & ceiling[bit]) | (~over & code[bit]),)
            under = _plus(under, least, SUM_BITS, CODE_BITS)
        sums = _stored(planes, words, tl.cast(0, tl.int32), sum_bits, SUM_BITS)
        passed &= _at_least(under, sums, SUM_BITS)

    tl.store(out, passed)
