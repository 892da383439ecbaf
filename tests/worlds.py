"""Small worlds of each kind, in which elements collide and distances land on the threshold."""

from dataclasses import dataclass, replace

from hypothesis import strategies as st

TOKENS = ["a", "b", "c", "d", "e", "A", " a", "C++", 7, "7", "é", "e\u0301", "f", "g", "h"]
TEXTS = [
    *[
        "tomatoes",
        "Tomatoes",
        "tomatos",
        "tomatto",
        "plum tomatoes",
        "tomato paste",
        "soy sauce",
        "soya sauce",
    ],
    *["milk", "fat free milk", "fat", "8 gb ram", "16 gb ram", "safe", "not safe", "🍕", "🍺"],
]
_DIETS = ["vegan", "vegetarian", "pescatarian"]
_AVOIDED = ["no dairy", "nuts and dairy", "vegan", "gluten", "lactose"]


@dataclass(frozen=True)
class World:
    settings: dict
    element: st.SearchStrategy
    thresholds: dict
    concepts: tuple = ()  # of its own lexicon

    def sets(self, most=6):
        return st.lists(self.element, max_size=most)

    def rules(self):
        optional = {name: st.sampled_from(values) for name, values in self.thresholds.items()}
        optional["one_to_one"] = st.booleans()
        if self.settings["kind"] != "vector":
            optional["aliases"] = st.lists(
                st.lists(self.element, min_size=2, max_size=3), max_size=2
            )
            for name in ("never_match", "never_exclude"):
                optional[name] = st.lists(
                    st.lists(self.element, min_size=2, max_size=2), max_size=2
                )
        if self.settings["kind"] == "text":
            optional["match_words"] = st.sampled_from(["auto", "any", "head", "suffix", "off"])
            for name in ("strict_terms", "typos", "ignore_amounts"):
                optional[name] = st.booleans()
        return st.fixed_dictionaries({}, optional=optional)

    @st.composite
    def searches(draw, self, stored):
        """(elements, options). Queries take after the stored sets, so that many have hits."""
        elements = draw(self.sets(3))
        if stored and draw(st.integers(0, 3)):
            source = draw(st.permutations(draw(st.sampled_from(stored))))
            elements = source[draw(st.integers(0, 3)) :] + elements[: draw(st.integers(0, 2))]
        for name, values in self.thresholds.items():
            thresholds = st.sampled_from([None, None, None, *values])
            elements = [
                element if (value := draw(thresholds)) is None else {"value": element, name: value}
                for element in elements
            ]
        if not draw(st.integers(0, 2)):
            elements = [draw(self.choices(element, required=st.booleans())) for element in elements]
        options = draw(self.rules()) | {"limit": draw(st.sampled_from([1, 2, 10]))}
        extras = {
            "max_missing": st.integers(0, 3),
            "min_overlap": st.integers(0, 3),
            "exclude": self.sets(2),
            "filter": FILTERS,
            "min_recall": st.just(0.9),
            "changed_since": st.integers(0, 9),
            "include_elements": st.just(True),
        }
        if self.settings.get("lexicons") == ["food"]:
            extras["exclude"] |= st.lists(st.sampled_from(_AVOIDED), min_size=1, max_size=2)
            extras["diet"] = st.lists(st.sampled_from(_DIETS), min_size=1, max_size=2)
            if not draw(st.integers(0, 4)):
                wanted = " and ".join(draw(st.lists(self.element, min_size=1, max_size=2)))
                elements, options["ask"] = [], f"{wanted} without {draw(self.element)}"
                del extras["exclude"]
        if draw(st.booleans()):
            options["relation"] = "within"
            extras["assume"] = self.sets(2)
        for name in draw(st.sets(st.sampled_from(sorted(extras)), max_size=3)):
            options[name] = draw(extras[name])
        ways = [{}, {}, {"explain": True}, {"verify": False}, {"closest": True, "explain": True}]
        options |= draw(st.sampled_from(ways))
        if not options.get("closest") and draw(st.booleans()):
            options |= draw(self.rankings(options))
        return elements, options

    @st.composite
    def choices(draw, self, element, **fields):
        """The element in its long form, perhaps with alternatives."""
        choice = draw(st.fixed_dictionaries({}, optional=fields))
        if others := draw(self.sets(2)):
            for name, values in self.thresholds.items():
                choice |= draw(st.fixed_dictionaries({}, optional={name: st.sampled_from(values)}))
            return choice | {"any_of": [element, *others]}
        return choice | (element if isinstance(element, dict) else {"value": element})

    def rankings(self, options):
        weights = st.sampled_from([0.5, 2, -1])
        preference = self.element.flatmap(lambda element: self.choices(element, weight=weights))
        optional = {
            "prefer": st.lists(preference, max_size=3),
            "sort": st.sampled_from(["x", "-x", "y.z", "-y"]),
        }
        facets = {"metadata": st.just(["x", "y.z"]), "values": st.sampled_from([1, 100])}
        has_names, limits = self.settings["kind"] != "vector", st.sampled_from([2, 100])
        if has_names:
            facets["elements"] = limits
        if has_names or "relation" not in options:
            facets["missing"] = limits
        if has_names and "relation" in options:
            facets |= {"gains": limits, "distinct": st.booleans()}
        if options.get("verify", True):
            optional["facets"] = st.fixed_dictionaries(facets)
        return st.fixed_dictionaries({}, optional=optional)


