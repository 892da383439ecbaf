"""All that decides whether two elements match, apart from the elements and their threshold."""

import threading
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from cachetools import LRUCache

from enfold.engine import budget
from enfold.engine.custom_lexicon import CustomLexicon
from enfold.engine.matching.groups import NO_GROUPS, Partners
from enfold.engine.matching.lexicons.graph import graph_of
from enfold.engine.matching.text.concepts import Concepts
from enfold.engine.matching.text.reading import Reader, TextReader, TokenReader
from enfold.engine.matching.text.usages import usage_of
from enfold.engine.matching.text.words import name_key
from enfold.schema.base import fold_case
from enfold.schema.collections import Settings

Purpose: TypeAlias = Literal["search", "closest", "exclusion", "staples"]
CACHED_NAMES = 200_000  # of aliases and forbidden pairs, over all collections and requests


class Criteria(NamedTuple):
    purpose: Purpose
    stored_wants: bool  # The stored element is the wanted one, and the query has the other.
    is_text: bool
    ignore_case: bool
    match_words: str  # never "auto"
    strict_terms: bool
    aliases: Partners
    never_match: Partners
    reader: Reader
    reader_key: Hashable

    @property
    def key(self) -> str:
        """A cache key. It has digests in place of the lists and the reader, to save memory."""
        return repr((self[:6], self.aliases.digest, self.never_match.digest, self.reader_key))

    def covering(self, concept: int) -> set[int]:
        """The wanted concepts that having this one satisfies."""
        concepts = self.reader.concepts
        assert concepts
        return (concepts.contents if self.purpose == "exclusion" else concepts.broader)(concept)

    def covered(self, concept: int) -> set[int]:
        """The concepts that satisfy wanting this one."""
        assert self.reader.concepts
        graph = self.reader.concepts.graph
        return (graph.containing if self.purpose == "exclusion" else graph.narrower)(concept)


class _Listed(NamedTuple):
    given: list[list[str]]  # Kept so that its `id()`, which is the cache key, is not reused.
    groups: Partners


_lock = threading.Lock()
_listed: LRUCache[tuple[int, bool], _Listed] = LRUCache(
    CACHED_NAMES, lambda entry: min(CACHED_NAMES, 100 + sum(map(len, entry.given)))
)


def _groups(given: list[list[str]] | None, ignore_case: bool) -> Partners:
    if not given:
        return NO_GROUPS
    with _lock:
        entry = _listed.get((id(given), ignore_case))
    if entry is None:
        budget.current().check_may_wait()
        entry = _Listed(given, Partners(given, fold_case if ignore_case else str))
        with _lock:
            _listed[id(given), ignore_case] = entry
    return entry.groups


def _concepts(
    builtins: tuple[str, ...], custom: CustomLexicon, key: Callable[[str], str]
) -> Concepts | None:
    if not (builtins or custom):
        return None
    with budget.current().paused():
        return Concepts(graph_of(builtins, custom, key))


@lru_cache(16)
def _text_reader(
    builtins: tuple[str, ...], custom: CustomLexicon, typos: bool, ignore_amounts: bool
) -> TextReader:
    concepts = _concepts(builtins, custom, name_key)
    return TextReader(typos, ignore_amounts, usage_of(builtins), concepts)


@lru_cache(16)
def _token_reader(
    builtins: tuple[str, ...], custom: CustomLexicon, ignore_case: bool
) -> TokenReader:
    """With a built-in lexicon, tokens are folded as texts are, since it has only one spelling."""
    key: Callable[[str], str] = name_key if builtins else fold_case if ignore_case else str
    return TokenReader(_concepts(builtins, custom, key), key)


def _word_rule(rules: Settings, purpose: Purpose) -> str:
    rule = rules.match_words or "off"
    if purpose == "exclusion":
        return "any"
    if purpose == "staples" and rule in ("auto", "any"):
        return "head"
    return "any" if rule == "auto" else rule


def criteria_of(
    rules: Settings, lexicon: CustomLexicon, within: bool, purpose: Purpose
) -> Criteria:
    """`rules` are a collection's settings, with any that the request overrides."""
    is_text, ignore_case = rules.kind == "text", bool(rules.ignore_case)
    builtins = tuple(sorted(set(rules.lexicons or ())))
    flags = bool(rules.typos), bool(rules.ignore_amounts)
    return Criteria(
        purpose=purpose,
        stored_wants=within and purpose != "exclusion",
        is_text=is_text,
        ignore_case=ignore_case,
        match_words=_word_rule(rules, purpose),
        strict_terms=bool(rules.strict_terms),
        aliases=_groups(rules.aliases, ignore_case),
        never_match=_groups(rules.never_match, ignore_case),
        reader=_text_reader(builtins, lexicon, *flags)
        if is_text
        else _token_reader(builtins, lexicon, ignore_case),
        reader_key=(builtins, lexicon.digest, flags),
    )


def purpose_of(field: str) -> Purpose:
    """The purpose of the elements in this field of a request."""
    return "exclusion" if field == "exclude" else "staples" if field == "assume" else "search"
