"""Reasons to refuse a pair that a source has made. Replies name a veto by its function."""

import unicodedata
from functools import lru_cache

import regex

from enfold.engine.matching.pairs import Grounds, Pair, WordSpan, met_by
from enfold.engine.matching.sources.by_words import suffice
from enfold.engine.matching.text.concepts import Mention
from enfold.engine.matching.text.negation import Polarity, reverses_a_clause
from enfold.engine.matching.text.reading import ReadText
from enfold.engine.matching.text.words import name_key

_JOINS_THINGS = frozenset({"and", "or", "with", "in", "on"})
_MARKS_AND_SIGNS = regex.compile(r"[\p{Mn}+#]|^\.|&.*")
SAME_VECTOR = 1 - 1e-6


def never_match(pair: Pair, grounds: Grounds) -> bool:
    """The pairs that the collection or the search forbids."""
    return pair.criteria.never_match.are_partners(pair.wanted.key, pair.had.key)


def _has_the_version(pair: Pair, version: str, grounds: Grounds) -> bool:
    """Also true if the had text is the bare name: "Python" will do for "Python 3"."""
    had = pair.had
    if had.quantities:
        return any(f"{number}.".startswith(f"{version}.") for number, _ in had.quantities)
    return not had.needed_bits & ~met_by(grounds.spans)[1]


def numbers(pair: Pair, grounds: Grounds) -> bool:
    """The wanted numbers must occur, in their units. The model hardly tells 8 from 16."""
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


def _is_free_of(pair: Pair, span: WordSpan) -> bool:
    """The had thing says that it is without the wanted one: "gluten-free oats"."""
    had, concepts = pair.had, pair.criteria.reader.concepts
    if concepts is None or pair.wanted.thing is None:
        return False
    for denied in had.mentions + had.inner_mentions:
        if had.words[denied.end - 1].polarity is not Polarity.FREE_OF:
            continue
        between = had.words[min(denied.end, span.had_end) : max(denied.start, span.had_start)]
        is_itself = span.had_end - span.had_start == 1 and denied.start != span.had_start
        if is_itself and had.stems[span.had_start] == pair.wanted.stems[span.wanted_start]:
            continue
        if denied.concept in concepts.broader(pair.wanted.thing.concept) and not (
            _JOINS_THINGS.intersection(word.form for word in between)
            or _has_another_subject(had, denied.start, span.had_start)
        ):
            return True
    return False


def _has_another_subject(had: ReadText, denied: int, thing: int) -> bool:
    """The denial is about another thing: true of "cheese, dairy-free bread"."""
    clause = had.words[denied].clause
    return clause != had.words[thing].clause and any(
        word.clause == clause and word.polarity is Polarity.AFFIRMED for word in had.words
    )


def _agrees(pair: Pair, span: WordSpan) -> bool:
    is_denied = pair.had.is_denied(span.had_start, span.had_end)
    if pair.wanted.is_denied(span.wanted_start, span.wanted_end):
        return is_denied
    return not (is_denied or (not pair.wanted.has_negation and _is_free_of(pair, span)))


def _contradict(pair: Pair) -> bool:
    wanted, had = pair.wanted, pair.had
    if wanted.reversed and any(had.affirms(stem) for stem in wanted.reversed):
        return True
    return any(wanted.affirms(stem) for stem in had.reversed)


def _is_reversed(reading: ReadText) -> bool:
    return any(reverses_a_clause(word.form.lower()) for word in reading.words if not word.clause)


def negation(pair: Pair, grounds: Grounds) -> bool:
    """What one text affirms, the other must not deny. The model hardly sees a "not"."""
    wanted, had = pair.wanted, pair.had
    if not pair.criteria.strict_terms:
        return False
    if grounds.spans:
        # Words that `ignore_amounts` drops still count here: unsalted butter is not salted.
        if pair.criteria.purpose != "exclusion" and wanted.reversed and _contradict(pair):
            return True
        if not (wanted.has_negation or had.has_negation):
            return False
        return not suffice(pair, [span for span in grounds.spans if _agrees(pair, span)])
    if (wanted.reversed or had.reversed) and _contradict(pair):
        return True
    if any(wanted.words[place].polarity.is_denied for place in wanted.needed):
        return not (had.has_negation or had.reversed)
    return had.has_negation and (_is_reversed(had) or had.words[0].form.lower() == "no")


def contrast(pair: Pair, grounds: Grounds) -> bool:
    """Basil will do for "fresh basil", and dried basil will not."""
    had = pair.had.stems
    for stem, opposites in pair.wanted.contrasts:
        if stem not in had and not opposites.isdisjoint(had):
            return pair.criteria.purpose != "exclusion"
    return False


def _only_describes(thing: ReadText, other: ReadText) -> bool:
    if not thing.heads:
        return False
    stem = thing.stems[thing.heads[0]]
    return stem in other.stems and all(other.stems[head] != stem for head in other.heads)


def other_thing(pair: Pair, grounds: Grounds) -> bool:
    """Under `match_words: head`, a word that only modifies another is no match: "fish sauce"."""
    return pair.criteria.match_words == "head" and (
        _only_describes(pair.wanted, pair.had) or _only_describes(pair.had, pair.wanted)
    )


def _is_hidden(thing: Mention, had: ReadText, grounds: Grounds) -> bool:
    """The thing is only part of a longer name, as "butter" is of "peanut butter"."""
    met = met_by(grounds.spans)[1]
    return any(
        outer.holds(inner) and ((1 << outer.end) - (1 << outer.start)) & ~met
        for inner in had.inner_mentions
        if inner.concept == thing.concept
        for outer in had.mentions
    )


def other_concept(pair: Pair, grounds: Grounds) -> bool:
    """A lexicon knows both things, and the had one is not a kind of the wanted one."""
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


@lru_cache(1 << 14)
def _bare(stem: str) -> str:
    return _MARKS_AND_SIGNS.sub("", unicodedata.normalize("NFD", stem))


def signs(pair: Pair, grounds: Grounds) -> bool:
    """Words that differ only in marks or signs are other words: C and C#, パン and バン.

    A model may drop both before it reads a text.
    """
    wanted, had = set(pair.wanted.stems), set(pair.had.stems)
    return not set(map(_bare, wanted - had)).isdisjoint(map(_bare, had - wanted))


def indistinct(pair: Pair, grounds: Grounds) -> bool:
    """Different words with an identical vector: the model cannot read them, so it is ignored."""
    if pair.cosine < SAME_VECTOR:
        return False
    return name_key(pair.wanted.key) != name_key(pair.had.key)
