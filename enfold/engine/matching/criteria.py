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
from enfold.engine.matching.text.concepts import DIETS, Concepts
from enfold.engine.matching.text.language import language_of
from enfold.engine.matching.text.reading import Reader, TextReader, TokenReader
from enfold.engine.matching.text.words import name_key_in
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
    forbidden: Partners  # `never_exclude` for an exclusion, and otherwise `never_match`
    reader: Reader
    reader_key: Hashable

    @property
    def key(self) -> str:
        """A cache key. It has digests in place of the lists and the reader, to save memory."""
        return repr((self[:6], self.aliases.digest, self.forbidden.digest, self.reader_key))

    def covering(self, concept: int) -> set[int]:
        """The wanted concepts that having this one satisfies."""
        concepts = self.reader.concepts
        assert concepts
        return (concepts.may_hold if self.purpose == "exclusion" else concepts.broader)(concept)

    def covered(self, concept: int) -> set[int]:
        """The concepts that satisfy wanting this one."""
        concepts = self.reader.concepts
        assert concepts
        excludes = self.purpose == "exclusion"
        return (concepts.dropped_by if excludes else concepts.graph.narrower)(concept)


class _Listed(NamedTuple):
    given: list[list[str]]  # Kept so that its `id()`, which is the cache key, is not reused.
    groups: Partners


_lock = threading.Lock()
_listed: LRUCache[tuple[int, bool, bool], _Listed] = LRUCache(
    CACHED_NAMES, lambda entry: min(CACHED_NAMES, 100 + sum(map(len, entry.given)))
)


def _groups(given: list[list[str]] | None, ignore_case: bool, spares: bool = False) -> Partners:
    """`spares` marks pairs of an exclusion and a text. The exclusion may be a diet."""
    if not given:
        return NO_GROUPS
    with _lock:
        entry = _listed.get((id(given), ignore_case, spares))
    if entry is None:
        budget.current().check_may_wait()
        groups = [[DIETS.get(one.lower(), one), text] for one, text in given] if spares else given
        entry = _Listed(given, Partners(groups, fold_case if ignore_case else str, spares))
        with _lock:
            _listed[id(given), ignore_case, spares] = entry
    return entry.groups


@lru_cache(16)
def _concepts(
    builtins: tuple[str, ...], custom: CustomLexicon, key: Callable[[str], str], code: str
) -> Concepts | None:
    if not (builtins or custom):
        return None
    with budget.current().paused():
        return Concepts(graph_of(builtins, custom, key, code), language_of(code))


@lru_cache(16)
def text_reader(
    builtins: tuple[str, ...], custom: CustomLexicon, code: str, typos: bool, ignore_amounts: bool
) -> TextReader:
    """`code` is that of the language."""
    language = language_of(code)
    concepts = _concepts(builtins, custom, name_key_in(language), code)
    return TextReader(language, typos, ignore_amounts, language.usage(builtins), concepts)


@lru_cache(16)
def _token_reader(
    builtins: tuple[str, ...], custom: CustomLexicon, code: str, ignore_case: bool
) -> TokenReader:
    """With a built-in lexicon, tokens are folded as texts are, since it has only one spelling."""
    language = language_of(code)
    as_stored: Callable[[str], str] = fold_case if ignore_case else str
    key = name_key_in(language) if builtins else as_stored
    return TokenReader(language, _concepts(builtins, custom, key, code), key)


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
    code, flags = rules.language or "en", (bool(rules.typos), bool(rules.ignore_amounts))
    excludes = purpose == "exclusion"
    return Criteria(
        purpose=purpose,
        stored_wants=within and not excludes,
        is_text=is_text,
        ignore_case=ignore_case,
        match_words=_word_rule(rules, purpose),
        strict_terms=bool(rules.strict_terms),
        aliases=_groups(rules.aliases, ignore_case),
        forbidden=_groups(
            rules.never_exclude if excludes else rules.never_match, ignore_case, excludes
        ),
        reader=text_reader(builtins, lexicon, code, *flags)
        if is_text
        else _token_reader(builtins, lexicon, code, ignore_case),
        reader_key=(builtins, lexicon.digest, code, flags),
    )


def purpose_of(field: str) -> Purpose:
    """The purpose of the elements in this field of a request."""
    return "exclusion" if field == "exclude" else "staples" if field == "assume" else "search"
