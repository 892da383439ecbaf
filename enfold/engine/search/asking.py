"""The elements, exclusions and diets that a request of tokens or texts comes to."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from enfold.engine.custom_lexicon import CustomLexicon
from enfold.engine.matching.criteria import text_reader
from enfold.engine.matching.text.concepts import DIETS
from enfold.engine.matching.wishes import Exclusions, Wishes, wishes_of
from enfold.schema.base import shown
from enfold.schema.collections import LANGUAGES, Settings
from enfold.schema.errors import InvalidInput
from enfold.schema.search import SearchRequest

_LONGEST = 1000  # characters; a longer text is no phrase that a person typed
_SEPARATOR = re.compile("[,;]")


class Asking(NamedTuple):
    elements: Sequence[Any] | None  # None if they stand as given
    staples: Sequence[Any]
    exclude: Sequence[Any] = ()
    diet: Sequence[str] = ()
    also_excluded: Sequence[Any] = ()  # what the diets do without, and texts before their repair
    doubtful_remarks: Sequence[tuple[str, str]] = ()  # each after its element

    @property
    def unsaid(self) -> set[str | None]:
        """Exclusions that `read_as` does not show, and no warning names."""
        return set(map(text_of, self.also_excluded)).difference(map(text_of, self.exclude))

    def shown(self, given: Sequence[Any]) -> dict[str, Any]:
        """As the reply's `read_as`."""
        elements = given if self.elements is None else self.elements
        return {"elements": elements, "exclude": self.exclude, "diet": self.diet}


def text_of(given: Any) -> str | None:
    """Of an element that is a text, with or without a threshold of its own."""
    text = given.get("value") if type(given) is dict else given
    return text if isinstance(text, str) and text.strip() and len(text) <= _LONGEST else None


def _like(given: Any, texts: Sequence[str]) -> list[Any]:
    return [given | {"value": text} if type(given) is dict else text for text in texts]


def _wishes(rules: Settings, lexicon: CustomLexicon) -> Wishes:
    builtins, is_text = tuple(sorted(set(rules.lexicons or ()))), rules.kind == "text"
    is_borrowed = not (builtins or lexicon)
    flags = is_text and bool(rules.typos), bool(rules.ignore_amounts)
    reader = text_reader(
        ("food",) if is_borrowed else builtins, lexicon, rules.language or "en", *flags
    )
    return wishes_of(reader, is_borrowed)


def with_food(rules: Settings) -> Settings:
    """The rules by which diets exclude."""
    if "food" in (lexicons := rules.lexicons or []):
        return rules
    return rules.model_copy(update={"lexicons": [*lexicons, "food"]})


def _refuse_other_languages(request: SearchRequest, rules: Settings, has_own: bool) -> None:
    """No built-in name is in the language, so a lexicon's exclusion would drop almost nothing."""
    if (rules.language or "en") in LANGUAGES:
        return
    known = f"Enfold has no words for the language {rules.language!r}"
    if request.ask is not None:
        raise InvalidInput(f"ask: {known}; give elements and exclude")
    if not has_own and (request.diet or (len(request.exclude) and rules.lexicons)):
        field = "diet" if request.diet else "exclude"
        raise InvalidInput(
            f"{field}: {known}, so the built-in lexicons would miss most of what it should drop; "
            "give the collection a lexicon of its own, or exclude by words alone with lexicons []"
        )


def may_be_split(elements: Sequence[Any], rules: Settings) -> bool:
    # The first search spares most queries a look at each element.
    if not (rules.ignore_amounts and _SEPARATOR.search("".join(map(str, elements)))):
        return False
    return any(map(_SEPARATOR.search, filter(None, map(text_of, elements))))


def _listed(
    given: Sequence[Any], rules: Settings, lexicon: CustomLexicon, doubts: list[tuple[str, str]]
) -> list[Any] | None:
    if not may_be_split(given, rules):
        return None
    elements = []
    for element in given:
        if text := text_of(element):
            things, remark = _wishes(rules, lexicon).listing(text)
            elements += _like(element, things)
            doubts += [(text, remark)] if remark else []
        else:
            elements.append(element)
    return elements


def is_one_element(text: str, rules: Settings, lexicon: CustomLexicon) -> bool:
    """False for a list, which a search would split."""
    return _listed([text], rules, lexicon, []) in (None, [text])


def _asked(text: str, rules: Settings, lexicon: CustomLexicon) -> tuple[list[Any], Exclusions]:
    wishes = _wishes(rules, lexicon)
    sentence = wishes.sentence(text)
    if not (sentence.wanted or sentence.avoided or sentence.diets):
        raise InvalidInput(f"ask: {shown(text)} names nothing to find or to leave out")
    wanted = [{"any_of": one} if len(one) > 1 else one[0] for one in sentence.wanted]
    return wanted, wishes.repaired(sentence)


def read_request(request: SearchRequest, rules: Settings, lexicon: CustomLexicon) -> Asking | None:
    """None if its elements have no names, or are tokens with nothing to read."""
    is_text, has_words = rules.kind == "text", request.ask is not None or request.diet
    if not is_text and rules.kind != "token":
        if has_words:
            field = "diet" if request.diet else "ask"
            raise InvalidInput(f"{field}: does not apply to {rules.holds}; leave it out")
        return None
    if not (is_text or has_words or len(request.exclude)):
        return None
    doubts: list[tuple[str, str]] = []
    elements = _listed(request.elements, rules, lexicon, doubts)
    staples = _listed(request.assume, rules, lexicon, doubts) or request.assume
    if not (has_words or len(request.exclude)):
        return Asking(elements, staples, doubtful_remarks=doubts)
    _refuse_other_languages(request, rules, bool(lexicon))
    read: list[tuple[Any, Exclusions]] = []
    if request.ask is not None:
        elements, avoided = _asked(request.ask, rules, lexicon)
        read.append((None, avoided))
    exclude, diets, others = list[Any](), list[str](request.diet or ()), list[Any]()
    wishes = _wishes(rules, lexicon) if is_text or rules.lexicons else None
    for given in request.exclude:
        if wishes and (text := text_of(given)):
            read.append((given, found := wishes.exclusions(text)))
            # A stored token may be spelt like a sentence.
            others += [] if is_text or found.names == (text,) else [given]
        else:
            exclude.append(given)
    for given, found in read:
        exclude += _like(given, found.names)
        others += _like(given, found.unrepaired)
        diets += found.diets
    diet = list(dict.fromkeys(diets))
    others += [DIETS[name] for name in diet]
    return Asking(elements, staples, exclude, diet, others, doubts)