_TIMES = ["2025-01-01T01:00:00+08:00", "2024-12-31T17:00:00Z", "2024-12-31T20:00:00.5Z"]
VALUES = st.sampled_from([None, True, 0, 1, 1.0, 2.5, "1", "b", "é", "e\u0301", *_TIMES])
_FLAT = VALUES | st.lists(VALUES, max_size=2)
_NESTED = st.fixed_dictionaries({"z": _FLAT})
METADATA = st.fixed_dictionaries(
    {}, optional={"x": _FLAT, "y": _FLAT | _NESTED | st.lists(_NESTED, max_size=2), "y.z": VALUES}
)
_BOUND = st.sampled_from([0, 1, 2.5, "a", "2025", *_TIMES[1:]])
_OPERANDS = {"in": st.lists(VALUES, max_size=3), "nin": st.lists(VALUES, max_size=2)}
_OPERANDS |= {"ne": VALUES, "exists": st.booleans()} | dict.fromkeys(
    ["gt", "gte", "lt", "lte"], _BOUND
)
_OPERATORS = st.lists(st.sampled_from(list(_OPERANDS)), min_size=1, max_size=2).flatmap(
    lambda names: st.fixed_dictionaries({name: _OPERANDS[name] for name in names})
)
_CONDITIONS = st.dictionaries(
    st.sampled_from(["x", "y", "y.z"]), VALUES | _OPERATORS, min_size=1, max_size=2
)
FILTERS = st.recursive(
    _CONDITIONS,
    lambda inner: (
        st.fixed_dictionaries({"$not": inner})
        | st.dictionaries(st.sampled_from(["$and", "$or"]), st.lists(inner, max_size=2), min_size=1)
    ),
    max_leaves=3,
)


def _lattice(dim, offset=0):
    """Whole numbers, so that distances of exactly 0, 1, 2 and 5 are common."""
    corner = st.sampled_from([(0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (3, 4), (4, 3), (-1, 2)])
    return corner.map(lambda pair: [offset + value for value in (*pair, *[0] * (dim - 2))])


def _world(kind, element, thresholds=None, width=8, **settings):
    settings |= {"kind": kind, "encoder": {"width": width}, "auto_train": False}
    return World(settings, element, thresholds or {})


_DISTANCES = {"max_distance": [0, 1, 2, 5]}
_COSINES = {"min_similarity": [-1, 0, 0.6, 0.8, 0.96, 1]}
_SIMILARITIES = {"min_similarity": [0.35, 0.8, 0.95]}

WORLDS = {
    "tokens": _world("token", st.sampled_from(TOKENS)),
    "token multisets": _world(
        "token", st.sampled_from(TOKENS), width=24, multiset=True, ignore_case=True
    ),
    "texts": _world("text", st.sampled_from(TEXTS), _SIMILARITIES),
    "text multisets": _world(
        "text", st.sampled_from(TEXTS), _SIMILARITIES, multiset=True, ignore_case=False
    ),
    "hats": _world("vector", _lattice(2), _DISTANCES, width=32, max_distance=1),
    "hats far out": _world(
        "vector", _lattice(3, 10**9), _DISTANCES, max_distance=1, dtype="float64", multiset=False
    ),
    "hats by cosine": _world(
        "vector", _lattice(2).filter(any), _COSINES, width=32, metric="cosine"
    ),
    "cells": _world("vector", _lattice(40, 1000), _DISTANCES, dim=40, max_distance=1),
    "cells by cosine": _world("vector", _lattice(9).filter(any), _COSINES, dim=9, metric="cosine"),
}

_CONCEPTS = (
    {"name": "nut"},
    {"name": "almond", "synonyms": ["badam"], "broader": ["nut"]},
    {"name": "marzipan", "made_from": ["almond"]},
    {"name": "milk"},
    {"name": "almond milk", "made_from": ["almond"]},
)
_NAMES = ["nut", "almond", "badam", "marzipan", "milk", "almond milk", "Almond", "İce", "ice"]
_PHRASES = [
    *["nuts", "sliced almonds", "almnods", "badam", "marzipan", "milk", "almond milk"],
    *["almondmilk", "badam milk", "nut oil", "almond oil", "2 cups milk, warm", "two cups milk"],
    *["milk, no almonds", "almond", "sliced almnods"],
]
LEXICON_WORLDS = {
    name: replace(world, concepts=_CONCEPTS)
    for name, world in {
        "tokens": _world("token", st.sampled_from(_NAMES), ignore_case=True),
        "texts": _world("text", st.sampled_from(_PHRASES), _SIMILARITIES),
    }.items()
}
_FOODS = [
    *["basil", "fresh basil", "dried basil", "cheese", "cheddar", "milk", "almond milk", "nuts"],
    *["almonds", "marzipan", "noodles", "rice noodles", "honey", "prawns", "shrimp", "bacon"],
    *["sauce", "soy sauce", "gadget"],
]
_SKILLS = ["c", "c#", "c++", "f", "f#", "java", "postgres", "postgresql", "sql", "gadget"]
LEXICON_WORLDS |= {
    "food": _world("text", st.sampled_from(_FOODS), _SIMILARITIES, lexicons=["food"]),
    "tech": _world("text", st.sampled_from(_SKILLS), _SIMILARITIES, lexicons=["tech"]),
}
