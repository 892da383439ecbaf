"""The rules for tokens and texts, from the reference, for the brute force.

It imports nothing from the product and favours plainness over speed. It reads the built-in
lexicons and English word lists from their files, and of the rarer rules knows only those that the
worlds reach.
"""

import functools
import json
import math
import re
import tomllib
import unicodedata
from itertools import pairwise, product
from pathlib import Path
from typing import NamedTuple

from spellchecker import SpellChecker

SAME_THING, RELATED = 1 / 16, 1 / 4
IRREGULAR = {"leaves": "leaf", "loaves": "loaf", "halves": "half", "knives": "knife"}
DIGITS = {"two": "2", "eight": "8", "sixteen": "16"}
UNITS = {"gb", "mb", "cup"}
DATA = Path(__file__).parents[1] / "enfold" / "engine" / "matching"
FOOD = tomllib.loads((DATA / "languages/en/words.toml").read_text("utf-8"))["food"]
DIETS = {
    "vegan": "animal product",
    "vegetarian": "slaughter product",
    "pescatarian": "land animal product",
}
UNSPECIFIC = {"nut", "tree nut", "seafood", "shellfish", "meat"}
MIXTURES = {"sauce", "stock"}
english = functools.cache(SpellChecker)


class Word(NamedTuple):
    form: str
    denied: bool
    is_remark: bool

    @property
    def stem(self):
        return singular(self.form)


@functools.cache
def singular(word):
    if word in IRREGULAR:
        return IRREGULAR[word]
    return re.sub(r"(?<=..)ies$", "y", re.sub(r"(?<=o)es$|(?<=..[^se])s$|(?<=[^io]e)s$", "", word))


def _forms(text):
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return [DIGITS.get(form, form) for form in re.findall(r"\d+|[^\W\d_]+[+#]*", plain)]


@functools.cache
def words(text):
    found = []
    for number, clause in enumerate(map(_forms, text.split(","))):
        for place, form in enumerate(clause):
            before, after = clause[:place], clause[place + 1 : place + 2]
            denied = "not" in before or before[-1:] == ["no"] or after == ["free"]
            found.append(Word(form, denied, number > 0))
    return found


@functools.cache
def edits(one, other):
    if not (one and other):
        return len(one + other)
    options = [edits(one[1:], other) + 1, edits(one, other[1:]) + 1]
    options.append(edits(one[1:], other[1:]) + (one[0] != other[0]))
    if len(one) > 1 and one[:2] == other[1::-1]:
        options.append(edits(one[2:], other[2:]) + 1)
    return min(options)


def is_misspelling(typo, word):
    shorter, longer = sorted((len(typo), len(word)))
    allowed = 2 if shorter >= 6 and longer >= 7 else 1
    return shorter > 3 and typo[0] == word[0] and edits(typo, word) <= allowed


def name_of(text):
    return "".join(word.stem for word in words(text.lower()))


def builtin(name):
    """Each line of its outlines as a concept."""
    for file in sorted((DATA / "lexicons" / name).glob("*.txt")):
        above = {}
        for indent, line in re.findall(r"(?m)^( *)([^#\s].*)$", file.read_text("utf-8")):
            names, *clauses = line.split("; ")
            first, *synonyms = re.split(" = |, ", names)
            links = {word: rest.split(", ") for word, rest in (at.split(" ", 1) for at in clauses)}
            above[len(indent)] = first
            yield {
                "name": first,
                "synonyms": synonyms,
                "broader": links.get("is", []) + ([above[len(indent) - 2]] if indent else []),
                "made_from": links.get("from", []),
                "counts_as": links.get("as", []),
            }


class Lexicon:
    def __init__(self, concepts, key, builtins=()):
        self.entry, self.concepts, self.words = {}, {}, set()
        self.has_food = "food" in builtins
        self.plain = set(map(singular, FOOD["plain"].split() if self.has_food else ()))
        for concept in [*concepts, *(one for name in builtins for one in builtin(name))]:
            self.concepts[concept["name"]] = concept
            for name in [concept["name"], *concept.get("synonyms", ())]:
                self.entry.setdefault(key(name), concept["name"])
                self.words.update(word.stem for word in words(name))

    def _above(self, names, *relations):
        found = set(names)
        while more := {
            other
            for name, relation in product(found, relations)
            for other in self.concepts[name].get(relation, ())
        }.difference(found):
            found |= more
        return found

    def reaches(self, had, wanted, excluding):
        if wanted is None:
            return False
        held = self._above([had], "broader", "made_from") if excluding else [had]
        may_be_it = excluding and self.has_food and had in UNSPECIFIC
        return wanted in self._above(held, "broader", "counts_as") or (
            may_be_it and self.reaches(wanted, had, False)
        )


