"""Where a document has a point's own words, and whether it affirms them."""

from collections.abc import Iterator, Sequence, Set
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import regex
from rapidfuzz import process
from rapidfuzz.distance import OSA

from enfold.engine import budget
from enfold.engine.custom_lexicon import CustomLexicon
from enfold.engine.matching.criteria import Criteria, criteria_of
from enfold.engine.matching.lexicons.outlines import builtin
from enfold.engine.matching.rulebook import judge
from enfold.engine.matching.text.negation import reverses_a_clause
from enfold.engine.matching.text.spelling import is_in_dictionary
from enfold.engine.matching.text.words import Word, name_key, stems_of, words_of
from enfold.engine.verdicts.prose import Sentence, stems_in
from enfold.schema.base import fold_case
from enfold.schema.collections import Settings

NAME_WORDS = 4  # at most
MISSPELT_FROM = 6  # letters. Shorter names lie too close to other words: Scala, scale.
REACH = 8  # words after a denial that it may still cover
LISTED_WORDS = 3  # at most, in an item of a list that a denial runs on into

_RULES = ("aliases", "never_match", "typos", "lexicons")
_ARTICLE = regex.compile(r"^(?:an?|the)\s+")
_OTHER_SCRIPT = regex.compile(r"[^\P{L}\p{Latin}]|^\W+$")  # The dictionary knows none of its words.
_ABSTRACT = regex.compile(r"...(?:ing|ship|ment|[st]ion|ity|ness|work|[ae]nce|ics|ogy)s?$")
_DENIES_NOTHING = regex.compile(
    r"""(?ix)\b(?: not\s+(?:limited|restricted|only|just|necessarily|exclusively)
    | not\s+(?:an?\s+)?(?:comprehensive|exhaustive)
    | (?:no|not)\s+(?:less|more|fewer)\s+than | (?:whether\s+or|if)\s+not | no\s+matter
    | (?:with\s+or\s+without|without\s+limitation)
    | (?:but|(?:al)?though|while)\s+(?:is\s+)?not\s+(?:required|necessary|essential|mandatory|a)
    | not\s+(?:required|necessary|essential|mandatory)(?=,?\s+but) )\b"""
)
_DENYING = frozenset(
    {"no", "none", "neither", "nor", "lack", "lacks", "lacking", "unable", "unfamiliar"}
)
_REFUSING = regex.compile(
    r"(?i)\b(?:exclu[ds]|except|prohibit|forbid|ban(?:s|ned)?\b|impossible|ineligible"
    r"|refus(?:e[sd]?|ing)\b|reject(?:s|ed)?\b|revoked|discontinued|stopped|yet\s+to\b"
    r"|un(?:available|supported|paid|suitable))"
)
_MEANS_NO = regex.compile(
    r"(?i)\b(?:rather\s+than|instead\s+of|zero(?=(?:\s+\S+)?\s+(?:experience|knowledge)))\b"
)
_EXCEPTING = frozenset({"except", "excluding"})
# These two read the words after a mention, in lower case, with a comma for each pause.
_LIST_GOES_ON = r"(?:,\ (?:[^\s,]+\ ){1,2})*(?:,\ )?(?:and|or)\ (?:[^\s,]+\ ){1,2}(?=are|were)"
_RULING_OUT = regex.compile(  # "German (none)", "Python - no experience", "Pets are forbidden"
    rf"""(?x) (?:,\ )?(?:no|none|not|never|nil)
      (?:\ (?:prior|experience|knowledge|skills|used|yet|at|all|so|far|available|allowed|included))*
      (?:$|\ ,)
    | (?:{_LIST_GOES_ON})?(?:is|are|was|were|has|have|had|will)(?:\ (?:be|been|strictly))*
      \ (?:forbidden|prohibited|banned|excluded|unavailable|unsupported|discontinued|revoked
          |refused|rejected|ruled\ out)\b"""
)
_RULING_OUT_NEXT = regex.compile(  # It reads the words before one: "I refuse to work nights".
    r"""(?ix)\b(?: (?:refuse[sd]?|ceased|yet)\ to\ \w+ | stopped\ \w+ing | (?:refuse|reject)s?
    | discontinued | prohibits? | forbids? )(?:\ (?:an?|the|any|all))?$"""
)
_NEGATED_VERB = regex.compile(  # "Python and Java are not used", "Python I have never used"
    rf"""(?x)(?:{_LIST_GOES_ON}|(?:i|we)\ (?=\w+\ never\ \w+$))?
    (?:is|are|was|were|has|have|had|will)(?:n't|\ not|\ never|\ no\ longer)\b|cannot\b"""
)
_ENDS_A_DENIAL = frozenset({"but", "however", "although", "though", "instead", "only", "just"})
_SUBJECTS = frozenset({"i", "we", "you", "he", "she", "they", "it"})
_VERBS = frozenset({"is", "are", "was", "were", "will", "would", "do", "does"})
_BEFORE_A_COMMON_WORD = _SUBJECTS | {"to", "who", "that", "can", "will", "must"}
_AFTER_A_VERB = frozenset({"at", "the", "a", "an", "your", "our"})


