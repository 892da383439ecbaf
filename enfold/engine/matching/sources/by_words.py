"""A text matches when each of its needed words is met in the other, by any `WordMatcher`."""

from collections.abc import Iterable, Iterator, Sequence

from enfold.engine import budget
from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.links import By
from enfold.engine.matching.lookup import Feature, TermLookup, features_at, features_of
from enfold.engine.matching.pairs import (
    ANY_DISTANCE,
    RELATED,
    SAME_THING,
    Grounds,
    Pair,
    Source,
    WordSpan,
    met_by,
)
from enfold.engine.matching.sources.word_matchers import Narrower, SameWord, Spelling, Synonym
from enfold.engine.matching.text.reading import ReadText

_MATCHERS = (SameWord(), Spelling(), Synonym(), Narrower())
_BY_LEXICON = ("synonym", "narrower")


def _match_as_suffix(pair: Pair, spans: Sequence[WordSpan], whole: bool) -> bool:
    """The had text ends with the wanted words; with `whole`, it has no others."""
    wanted, had = sorted(pair.wanted.needed), sorted(pair.had.needed)
    waiting, seen = [(len(wanted), len(had))], set()
    while waiting:
        wanted_left, had_left = state = waiting.pop()
        if not wanted_left and not (whole and had_left):
            return True
        if state in seen or not (wanted_left and had_left):
            continue
        seen.add(state)
        if len(seen) % 16 == 0:  # Texts that repeat one word meet in very many ways.
            budget.current().check_time()
        for span in spans:
            if (
                span.wanted_start <= wanted[wanted_left - 1] < span.wanted_end
                and span.had_start <= had[had_left - 1] < span.had_end
            ):
                wanted_before = sum(place < span.wanted_start for place in wanted)
                waiting.append((wanted_before, sum(place < span.had_start for place in had)))
    return False


def suffice(pair: Pair, spans: Sequence[WordSpan]) -> bool:
    """Whether these spans satisfy `match_words`."""
    wanted, rule = pair.wanted, pair.criteria.match_words
    if not wanted.needed or wanted.needed_bits & ~met_by(spans)[0]:
        return False
    if rule == "head":
        for wanted_start, wanted_end, had_start, had_end in spans:
            if wanted_start <= wanted.heads[0] < wanted_end:
                for head in pair.had.heads:
                    if had_start <= head < had_end:
                        return True
        return False
    return rule == "any" or _match_as_suffix(pair, spans, whole=rule == "off")


def _most_distance(pair: Pair, spans: Sequence[WordSpan], by: By) -> float:
    has_no_more = not pair.had.needed_bits & ~met_by(spans)[1]
    if by == "words":
        return RELATED if has_no_more else ANY_DISTANCE
    return SAME_THING if has_no_more and by != "narrower" else RELATED


def _is_guessed(pair: Pair, spans: Sequence[WordSpan], by: By) -> bool:
    """Whether the match rests on a corrected typo, and so must not go on into the lexicon.

    A wrong correction would bring in all the kinds of another thing. The exceptions are
    exclusions, and the synonyms of a one-word text.
    """
    wanted = pair.wanted
    if pair.criteria.purpose == "exclusion" or not wanted.unknown:
        return False
    if by == "synonym" and len(wanted.needed) == 1:
        return False
    for span in spans:
        is_one_word = span.wanted_end - span.wanted_start == 1 == span.had_end - span.had_start
        if is_one_word and wanted.stems[span.wanted_start] != pair.had.stems[span.had_start]:
            return True
    return any(mention.is_repaired for mention in wanted.mentions + wanted.inner_mentions)


class WordSource(Source):
    """Each matcher adds to the spans so far, so a repaired spelling can meet a narrower concept."""

    def grounds(self, pair: Pair) -> Iterator[Grounds]:
        spans: list[WordSpan] = []
        for matcher in _MATCHERS:
            if matcher.BY in _BY_LEXICON and (
                not pair.had.mentions or _is_guessed(pair, spans, matcher.BY)
            ):
                return
            if (added := matcher.spans(pair)) and suffice(pair, spans := spans + added):
                by = matcher.BY
                most_distance = _most_distance(pair, spans, by)
                if by == "words" and pair.criteria.match_words == "off":
                    by = "spelling"  # Only accents, widths or signs differ.
                yield Grounds(by, most_distance, spans)

    def _features(
        self, asked: ReadText, place: int, lookup: TermLookup, criteria: Criteria
    ) -> set[Feature]:
        further = (one.related_features(asked, place, lookup, criteria) for one in _MATCHERS)
        return features_at(asked, place).union(*further)

    def propose(self, asked: ReadText, lookup: TermLookup, criteria: Criteria) -> Iterable[int]:
        index = lookup.indexed()
        if lookup.are_wanted:
            reached = (
                self._features(asked, at, lookup, criteria) for at in range(len(asked.words))
            )
            return index.wanting(features_of(asked).union(*reached))
        terms: set[int] | None = None
        for place in asked.needed:
            is_head = criteria.match_words == "head" and place == asked.heads[0]
            look_up = index.naming if is_head else index.having
            having = look_up(self._features(asked, place, lookup, criteria))
            if not (terms := having if terms is None else terms & having):
                break
        return terms or ()
