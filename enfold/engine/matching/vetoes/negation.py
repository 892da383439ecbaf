"""What one text affirms, the other must not deny. The model hardly sees a "not"."""

from enfold.engine.matching.pairs import Grounds, Pair, WordSpan
from enfold.engine.matching.sources.by_words import suffice
from enfold.engine.matching.text.negation import Polarity, reverses_a_clause
from enfold.engine.matching.text.reading import ReadText

NAME = "negation"
_JOINS_THINGS = frozenset({"and", "or", "with", "in", "on"})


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


def forbids(pair: Pair, grounds: Grounds) -> bool:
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