def criteria_for(rules: Settings, lexicon: CustomLexicon) -> Criteria:
    """Words match as the texts of a collection with these rules would, and in their order."""
    given = {name: getattr(rules, name) for name in _RULES}
    of_texts = Settings.model_construct(kind="text", match_words="suffix", **given)
    return criteria_of(of_texts.completed(), lexicon, False, "search")


def _denies(word: Word) -> bool:
    return word.form.lower() in _DENYING or reverses_a_clause(word.form.lower())


def _words(text: str) -> Sequence[Word]:
    return words_of(_MEANS_NO.sub("no", _DENIES_NOTHING.sub(" ", text)))


def has_denial(text: str) -> bool:
    words = _words(text)
    is_denied = any(_denies(word) or word.polarity.is_denied for word in words)
    return is_denied or bool(_REFUSING.search(text))


def _is_denied_before(words: Sequence[Word], start: int) -> bool:
    """In prose a denial reaches further than in a name: "no experience with Java, Go or Rust"."""
    sizes = [word.clause for word in words].count
    for place in reversed(range(max(0, start - REACH), start)):
        word, is_last = words[place], words[place].clause != words[place + 1].clause
        if is_last and sizes(words[place + 1].clause) > LISTED_WORDS:
            return False
        if word.form.lower() in _EXCEPTING:  # "Nothing except Python" affirms it.
            is_turned = any(_denies(one) or one.form.lower() == "nothing" for one in words[:place])
            return not is_turned and word.in_brackets <= words[start].in_brackets
        if _denies(word) and words[place + 1].gap != "-":  # not "no-code"
            return not is_last and word.in_brackets <= words[start].in_brackets
        if word.form.lower() in _ENDS_A_DENIAL or word.form.lower() in _SUBJECTS:
            return False
    return False


def _after(words: Sequence[Word], end: int) -> str:
    return " ".join(
        f"{', ' * (before.clause != word.clause)}{word.form.lower()}"
        for before, word in pairwise(words[end - 1 : end + 2 * REACH])
    )


def _is_denied_after(words: Sequence[Word], end: int) -> bool:
    """As in "Python is not needed", and "Python skills aren't"."""
    if _NEGATED_VERB.match(_after(words, end)):
        return True
    following = [word for word in words[end : end + 3] if word.clause == words[end - 1].clause]
    for place, word in enumerate(following):
        if word.form.lower() in _SUBJECTS | _ENDS_A_DENIAL | {"and", "or"}:
            break
        follows_verb = not place or following[place - 1].form.lower() in _VERBS
        if word.form.lower().endswith("n't") or (follows_verb and word.form.lower() == "not"):
            return True
    return False


def _is_ruled_out(words: Sequence[Word], start: int, end: int, is_name: bool) -> bool:
    """Models take "X was revoked" to say that there is an X. Another denial may undo it."""
    before = " ".join(word.form for word in words[:start])
    if found := _RULING_OUT_NEXT.search(before):
        return not has_denial(before[: found.start()])
    if not _RULING_OUT.match(_after(words, end)):
        return False
    return is_name or not has_denial(" ".join(word.form for word in words[:end]))


@cache
def _technologies() -> frozenset[str]:
    return frozenset(
        name_key(name) for one in builtin("tech") for name in (one.name, *one.synonyms)
    )


def _is_common_word(words: Sequence[Word], place: int, name: str) -> bool:
    """Not the name that it spells: "you excel", "the rust", "it"."""
    form = words[place].form
    if not is_in_dictionary(form.lower()) or name.islower():
        return False
    if len(form) <= 2 and form != name:
        return True
    before = words[place - 1].form.lower() if place else ""
    after = words[place + 1].form if place + 1 < len(words) else ""
    if form.islower() and before in _BEFORE_A_COMMON_WORD:
        return True
    if form.islower() and before in ("a", "the"):  # A checklist's "Balcony" means "a balcony".
        return name.isupper() or name_key(name) in _technologies()
    return (form.islower() or (not place and form.istitle())) and after in _AFTER_A_VERB


def _is_plain(word: str) -> bool:
    return not word.isupper() and all(map(is_in_dictionary, word.lower().split("-")))


