"""Reasons to refuse a pair that a source has made. Replies name a veto by its function."""

import unicodedata
from functools import lru_cache

import regex

from enfold.engine.matching.pairs import Grounds, Pair, WordSpan, met_by
from enfold.engine.matching.sources.by_words import suffice
from enfold.engine.matching.text.concepts import ConceptMention
from enfold.engine.matching.text.language import Language
from enfold.engine.matching.text.negation import Polarity, reverses_a_clause
from enfold.engine.matching.text.reading import ReadText, bits
from enfold.engine.matching.text.words import name_key

_MARKS_AND_SIGNS = regex.compile(r"[\p{Mn}+#]|^\.|&.*")
SAME_VECTOR = 1 - 1e-6


def never_match(pair: Pair, grounds: Grounds) -> bool:
    """The pairs that the collection or the search forbids."""
    criteria = pair.criteria
    if not criteria.forbidden or criteria.purpose == "exclusion":
        return False
    return criteria.forbidden.pair(pair.wanted, pair.had, criteria.reader)


def never_exclude(pair: Pair, grounds: Grounds) -> bool:
    """The texts that an exclusion is told to spare. Not "peanuts (or almonds)", for peanuts."""
    criteria, had = pair.criteria, pair.had
    if not criteria.forbidden or criteria.purpose != "exclusion":
        return False
    if criteria.forbidden.are_partners(pair.wanted.key, had.key):
        return True
    if not criteria.forbidden.pair(pair.wanted, had, criteria.reader):
        return False
    named = {one.concept for one in had.mentions if one.start in had.line.name}
    others = [one for one in had.mentions if one.concept not in named]
    return not any(
        one.start <= span.had_start < one.end for one in others for span in grounds.spans
    )


def _has_the_version(pair: Pair, version: str, grounds: Grounds) -> bool:
    """Also true if the had text is the bare name: "Python" will do for "Python 3"."""
    had = pair.had
    if had.quantities:
        return any(f"{one.number}.".startswith(f"{version}.") for one in had.quantities)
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


def _speaks_of(had: ReadText, claim: ConceptMention, span: WordSpan, language: Language) -> bool:
    """The claim is about these words, and not another thing: "cheese, dairy-free bread"."""
    if any((one.start, one.end) == span[2:] for one in had.shared):
        return False
    between = had.words[min(claim.end, span.had_end) : max(claim.start, span.had_start) + 1]
    for word in between:
        joins = word.form.lower() in language.joiners and word.polarity is Polarity.AFFIRMED
        if joins or (word.gap == "/" and word.polarity is Polarity.AFFIRMED):
            return False
    clause = had.words[claim.start].clause
    if clause == had.words[span.had_start].clause:
        return True
    claiming = {at for one in had.free_of for at in range(one.start, one.end)}
    return span.had_start < claim.start and not any(
        word.polarity is Polarity.AFFIRMED and word.form.lower() not in language.and_
        for place, word in enumerate(had.words)
        if word.clause == clause and place not in claiming
    )


def _is_free_of(pair: Pair, span: WordSpan) -> bool:
    """The had thing says that it is without the wanted one: "gluten-free oats", "vegan cheese"."""
    had, wanted, reader = pair.had, pair.wanted, pair.criteria.reader
    if not (had.free_of and reader.concepts and wanted.thing):
        return False
    is_one_word = span.had_end - span.had_start == 1
    if is_one_word and had.stems[span.had_start] == wanted.stems[span.wanted_start]:
        return False
    claims = (one for one in had.free_of if _speaks_of(had, one, span, reader.language))
    if not (absent := frozenset(one.concept for one in claims)):
        return False
    if not absent.isdisjoint(reader.concepts.broader(wanted.thing.concept)):
        return True
    # Dairy-free yogurt is an animal product only as dairy. Alcohol-free beer still has its barley.
    things = [one for one in had.mentions if one.start <= span.had_start < one.end]
    return (
        pair.criteria.purpose == "exclusion"
        and all(
            wanted.thing.concept in reader.concepts.contents(one.concept)
            and wanted.thing.concept not in reader.concepts.contents(one.concept, absent)
            for one in things
        )
        and bool(things)
    )


