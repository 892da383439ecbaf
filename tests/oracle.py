"""Brute force, written from the reference and sharing no code and no default with the product."""

import math
import unicodedata
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

import oracle_texts
from oracle_metadata import passes

_NO_RULES = dict.fromkeys(["min_similarity", "max_distance", "match_words", "ignore_case"])
_OF_TERMS = _NO_RULES | {"multiset": False, "aliases": [], "lexicons": []}
_OF_TERMS |= {"never_match": [], "never_exclude": []}
_SCOPE = {"filter", "changed_since"}
DEFAULTS = {
    "token": _OF_TERMS | {"ignore_case": False},
    "text": _OF_TERMS
    | {"ignore_case": True, "min_similarity": 0.8, "match_words": "auto", "strict_terms": True}
    | {"typos": True, "ignore_amounts": False},
    "vector": _NO_RULES | {"multiset": True, "metric": "l2", "dtype": "float32"},
}


def with_defaults(given):
    kind = given.get("kind", "token")
    settings = {"kind": kind} | DEFAULTS[kind]
    if given.get("metric") == "cosine":
        settings["min_similarity"] = 0.8
    settings |= given
    return {"one_to_one": settings["multiset"]} | settings


def best_pairing(costs, one_to_one, favoured=True):
    """(pairs, total) for a matrix whose rows are the contained side; inf marks no match."""
    if not costs.size:
        return 0, 0.0
    if one_to_one:
        finite = np.isfinite(costs)
        ranked = costs + np.where(favoured, 0, 1 + costs[finite].sum())
        large = 1 + ranked[finite].sum()
        chosen = costs[linear_sum_assignment(np.where(finite, ranked, large))]
    else:
        chosen = costs.min(axis=1)
    chosen = chosen[np.isfinite(chosen)]
    return len(chosen), math.fsum(chosen)


def cosine(left, right):
    left, right = np.asarray(left, float), np.asarray(right, float)
    return float(np.clip(left @ right / math.sqrt((left @ left) * (right @ right)), -1, 1))


def spelt_out(elements, options):
    """The same search without `ask`, which the worlds write as "a and b without c"."""
    if "ask" not in options:
        return elements, options
    wanted, avoided = options["ask"].split(" without ")
    others = {name: value for name, value in options.items() if name != "ask"}
    return wanted.split(" and "), others | {"exclude": [avoided]}


class Wish(NamedTuple):
    """One element of a query."""

    alternatives: list  # (key, threshold). A greater threshold is a stricter one.
    required: bool
    weight: float
    place: int


