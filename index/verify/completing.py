"""Counting the sets that one more element of a `within` query would turn into matches."""

from enfold.index.jit import kernel
from enfold.schema.arrays import Array, Ragged


@kernel
def count_completed(
    sets: Ragged, rows: Array, is_paired: Array, max_missing: int, coverers: Ragged, counts: Array
) -> None:
    """Adds 1 for each row and each element that covers enough of the row's unpaired terms.

    `coverers` lists the elements that cover each term. `counts` is int64 [elements, 3]: the count,
    the last row that the element touched plus 1, and how many terms it covered there.
    """
    for row in rows:
        terms = sets.values[sets.offsets[row] : sets.offsets[row + 1]]
        left = 0
        for term in terms:
            left += not is_paired[term]
        needed, most = max(1, left - max_missing), 0
        for term in terms:
            if most + left < needed:
                break
            if not is_paired[term]:
                left -= 1
                for element in coverers.values[coverers.offsets[term] : coverers.offsets[term + 1]]:
                    covered = 1 + (counts[element, 2] if counts[element, 1] == row + 1 else 0)
                    counts[element, 0] += covered == needed
                    counts[element, 1], counts[element, 2] = row + 1, covered
                    most = max(most, covered)
