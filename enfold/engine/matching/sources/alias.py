"""An element matches its aliases. Any form of a text matches what its aliases do by their words."""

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
        criteria, aliases = pair.criteria, pair.criteria.aliases
        if not (aliases and (wanted := aliases.listed_as(pair.wanted, criteria.reader))):
            return ()
        if aliases.are_partners(pair.wanted.key, pair.had.key):
            return [Grounds("alias", 0)]
        names = [pair.had.key, *self._names_met(pair.had, criteria)] if criteria.is_text else ()
        reached = any(aliases.are_partners(one, name) for name in names for one in wanted)
        return [Grounds("alias", RELATED)] if reached else ()

    def propose(self, asked: ReadText, lookup: TermLookup, criteria: Criteria) -> Iterable[int]:
        if not criteria.aliases:
            return ()
        names = criteria.aliases.listed_as(asked, criteria.reader)
        if criteria.is_text and lookup.are_wanted:
            names.update(self._names_met(asked, criteria))
        partners = criteria.aliases.grouped_with(names)
        terms = set(lookup.terms(partners))
        for partner in filter(is_phrase, partners if criteria.is_text else ()):
            budget.current().check_time()
            read = criteria.reader.read(partner)
            if lookup.are_wanted:
                terms.update(lookup.forms_of(read))
            else:
                terms.update(self._by_words.propose(read, lookup, criteria))
        return terms