@functools.cache
class Text:
    """A text under some rules. A run is a range of places."""

    def __init__(self, text, typos, ignore_amounts, lexicon):
        self.words = words(text)
        self.stems = [word.stem for word in self.words]
        places = range(len(self.words))
        self.needed = list(places)
        if ignore_amounts:
            self.needed = [place for place in places if not self.words[place].is_remark]
            if len(self.needed) > 1 and self.stems[0].isdigit():
                self.needed = self.needed[2 if self.stems[1] in UNITS else 1 :]
            named = name_of(text) in lexicon.entry
            self.needed = [
                at for at in self.needed if named or self.stems[at] not in lexicon.plain
            ] or self.needed
        self.details = {self.stems[at] for at in places if self.stems[at] in lexicon.plain}
        naming = [place for place in self.needed if not self.words[place].is_remark]
        self.head = naming[-1] if naming else None
        self.typos = {
            place
            for place, word in enumerate(self.words)
            if typos and word.form.isalpha() and len(word.form) > 3
            if not english().known([word.form, word.form.removesuffix("s")])
            if word.stem.lower() not in lexicon.words
        }
        self.runs = [
            range(start, end + 1)
            for start, end in product(places, places)
            if start <= end and self.words[start].is_remark == self.words[end].is_remark
        ]
        repaired = [stem.lower() for stem in self.stems]
        for place, known in product(self.typos, sorted(lexicon.words)):
            if edits(self.stems[place].lower(), known) == 1:
                repaired[place] = known
        self.is_repaired = repaired != [stem.lower() for stem in self.stems]
        named = {run: "".join(repaired[run.start : run.stop]) for run in self.runs}
        self.named = {
            run: lexicon.entry[name] for run, name in named.items() if name in lexicon.entry
        }
        self.longest = {
            run: concept
            for run, concept in self.named.items()
            if not any(set(run) < set(other) for other in self.named)
        }
        self.details.update(self.stems[at] for run in self.longest for at in run)
        self.thing = next((c for run, c in self.longest.items() if self.head in run), None)

    def joined(self, run):
        return "".join(self.stems[run.start : run.stop])

    def is_denied(self, run):
        has_marker = {"no", "not", "free"} & {self.stems[place] for place in run}
        return not has_marker and any(self.words[place].denied for place in run)

    def numbers(self, places):
        following = [*self.stems[1:], None]
        return {
            (self.stems[place], following[place] if following[place] in UNITS else None)
            for place in places
            if self.stems[place].isdigit()
        }