@dataclass
class Oracle:
    settings: dict  # as given to the collection
    embed: object = None  # text -> (vector, readable)
    sets: dict = field(default_factory=dict)  # id -> (elements, metadata), in order of insertion
    concepts: tuple = ()  # of the collection's own lexicon
    # For each version that a reply gave, the ids that have been written since.
    written_since: dict = field(default_factory=dict)

    def __post_init__(self):
        self.settings = with_defaults(self.settings)

    def key(self, element):
        if self.settings["kind"] == "vector":
            return tuple(np.array(element, self.settings["dtype"]).astype(float).tolist())
        text = unicodedata.normalize("NFC", str(element).strip())
        return text.casefold() if self.settings["ignore_case"] else text

    def insert(self, sets):
        for new in sets:
            elements = list(new["elements"])
            if not self.settings["multiset"]:
                first = {}
                for element in elements:
                    first.setdefault(self.key(element), element)
                elements = list(first.values())
            self.sets[str(new["id"])] = (elements, new.get("metadata") or {})
            for ids in self.written_since.values():
                ids.add(str(new["id"]))

    def _alternative(self, given, rules):
        rules = rules | (given if isinstance(given, dict) else {"value": given})
        distance = rules["max_distance"]
        threshold = rules["min_similarity"] or 0 if distance is None else -distance
        return self.key(rules["value"]), threshold

    def wishes(self, elements, rules, collapse):
        wishes = {}
        for place, element in enumerate(elements):
            given = element if isinstance(element, dict) else {"value": element}
            values = given["any_of"] if "any_of" in given else [given["value"]]
            alternatives = [self._alternative(value, rules | given) for value in values]
            wish = Wish(alternatives, given.get("required", False), given.get("weight", 1), place)
            same = ("key", alternatives[0][0]) if collapse and len(values) == 1 else place
            if first := wishes.get(same):
                strictest = max(first.alternatives, alternatives)
                wish = Wish(strictest, first.required or wish.required, 1, first.place)
            wishes[same] = wish
        return list(wishes.values())

    def _asked(self, elements, rules, collapse):
        """(key, threshold) of each value."""
        return [one for wish in self.wishes(elements, rules, collapse) for one in wish.alternatives]

    def costs(self, wishes, stored, rules):
        """[wishes, stored]: the least distance of any alternative."""
        costs = [
            [
                min(self.distance(one, element, rules) for one in wish.alternatives)
                for element in stored
            ]
            for wish in wishes
        ]
        return np.array(costs).reshape(len(wishes), len(stored))

    def preferred(self, id, **options):
        rules = self.rules(options | {"relation": "contains"})
        wishes = self.wishes(options["prefer"], rules, False)
        held = np.isfinite(self.costs(wishes, self.sets[id][0], rules)).any(axis=1)
        return [wish for wish, is_held in zip(wishes, held, strict=True) if is_held]

    def score(self, id, **options):
        return sum(wish.weight for wish in self.preferred(id, **options))

    def unpaired(self, id, elements, **options):
        """The elements that match no wish or staple, and the wishes that match no element."""
        rules, stored = self.rules(options), self.sets[id][0]
        wishes = self.wishes(elements, rules, not rules["multiset"])
        staples = self.wishes(options.get("assume", []), rules, False)
        strictly = self.rules(options, "staples")
        costs = [self.costs(wishes, stored, rules), self.costs(staples, stored, strictly)]
        linked = np.isfinite(np.concatenate(costs))
        others = [element for at, element in enumerate(stored) if not linked[:, at].any()]
        return others, [wish for at, wish in enumerate(wishes) if not linked[at].any()]

    def distance(self, asked, stored, rules):
        """Between a query element and a stored one; inf if they do not match."""
        (query, threshold), stored = asked, self.key(stored)
        if query == stored:
            return 0.0
        if rules["kind"] == "vector":
            if rules["metric"] == "cosine":
                similarity = cosine(query, stored)
                return 1 - similarity if similarity >= threshold else math.inf
            apart = math.sqrt(sum((a - b) * (a - b) for a, b in zip(query, stored, strict=True)))
            return apart if apart <= -threshold else math.inf
        likeness = None
        if rules["kind"] == "text":
            (left, left_readable), (right, right_readable) = self.embed(query), self.embed(stored)
            similarity = cosine(left, right)
            likeness = similarity, left_readable and right_readable and similarity >= threshold
        return oracle_texts.distance(query, stored, rules, self.concepts, self.key, likeness)

    def rules(self, options, purpose=None):
        rules = self.settings | {
            name: options[name] for name in options.keys() & self.settings.keys()
        }
        purpose = purpose or ("closest" if options.get("closest") else "search")
        return oracle_texts.for_purpose(rules, options.get("relation") == "within", purpose)

    def unknown(self, elements, **options):
        rules = self.rules(options)
        stored = [element for held, _ in self.sets.values() for element in held]
        return {
            asked[0]
            for asked in self._asked(elements, rules, not rules["multiset"])
            if all(self.distance(asked, element, rules) == math.inf for element in stored)
        }

    def exclusions(self, options):
        """With phrases split, and with what each diet does without."""
        excluded, diets = list(options.get("exclude", [])), list(options.get("diet", []))
        if self.settings["kind"] == "text":
            rules = self.rules(options)
            read = [
                oracle_texts.exclusions_in(self.key(at), rules, self.concepts) for at in excluded
            ]
            excluded = [text for texts, _ in read for text in texts]
            diets += [diet for _, named in read for diet in named]
        return excluded + [oracle_texts.DIETS[diet] for diet in diets]

    def unchecked(self, id, **options):
        rules, stored = self.rules(options), self.sets[id][0]
        if not (self.exclusions(options) and (self.concepts or rules.get("lexicons"))):
            return None
        if rules["kind"] == "token":
            known = oracle_texts.Lexicon(self.concepts, self.key).entry
            return [element for element in stored if self.key(element) not in known]
        return [
            at for at in stored if oracle_texts.is_unchecked(self.key(at), rules, self.concepts)
        ]

    def gains(self, elements, **options):
        """Each key that could be offered -> the matches that it adds, if any."""
        rules, by_words = self.rules(options), self.rules(options, "exclusion")
        banned = self._asked(self.exclusions(options), rules, not rules["multiset"])
        seen = self.sets
        if "filter" in options:
            seen = self.search([], **{name: options[name] for name in _SCOPE & options.keys()})
        before = len(self.search(elements, **options))
        gains = {
            key: len(self.search([*elements, key], **options)) - before
            for key in {self.key(element) for id in seen for element in self.sets[id][0]}
            if all(self.distance(one, key, by_words) == math.inf for one in banned)
        }
        return {key: gain for key, gain in gains.items() if gain > 0}

    def are_alike(self, one, other, **options):
        rules = self.rules(options)
        return all(
            self.distance(self._alternative(asked, rules), stored, rules) < math.inf
            for asked, stored in ((one, other), (other, one))
        )

    def search(self, elements, **options):
        """id -> (missing, matched, distance), in order of insertion."""
        elements, options = spelt_out(elements, options)
        rules, within = self.rules(options), options.get("relation") == "within"
        query = self.wishes(elements, rules, not rules["multiset"])
        required = [wish for wish in query if wish.required]
        staples = self._asked(options.get("assume", []), rules, False)
        banned = self._asked(self.exclusions(options), rules, not rules["multiset"])
        by_words, strictly = self.rules(options, "exclusion"), self.rules(options, "staples")
        unlimited = "min_overlap" in options
        if options.get("closest"):
            query = [
                Wish([(key, -math.inf) for key, _ in wish.alternatives], False, 1, wish.place)
                for wish in query
            ]
            unlimited |= rules["kind"] == "token"
        max_missing = options.get("max_missing", math.inf if unlimited else 0)
        changed = self.written_since.get(options.get("changed_since"), self.sets)

        def held_by(element, asked, rules):
            return any(self.distance(one, element, rules) < math.inf for one in asked)

        found = {}
        for id, (stored, metadata) in self.sets.items():
            if id not in changed or not passes(metadata, options.get("filter", {})):
                continue
            if any(held_by(element, banned, by_words) for element in stored):
                continue
            musts = self.costs(required, stored, self.rules(options, "search"))
            if best_pairing(musts, rules["one_to_one"])[0] < len(required):
                continue
            stored = [element for element in stored if not held_by(element, staples, strictly)]
            costs = self.costs(query, stored, rules)
            favoured = np.array([wish.required for wish in query], bool)[:, None]
            costs, favoured = (costs.T, favoured.T) if within else (costs, favoured)
            pairs, total = best_pairing(costs, rules["one_to_one"], favoured)
            missing = len(costs) - pairs
            if missing <= max_missing and pairs >= options.get("min_overlap", int(missing > 0)):
                found[id] = (missing, pairs, total)
        return found
