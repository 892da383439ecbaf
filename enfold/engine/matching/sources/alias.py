"""An element matches its aliases. A text also matches what an alias matches by its words."""

from collections.abc import Iterable, Iterator

from enfold.engine import budget
from enfold.engine.matching.criteria import Criteria
from enfold.engine.matching.groups import is_phrase
from enfold.engine.matching.lookup import TermLookup
from enfold.engine.matching.pairs import RELATED, Grounds, Pair, Relation, Source
from enfold.engine.matching.text.reading import ReadText


class Aliases(Source):
    def __init__(self, by_words: Relation) -> None:
        self._by_words = by_words

    def _names_met(self, had: ReadText, criteria: Criteria) -> Iterator[str]:
        """The aliases whose words the text meets. Trying each would be quadratic in a group."""
        aliases, reader = criteria.aliases, criteria.reader
        lookup = TermLookup(
            {}, {}, lambda: aliases.index(reader, criteria.reader_key), are_wanted=True
        )
        for number in self._by_words.propose(had, lookup, criteria):
            name = aliases.phrases[number]
            if self._by_words.judge(Pair(reader.read(name), had, criteria)).matches:
                yield name

    def grounds(self, pair: Pair) -> Iterable[Grounds]:
        criteria, wanted = pair.criteria, pair.wanted.key
        if wanted not in criteria.aliases:
            return ()
        if criteria.aliases.are_partners(wanted, pair.had.key):
            return [Grounds("alias", 0)]
        names = self._names_met(pair.had, criteria) if criteria.is_text else ()
        reached = any(criteria.aliases.are_partners(wanted, name) for name in names)
        return [Grounds("alias", RELATED)] if reached else ()

    def propose(self, asked: ReadText, lookup: TermLookup, criteria: Criteria) -> Iterable[int]:
        if not criteria.aliases:
            return ()
        names = [asked.key]
        if criteria.is_text and lookup.are_wanted:
            names += self._names_met(asked, criteria)
        partners = criteria.aliases.grouped_with(names)
        terms = set(lookup.terms(partners))
        if lookup.are_wanted or not criteria.is_text:
            return terms
        for partner in filter(is_phrase, partners - {asked.key}):
            budget.current().check_time()
            terms.update(self._by_words.propose(criteria.reader.read(partner), lookup, criteria))
        return terms
