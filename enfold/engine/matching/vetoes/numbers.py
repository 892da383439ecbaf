"""The wanted numbers must occur, in their units. The model hardly tells 8 from 16."""

from enfold.engine.matching.pairs import Grounds, Pair, met_by

NAME = "numbers"


def _has_the_version(pair: Pair, version: str, grounds: Grounds) -> bool:
    """Also true if the had text is the bare name: "Python" will do for "Python 3"."""
    had = pair.had
    if had.quantities:
        return any(f"{number}.".startswith(f"{version}.") for number, _ in had.quantities)
    return not had.needed_bits & ~met_by(grounds.spans)[1]


def forbids(pair: Pair, grounds: Grounds) -> bool:
    wanted = pair.wanted
    if not (wanted.quantities and pair.criteria.strict_terms):
        return False
    if wanted.version and not _has_the_version(pair, wanted.version, grounds):
        return True
    if grounds.by in ("synonym", "narrower"):  # A lexicon may know "k8s" as "Kubernetes".
        return False
    return not all(
        any(map(mine.is_met_by, pair.had.quantities)) for mine in wanted.needed_quantities
    )
