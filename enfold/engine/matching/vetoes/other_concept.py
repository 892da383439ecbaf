"""A lexicon knows both things, and the had one is not a kind of the wanted one."""

from enfold.engine.matching.pairs import Grounds, Pair, met_by
from enfold.engine.matching.text.concepts import Mention
from enfold.engine.matching.text.reading import ReadText

NAME = "other_concept"


def _is_hidden(thing: Mention, had: ReadText, grounds: Grounds) -> bool:
    """The thing is only part of a longer name, as "butter" is of "peanut butter"."""
    met = met_by(grounds.spans)[1]
    return any(
        outer.holds(inner) and ((1 << outer.end) - (1 << outer.start)) & ~met
        for inner in had.inner_mentions
        if inner.concept == thing.concept
        for outer in had.mentions
    )


def forbids(pair: Pair, grounds: Grounds) -> bool:
    wanted, had, covering = pair.wanted, pair.had, pair.criteria.covering
    if not (wanted.mentions and had.mentions):
        return False
    if grounds.spans and not had.inner_mentions:
        return False
    met = {mention.concept for mention in had.mentions}
    unmet = [
        mention
        for mention in wanted.mentions
        if mention.concept not in met
        and not any(mention.concept in covering(other) for other in met)
    ]
    if not unmet:
        return False
    if wanted.thing and wanted.thing in unmet and _is_hidden(wanted.thing, had, grounds):
        return True
    if grounds.spans:
        return False
    if wanted.thing in unmet and had.thing:
        return True
    asked = {mention.concept for mention in wanted.mentions}
    return any(asked.isdisjoint(covering(other)) for other in met)