def _spelt_like(stem: str, stems: Set[str]) -> list[str]:
    if len(stem) < MISSPELT_FROM - 1:  # It may have lost a plural ending.
        return [stem] if stem in stems else []
    near = process.extract_iter(stem, stems, scorer=OSA.distance, score_cutoff=2)
    return [other for other, _, _ in near if other[0] == stem[0]]


class Mention(NamedTuple):
    sentence: Sentence
    is_denied: bool
    is_ruled_out: bool  # denied in so many words that no model need read it


class Wording:
    """The words of one point."""

    def __init__(self, point: str, criteria: Criteria) -> None:
        self._text, self._criteria = _ARTICLE.sub("", point).rstrip(".?!") or point, criteria
        self._key = fold_case(self._text)
        self._stems = stems_of(self._text)
        self.has_number = any(stem[0].isdigit() for stem in self._stems)

    @cached_property
    def is_name(self) -> bool:
        """Python, MBA, kubernetes or SQL Server; but not python, Teamwork or Night Shifts."""
        words = self._text.split()
        if len(words) > NAME_WORDS or has_denial(self._text) or _OTHER_SCRIPT.search(self._text):
            return False
        plain = [_is_plain(word) for word in words]
        if len(words) == 1:
            return not plain[0] or not (words[0].islower() or _ABSTRACT.search(words[0]))
        is_capitalised = words[0][0].isupper() and not any(word[0].islower() for word in words)
        return is_capitalised and not all(plain)

    @cached_property
    def _spellings(self) -> list[list[str]]:
        """The stems of the point, of its aliases, and of each name that a lexicon lets meet it."""
        criteria, names = self._criteria, [*self._criteria.aliases.grouped_with([self._key])]
        if concepts := criteria.reader.concepts:
            concept = concepts.graph.concept_of.get(name_key(self._text))
            for covered in () if concept is None else criteria.covered(concept):
                names += concepts.graph.names(covered)
        return [stems for stems in (self._stems, *map(stems_of, names)) if stems]

    def cues(self, stems: Set[str]) -> set[str]:
        """Those of the stems of which a mention needs one. More stems never give fewer cues."""
        found = {max(some, key=len) for some in self._spellings if set(some) <= stems}
        if self._criteria.reader.typos and 0 < len(self._stems) <= NAME_WORDS:
            joined = "".join(self._stems)
            halves = ((joined[:cut], joined[cut:]) for cut in range(1, len(joined)))
            found.update(max(some, key=len) for some in ([joined], *halves) if set(some) <= stems)
            if all(near := [_spelt_like(stem, stems) for stem in self._stems]):
                found.update(near[self._stems.index(max(self._stems, key=len))])
        return found

    def _matches(self, words: Sequence[Word], start: int, end: int) -> bool:
        had = " ".join(word.form for word in words[start:end])
        ruling = judge(self._key, fold_case(had), self._criteria)
        if ruling.matches and ruling.by == "spelling" and name_key(had) != name_key(self._key):
            is_other_word = self.is_name and had.islower() and is_in_dictionary(had)
            return len(self._key) >= MISSPELT_FROM and not is_other_word
        is_one_name = self.is_name and end - start == 1 == len(self._stems)
        return ruling.matches and not (is_one_name and _is_common_word(words, start, self._text))

    def _runs(self, words: Sequence[Word], cues: set[str]) -> Iterator[tuple[int, int]]:
        """Around each cue, the shortest run of words that matches the point."""
        longest = max(map(len, self._spellings)) + 1
        for place, word in enumerate(words):
            if cues.isdisjoint(stems_in(word.form)):
                continue
            budget.current().check_time()
            for length in range(1, longest + 1):
                starts = range(max(0, place + 1 - length), min(place, len(words) - length) + 1)
                starts = [at for at in starts if words[at].clause == words[at + length - 1].clause]  # type: ignore[assignment]
                if found := [at for at in starts if self._matches(words, at, at + length)]:
                    yield found[0], found[0] + length
                    break
                if length == 1 == len(self._stems) and self._stems[0] in stems_in(word.form):
                    break  # It was the common word, and no longer run changes that.

    def mentions(self, sentences: Sequence[Sentence], cues: set[str]) -> Iterator[Mention]:
        for sentence in sentences:
            if cues.isdisjoint(stems_in(sentence.text)):
                continue
            words, said = _words(sentence.text), sentence.yes_or_no
            lead = " ".join(sentence.lead.split()[-REACH:])
            is_refused = has_denial(lead) or bool(said and not said[1])
            for start, end in self._runs(words, cues):
                is_denied = _is_denied_before(words, start) or _is_denied_after(words, end)
                is_denied |= words[start].polarity.is_denied and not has_denial(self._text)
                is_ruled_out = _is_ruled_out(words, start, end, self.is_name)
                yield Mention(sentence, is_denied or is_refused or is_ruled_out, is_ruled_out)