class Pair:
    """Whether what is had satisfies what is wanted."""

    def __init__(self, wanted, had, rules, lexicon):
        reading = rules["typos"], rules["ignore_amounts"], lexicon
        self.wanted, self.had = Text(wanted, *reading), Text(had, *reading)
        self.rules, self.excluding = rules, rules["purpose"] == "exclusion"
        self.lexicon = lexicon
        self.reaches = functools.partial(lexicon.reaches, excluding=self.excluding)

    def _meeting(self, way):
        """The wanted and had runs that meet in this way."""
        wanted, had = self.wanted, self.had
        for mine, theirs in product(wanted.runs, had.runs):
            one, other = wanted.words[mine.start], had.words[theirs.start]
            single = len(mine) == 1 == len(theirs)
            if way == "words":
                exact = self.rules["match_words"] == "off"
                meet = single and (one.form == other.form if exact else one.stem == other.stem)
            elif way == "spelling" and single:
                meet = (mine.start in wanted.typos) != (theirs.start in had.typos) and (
                    is_misspelling(one.form, other.form)
                    or (is_misspelling(one.stem, other.stem) and edits(one.stem, other.stem) == 1)
                )
            elif way == "spelling":
                is_compound = self.rules["typos"] and 1 in (len(mine), len(theirs))
                meet = is_compound and wanted.joined(mine) == had.joined(theirs)
            elif way == "synonym":
                meet = mine in wanted.named and wanted.named[mine] == had.named.get(theirs)
            else:
                meet = mine in wanted.longest and theirs in had.longest
                meet = meet and self.reaches(had.longest[theirs], wanted.longest[mine])
            if meet:
                yield mine, theirs

    def _end_alike(self, meetings, wanted, had):
        if not wanted:
            return not had or self.rules["match_words"] == "suffix"
        return bool(had) and any(
            self._end_alike(
                meetings,
                [at for at in wanted if at < mine.start],
                [at for at in had if at < theirs.start],
            )
            for mine, theirs in meetings
            if wanted[-1] in mine and had[-1] in theirs
        )

    def _suffice(self, meetings):
        wanted, had, rule = self.wanted, self.had, self.rules["match_words"]
        if not wanted.needed or set(wanted.needed).difference(*(mine for mine, _ in meetings)):
            return False
        if rule == "head":
            return any(wanted.head in mine and had.head in theirs for mine, theirs in meetings)
        return rule == "any" or self._end_alike(meetings, wanted.needed, had.needed)

    def _lacks_a_number(self):
        had = self.had.numbers(range(len(self.had.words)))
        return self.rules["strict_terms"] and not self.wanted.numbers(self.wanted.needed) <= had

    def _is_met(self, concept):
        return any(self.reaches(had, concept) for had in self.had.longest.values())

    def _is_hidden(self, met=frozenset()):
        """The wanted thing is only part of a longer name."""
        thing, had = self.wanted.thing, self.had
        return not self._is_met(thing) and any(
            concept == thing and set(inner) < set(outer) and not set(outer) <= met
            for (inner, concept), outer in product(had.named.items(), had.longest)
        )

    def _contradict(self, one, other):
        denied = {word.stem for word in one.words if word.denied}
        return any(word.stem in denied and not word.denied for word in other.words)

    def _contrast(self):
        """Fresh is wanted, and what is had is dried."""
        wanted, had = set(self.wanted.stems), set(self.had.stems)
        contrasts = FOOD["contrasts"] if self.lexicon.has_food and not self.excluding else {}
        return any(
            word in wanted - had and had & set(opposites.split()) - wanted
            for word, opposites in contrasts.items()
        )

    def _differ_in_a_sign(self):
        wanted, had = set(self.wanted.stems), set(self.had.stems)
        bare = ({stem.rstrip("+#") for stem in only} for only in (wanted - had, had - wanted))
        return bool(set.intersection(*bare))

    def by_words(self):
        """The most that the distance may be, or None if the words do not match."""
        wanted, had, meetings = self.wanted, self.had, []
        for way in ("words", "spelling", "synonym", "narrower"):
            by_lexicon = way in ("synonym", "narrower")
            is_too_far = way == "narrower" or (by_lexicon and len(wanted.needed) > 1)
            if wanted.is_repaired and is_too_far and not self.excluding:
                return None
            meetings += self._meeting(way)
            met = {place for _, theirs in meetings for place in theirs}
            agreeing = [
                (mine, theirs)
                for mine, theirs in meetings
                if not self.rules["strict_terms"] or wanted.is_denied(mine) == had.is_denied(theirs)
            ]
            contradict = self.rules["strict_terms"] and self._contradict(wanted, had)
            if not self._suffice(agreeing) or self._is_hidden(met) or self._contrast():
                continue
            if (contradict and not self.excluding) or (self._lacks_a_number() and not by_lexicon):
                continue
            if way == "words":
                return RELATED if met >= set(had.needed) else math.inf
            return SAME_THING if met >= set(had.needed) and way != "narrower" else RELATED
        return None

    def _negations_differ(self):
        wanted, had = self.wanted, self.had
        if self._contradict(wanted, had) or self._contradict(had, wanted):
            return True
        absent = [concept for run, concept in had.named.items() if had.is_denied(run)]
        is_plain = had.thing and wanted.thing and not any(word.denied for word in wanted.words)
        if is_plain and any(self.lexicon.reaches(wanted.thing, one, False) for one in absent):
            return True
        if any(wanted.words[place].denied for place in wanted.needed):
            return not any(word.denied for word in had.words)
        return had.stems[:1] in (["no"], ["not"])

    def _are_other_concepts(self):
        wanted, had = self.wanted, self.had
        if not had.longest or all(map(self._is_met, wanted.longest.values())):
            return False
        if wanted.thing and not self._is_met(wanted.thing) and (had.thing or self._is_hidden()):
            return True
        return any(
            not any(self.reaches(theirs, mine) for mine in wanted.longest.values())
            for theirs in had.longest.values()
        )

    def allows_similarity(self):
        if self.rules["purpose"] == "closest":
            return True
        if self.rules["purpose"] == "staples" or self._are_other_concepts():
            return False
        if self._contrast() or self._differ_in_a_sign():
            return False
        for one, other in pairwise([self.wanted, self.had, self.wanted]):
            if self.rules["match_words"] == "head" and one.words and other.words:
                head = one.stems[one.head]
                if head in other.stems and head != other.stems[other.head]:
                    return False
        return not (
            (self.rules["strict_terms"] and self._negations_differ()) or self._lacks_a_number()
        )


