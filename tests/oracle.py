"""Brute force, written from the reference and sharing no code and no default with the product."""

import math
import unicodedata
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

import oracle_texts

_NO_RULES = dict.fromkeys(["min_similarity", "max_distance", "match_words", "ignore_case"])
_NO_RULES["mirror_within"] = True
_OF_TERMS = _NO_RULES | {"multiset": False, "aliases": [], "never_match": []}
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


def best_pairing(costs, one_to_one):
    """(pairs, total) for a matrix whose rows are the contained side; inf marks no match."""
    if not costs.size:
        return 0, 0.0
    if one_to_one:
        finite = np.isfinite(costs)
        large = 1 + costs[finite].sum()
        chosen = costs[linear_sum_assignment(np.where(finite, costs, large))]
    else:
        chosen = costs.min(axis=1)
    chosen = chosen[np.isfinite(chosen)]
    return len(chosen), math.fsum(chosen)


def cosine(left, right):
    left, right = np.asarray(left, float), np.asarray(right, float)
    return float(np.clip(left @ right / math.sqrt((left @ left) * (right @ right)), -1, 1))


def _sort_of(value):
    return (
        "bool"
        if isinstance(value, bool)
        else "number"
        if isinstance(value, int | float)
        else type(value)
    )


def _meets(value, condition):
    if value is None or isinstance(value, dict | list):
        return False
    tests = {
        "gt": lambda bound: value > bound,
        "gte": lambda bound: value >= bound,
        "lt": lambda bound: value < bound,
        "lte": lambda bound: value <= bound,
        "in": lambda other: value == other,
    }
    return all(
        any(
            _sort_of(one) == _sort_of(value) and tests[operator](one)
            for one in (operand if operator == "in" else [operand])
        )
        for operator, operand in condition.items()
    )


def passes(metadata, conditions):
    for name, condition in conditions.items():
        value = metadata.get(name)
        condition = condition if isinstance(condition, dict) else {"in": [condition]}
        if not any(
            _meets(item, condition) for item in (value if isinstance(value, list) else [value])
        ):
            return False
    return True


@dataclass
class Oracle:
    settings: dict  # as given to the collection
    embed: object = None  # text -> (vector, readable)
    sets: dict = field(default_factory=dict)  # id -> (elements, metadata), in order of insertion
    concepts: tuple = ()  # of the collection's own lexicon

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

    def _asked(self, elements, rules, collapse):
        """(key, threshold) of each element. A greater threshold is a stricter one."""
        asked = []
        for element in elements:
            own = rules | (element if isinstance(element, dict) else {"value": element})
            distance = own["max_distance"]
            asked.append(
                (
                    self.key(own["value"]),
                    own["min_similarity"] or 0 if distance is None else -distance,
                )
            )
        if collapse:
            asked = [(key, max(t for k, t in asked if k == key)) for key in dict(asked)]
        return asked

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

    def search(self, elements, **options):
        """id -> (missing, matched, distance), in order of insertion."""
        rules, within = self.rules(options), options.get("relation") == "within"
        query = self._asked(elements, rules, not rules["multiset"])
        staples = self._asked(options.get("assume", []), rules, False)
        banned = self._asked(options.get("exclude", []), rules, not rules["multiset"])
        by_words, strictly = self.rules(options, "exclusion"), self.rules(options, "staples")
        unlimited = "min_overlap" in options
        if options.get("closest"):
            query = [(key, -math.inf) for key, _ in query]
            unlimited |= rules["kind"] == "token"
        max_missing = options.get("max_missing", math.inf if unlimited else 0)
        min_overlap = options.get("min_overlap", int(max_missing > 0))

        def held_by(element, asked, rules):
            return any(self.distance(one, element, rules) < math.inf for one in asked)

        found = {}
        for id, (stored, metadata) in self.sets.items():
            if not passes(metadata, options.get("filter", {})):
                continue
            if any(held_by(element, banned, by_words) for element in stored):
                continue
            stored = [element for element in stored if not held_by(element, staples, strictly)]
            costs = np.array(
                [[self.distance(one, element, rules) for element in stored] for one in query]
            )
            costs = costs.reshape(len(query), len(stored))
            costs = costs.T if within else costs
            pairs, total = best_pairing(costs, rules["one_to_one"])
            if len(costs) - pairs <= max_missing and pairs >= min_overlap:
                found[id] = (len(costs) - pairs, pairs, total)
        return found
