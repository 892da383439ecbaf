"""Requests as people say them: "chicken and rice without dairy", "no nuts or eggs".

A sentence is cut into items, which keep their spelling. Each item is then read as any text is.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

import regex

from enfold.engine import budget
from enfold.engine.matching.text.reading import TextReader

_TOKEN = regex.compile(
    r"\d+(?:[.,]\d+)+\w*|[,;:()!?\n]|\.(?!\w)|(?<=\w{3})[/&+](?=\p{L}{3})"
    r"|(?:[^\s,;:()!?./&+]|\.(?=\w)|(?<!\w{3})[/&+]|[/&+](?!\p{L}{3}))+"
)
_LONGEST = 6  # words of a name that is kept whole
_PAUSES = frozenset(",;:()\n")
_FREE = "-free"  # stands for a suffix of any language that means it
_STOPS = frozenset(".!?")


class Role(Enum):
    WORD = auto()
    FILLER = auto()  # dropped from either end of an item
    PAUSE = auto()
    STOP = auto()
    AND = auto()
    OR = auto()
    WITH = auto()
    WITHOUT = auto()
    FREE = auto()
    DIET = auto()


class Token(NamedTuple):
    text: str  # as it was written; of a diet, its name in a request
    role: Role


@dataclass
class ParsedRequest:
    wanted: list[list[str]] = field(default_factory=list)  # each with its alternatives
    avoided: list[str] = field(default_factory=list)
    diets: list[str] = field(default_factory=list)
    has_conjunction: bool = False


class SentenceReader:
    def __init__(self, reader: TextReader) -> None:
        self._reader, self._language = reader, reader.language
        language, lists = reader.language, reader.language.sentences
        self._allergens = {language.stem(word) for word in lists.allergens}
        self._roles = {
            phrase: role
            for role, phrases in (
                (Role.FILLER, lists.fillers | lists.nouns),
                (Role.PAUSE, _PAUSES),
                (Role.STOP, _STOPS),
                (Role.AND, language.and_ | {"&", "+"}),
                (Role.OR, language.or_ | {"/"}),
                (Role.WITH, lists.with_),
                (Role.WITHOUT, lists.without),
                (Role.FREE, lists.free | {_FREE}),
            )
            for phrase in phrases
        }

    def _plain(self, text: str) -> str:
        return self._language.normalised(text.casefold())

    def _concept(self, text: str) -> int | None:
        return self._reader.concepts.named(text) if self._reader.concepts else None

    def is_allergen(self, text: str) -> bool:
        return self._language.stem(self._plain(text).rstrip("-")) in self._allergens

    def _pieces(self, word: str) -> Iterator[str]:
        """A negation comes off the word that it negates: "nut-free", "non-dairy", "glutenfrei"."""
        lists, lower = self._language.sentences, word.lower()
        first, _, rest = word.partition("-")
        before, _, last = word.rpartition("-")
        if self._plain(word) in lists.coeliac:
            yield from ("gluten", _FREE)
        elif before and self._plain(last) in lists.free:
            yield from (*self._pieces(before), last)
        elif first.lower() in lists.without and self._concept(rest) is not None:
            yield from (first, rest)
        else:
            for cut in range(2, min(len(word) - 3, 20)):
                is_suffix = (
                    self._plain(lower[cut:]) in lists.free | self._language.negations.suffixes
                )
                if is_suffix and (
                    self.is_allergen(word[:cut])
                    or (self._language.has_compounds and self._concept(word[:cut]) is not None)
                ):
                    yield from (word[:cut], _FREE)
                    return
            yield word

    def _token(self, words: list[str], forms: list[str], start: int) -> tuple[Token, int]:
        """The longest diet, phrase of the grammar or name that starts here, and its length."""
        diets = self._reader.concepts.diets if self._reader.concepts else {}
        for end in range(min(len(words), start + _LONGEST), start, -1):
            text, inside = " ".join(words[start:end]), forms[start:end]
            if (role := self._roles.get(" ".join(inside))) is not None:
                is_adjective = self._language.negations.not_after_free & {*forms[end : end + 1]}
                role = Role.WORD if role is Role.FREE and is_adjective else role
                return Token(text, role), end - start
            has_pause = not (_PAUSES | _STOPS).isdisjoint(inside)
            if has_pause or "/" in inside or {inside[0], inside[-1]} & {"&", "+"}:
                continue
            if (concept := self._concept(text)) in diets:
                return Token(diets[concept][0], Role.DIET), end - start
            if concept is not None and self._is_whole(inside):
                return Token(text, Role.WORD), end - start
        return Token(words[start], Role.WORD), 1

    def _is_whole(self, forms: list[str]) -> bool:
        """ "Mac and cheese" is one name. "And a" only looks like anda."""
        joins = (Role.AND, Role.OR, Role.WITH)
        return self._roles.get(forms[0]) not in joins and self._roles.get(forms[-1]) not in joins

    def tokens(self, text: str) -> list[Token]:
        found = _TOKEN.findall(self._language.respelt(text))
        words = [piece for word in found for piece in self._pieces(word)]
        forms, tokens, place = list(map(self._plain, words)), list[Token](), 0
        while place < len(words):
            budget.current().check_time()
            token, length = self._token(words, forms, place)
            tokens.append(token)
            place += length
        for place, (token, following) in enumerate(pairwise(tokens.copy())):
            is_a_name = self._plain(token.text) in self._language.sentences.nouns
            if token.role is Role.FILLER and following.role is Role.WORD and is_a_name:
                tokens[place] = Token(token.text, Role.WORD)
        return tokens

    def is_name(self, text: str) -> bool:
        """False of "nuts, milk", which only has the letters of nut milk."""
        is_list = not {*_PAUSES, "/"}.isdisjoint(_TOKEN.findall(text))
        return not is_list and self._concept(text) is not None

    def read(self, text: str, is_exclusion: bool) -> ParsedRequest:
        """In an exclusion every item is to be avoided, whatever stands between them."""
        return _Parse(self, self._language.is_head_first, is_exclusion).of(self.tokens(text))


class _Parse:
    def __init__(self, reader: SentenceReader, is_head_first: bool, is_exclusion: bool) -> None:
        self._reader, self._is_head_first, self._is_exclusion = reader, is_head_first, is_exclusion
        self._sentence, self._item = ParsedRequest(), list[Token]()
        self._avoids, self._has_avoided = is_exclusion, False
        self._joined_by: list[Role] = []  # what stands before each wanted item
        self._before = Role.STOP

    def _texts(self, item: list[Token]) -> list[str]:
        """Things with nothing between them are several: "chicken rice", "nuts dairy"."""
        texts = [token.text.rstrip("-") or token.text for token in item]
        is_thing = self._reader.is_allergen if self._avoids else self._reader.is_name
        return texts if all(map(is_thing, texts)) else [" ".join(texts)]

    def _shared(self, one: str, other: str) -> tuple[str, str]:
        """ "Red or white wine" has red wine."""
        if self._is_head_first:
            whole = f"{one.split()[0]} {other}"
            return one, whole if " " in one and self._reader.is_name(whole) else other
        whole = f"{one} {other.split()[-1]}"
        return whole if " " in other and self._reader.is_name(whole) else one, other

    def _add(self, text: str, before: Role) -> None:
        avoided, wanted = self._sentence.avoided, self._sentence.wanted
        if self._avoids:
            if self._has_avoided and before in (Role.AND, Role.OR):
                # A thing stays itself, since that excludes the most: "chicken or beef stock".
                pairs = zip((avoided[-1], text), self._shared(avoided[-1], text), strict=True)
                avoided[-1], text = (
                    old if self._reader.is_name(old) else new for old, new in pairs
                )
            avoided.append(text)
            self._has_avoided = True
        elif before is Role.OR and wanted:
            wanted[-1][-1], text = self._shared(wanted[-1][-1], text)
            wanted[-1].append(text)
        else:
            wanted.append([text])
            self._joined_by.append(before)

    def _end_item(self, following: Role) -> None:
        words = [place for place, token in enumerate(self._item) if token.role is not Role.FILLER]
        for number, text in enumerate(
            self._texts(self._item[words[0] : words[-1] + 1]) if words else ()
        ):
            self._add(text, Role.PAUSE if number else self._before)
        self._item, self._before = [], following

    def _free_of(self) -> None:
        """The last word is avoided, and so is a list that it ends: "egg, nut and soy free"."""
        denied, wanted = [self._item.pop().text], self._sentence.wanted
        before = Role.STOP if self._item else self._before
        self._end_item(Role.PAUSE)
        is_list = before in (Role.AND, Role.OR) and not self._avoids
        while is_list and wanted and all(map(self._reader.is_allergen, wanted[-1])):
            denied[:0] = wanted.pop()
            is_list = self._joined_by.pop() in (Role.AND, Role.PAUSE)
        self._sentence.avoided += denied
        self._has_avoided = self._avoids

    def _describes_a_thing(self, rest: list[Token]) -> bool:
        """After "free": to avoid "sugar-free syrup" is not to avoid sugar."""
        roles = [token.role for token in rest[:2]]
        return self._avoids and roles[:1] == [Role.WORD] and roles[1:] != [Role.FREE]

    def of(self, tokens: list[Token]) -> ParsedRequest:
        for place, token in enumerate(tokens):
            role, has_word = token.role, bool(self._item) and self._item[-1].role is Role.WORD
            if role in (Role.FREE, Role.DIET) and self._describes_a_thing(tokens[place + 1 :]):
                role = Role.WORD
            if role in (Role.WORD, Role.FILLER):
                self._item.append(token._replace(role=role))
            elif role is Role.FREE and has_word:
                self._free_of()
            else:
                self._end_item(role)
                self._turn(token)
        self._end_item(Role.STOP)
        return self._sentence

    def _turn(self, token: Token) -> None:
        """A list goes on being avoided after a comma, since a wrong guess then only hides sets."""
        self._sentence.has_conjunction |= token.role in (Role.AND, Role.OR, Role.WITH)
        if token.role is Role.DIET:
            self._sentence.diets.append(token.text)
        elif token.role is Role.WITHOUT:
            self._avoids, self._has_avoided = True, False
        elif token.role is Role.STOP or (token.role is Role.WITH and self._has_avoided):
            self._avoids, self._has_avoided = self._is_exclusion, False