@functools.cache
def _lexicon_of_texts(written, builtins):
    return Lexicon(json.loads(written), name_of, builtins)


def lexicon_of_texts(concepts, rules):
    return _lexicon_of_texts(json.dumps(concepts), tuple(rules["lexicons"]))


def _text(text, rules, lexicon):
    return Text(text, rules["typos"], rules["ignore_amounts"], lexicon)


def _listed_as(text, groups, rules, lexicon):
    """The members of the groups of which the text is a form."""
    members = {member for group in groups for member in group}
    if lexicon is None or not (read := _text(text, rules, lexicon)).needed:
        return members & {text}
    return {
        member
        for member in members
        for listed in [_text(member, rules, lexicon)]
        if [listed.stems[at] for at in listed.needed] == [read.stems[at] for at in read.needed]
        if listed.details <= set(read.stems)
    }


def _is_forbidden(wanted, had, rules, key, lexicon):
    excluding = rules["purpose"] == "exclusion"
    pairs = [
        tuple(map(key, pair)) for pair in rules["never_exclude" if excluding else "never_match"]
    ]
    pairs += [] if excluding else [pair[::-1] for pair in pairs]
    mine, theirs = (_listed_as(text, pairs, rules, lexicon) for text in (wanted, had))
    return (wanted != had and (wanted, had) in pairs) or any(
        one in mine and other in theirs and not (one in theirs and other in mine)
        for one, other in pairs
        if one != other
    )


def _partners(keys, groups):
    return {other for group in groups for key in keys & group for other in group - {key}}


def exclusions_in(text, rules, concepts):
    """The texts that one exclusion stands for, and its diets."""
    if text in DIETS:
        return [], [text]
    lexicon = lexicon_of_texts(concepts, rules)
    parts = [re.sub("^no ", "", part) for part in re.split(", | and ", text)]
    if name_of(text) in lexicon.entry or not any(_text(at, rules, lexicon).named for at in parts):
        return [text], []
    is_typo = len(parts) == 1 == len(words(text)) and _text(text, rules, lexicon).is_repaired
    return [*parts, _text(text, rules, lexicon).thing] if is_typo else parts, []


def is_unchecked(text, rules, concepts):
    read = _text(text, rules, lexicon_of_texts(concepts, rules))
    named = {at for run in read.longest for at in run}
    return read.thing in (None, *MIXTURES) or not named >= read.typos & set(read.needed)


def for_purpose(rules, within, purpose):
    """The rules as they apply to a search's elements, staples or exclusions."""
    word_rule = rules["match_words"]
    mirrored = within and purpose != "exclusion"
    if purpose == "exclusion":
        word_rule = "any"
    elif purpose == "staples" and word_rule in ("auto", "any"):
        word_rule = "head"
    if word_rule == "auto":
        word_rule = "any"
    return rules | {"match_words": word_rule, "purpose": purpose, "mirrored": mirrored}


def distance(query, stored, rules, concepts, key, likeness):
    """Of two different keys; inf if they do not match. `likeness` is None for tokens."""
    wanted, had = (stored, query) if rules["mirrored"] else (query, stored)
    lexicon = lexicon_of_texts(concepts, rules) if likeness else None
    aliases = [set(map(key, group)) for group in rules["aliases"]]
    if _is_forbidden(wanted, had, rules, key, lexicon):
        return math.inf
    if had in _partners({wanted}, aliases):
        return 0.0
    if rules["ignore_case"] and wanted.replace("i\u0307", "i") == had.replace("i\u0307", "i"):
        return 0.0
    if likeness is None:
        lexicon = Lexicon(concepts, key)
        had, wanted = lexicon.entry.get(had), lexicon.entry.get(wanted)
        excluding = rules["purpose"] == "exclusion"
        return 0.0 if had and wanted and lexicon.reaches(had, wanted, excluding) else math.inf
    cosine, is_similar = likeness
    for alias in _partners(_listed_as(wanted, aliases, rules, lexicon), aliases):
        by_words = Pair(alias, had, rules, lexicon).by_words() is not None
        if alias == had or (by_words and not _is_forbidden(alias, had, rules, key, lexicon)):
            return min(1 - cosine, RELATED)
    pair = Pair(wanted, had, rules, lexicon)
    if (most := pair.by_words()) is not None:
        return min(1 - cosine, most)
    is_indistinct = cosine > 1 - 1e-6 and name_of(wanted) != name_of(had)
    return 1 - cosine if is_similar and not is_indistinct and pair.allows_similarity() else math.inf