def _agrees(pair: Pair, span: WordSpan) -> bool:
    is_denied = pair.had.is_denied(span.had_start, span.had_end)
    if pair.wanted.is_denied(span.wanted_start, span.wanted_end):
        return is_denied
    if pair.criteria.purpose == "exclusion":  # A negation that is not understood spares nothing.
        is_denied = not bits(span.had_start, span.had_end) & ~pair.had.absent_bits
    return not (is_denied or (not _claims(pair.wanted) and _is_free_of(pair, span)))


def _claims(text: ReadText) -> bool:
    return text.has_negation or bool(text.free_of)


def _contradict(pair: Pair) -> bool:
    wanted, had = pair.wanted, pair.had
    if wanted.reversed and any(had.affirms(stem) for stem in wanted.reversed):
        return True
    return any(wanted.affirms(stem) for stem in had.reversed)


def _is_reversed(reading: ReadText, language: Language) -> bool:
    first = [word.form.lower() for word in reading.words if not word.clause]
    return first[0] in language.negations.no or any(
        reverses_a_clause(word, language) for word in first
    )


def negation(pair: Pair, grounds: Grounds) -> bool:
    """What one text affirms, the other must not deny. The model hardly sees a "not"."""
    wanted, had = pair.wanted, pair.had
    if not pair.criteria.strict_terms:
        return False
    if grounds.spans:
        # Words that `ignore_amounts` drops still count here: unsalted butter is not salted.
        if pair.criteria.purpose != "exclusion" and wanted.reversed and _contradict(pair):
            return True
        if not (wanted.has_negation or _claims(had)):
            return False
        return not suffice(pair, [span for span in grounds.spans if _agrees(pair, span)])
    if (wanted.reversed or had.reversed) and _contradict(pair):
        return True
    if had.free_of and had.thing and _is_free_of(pair, WordSpan(0, 1, *had.thing[:2])):
        return not _claims(wanted)
    if any(wanted.words[place].polarity.is_denied for place in wanted.needed):
        return not (had.has_negation or had.reversed)
    return had.has_negation and _is_reversed(had, pair.criteria.reader.language)


def contrast(pair: Pair, grounds: Grounds) -> bool:
    """Basil will do for "fresh basil", and dried basil will not."""
    had, joining = pair.had.stems, pair.criteria.reader.language.and_
    for stem, opposites in pair.wanted.contrasts:
        # "Washed and dried" is what the cook does.
        said = (word for at, word in enumerate(had) if not at or had[at - 1] not in joining)
        if stem not in had and not opposites.isdisjoint(said):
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


def _is_hidden(thing: ConceptMention, had: ReadText, grounds: Grounds) -> bool:
    """The thing is only part of a longer name, as "butter" is of "peanut butter"."""
    met = met_by(grounds.spans)[1]
    return any(
        outer.holds(inner) and bits(outer.start, outer.end) & ~met
        for inner in had.inner_mentions
        if inner.concept == thing.concept
        for outer in had.mentions
        if outer not in had.shared
    )


def other_concept(pair: Pair, grounds: Grounds) -> bool:
    """A lexicon knows both things, and the had one is not a kind of the wanted one."""
    wanted, had, covering = pair.wanted, pair.had, pair.criteria.covering
    if not (wanted.mentions and had.mentions):
        return False
    if grounds.spans and not had.inner_mentions:
        return False
    met = {mention.concept for mention in had.mentions}
    if grounds.spans and pair.criteria.match_words == "head":
        # A remark does not make "bell pepper (or any peppers)" the spice.
        met = {
            one.concept
            for one in had.mentions
            if any(one.start <= at < one.end for at in had.heads)
        }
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


def part_of_a_word(pair: Pair, grounds: Grounds) -> bool:
    """A skill of one or two letters is not the start of a hyphenated word: "go-to-market"."""
    had, usage = pair.had, pair.criteria.reader.usage
    if not usage.has_versions or len(pair.wanted.needed) > 1:
        return False
    named = {one.start for one in had.mentions}
    return all(
        end - start == 1
        and len(had.stems[start]) <= 2
        and end < len(had.words)
        and had.words[end].gap == "-"
        and not (had.stems[end] in usage.suffixes or had.words[end].is_number or end in named)
        for _, _, start, end in grounds.spans
    )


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
    language = pair.criteria.reader.language
    return name_key(pair.wanted.key, language) != name_key(pair.had.key, language)
