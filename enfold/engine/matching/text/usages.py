"""How people write in the field of each built-in lexicon. The lists are model-written."""

from collections.abc import Iterable
from typing import NamedTuple

from enfold.engine.matching.text.folding import stem


def _stems(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))


# After a number or before "of", these belong to an amount. So do the units.
MEASURES = _stems("""
    bag bar block bottle box bunch c can carton clove container cube cup dash dollop dozen drizzle
    drop ear envelope fl fluid glass handful head jar knob loaf pack package packet piece pinch pkg
    rasher scoop sheet slice splash spoonful sprig stalk stick strip tablespoon tbsp teaspoon tin
    tsp tub heaped heaping level scant generous
""")
AROUND_AMOUNTS = _stems("a an about approx around at least few half several some couple to or x of")


class Usage(NamedTuple):
    plain: frozenset[str] = frozenset()  # words that leave a thing the same thing
    parts: frozenset[str] = frozenset()  # last words that name a part of the thing before them
    remarks: frozenset[str] = frozenset()  # words that open a remark without a comma
    contrasts: frozenset[tuple[str, frozenset[str]]] = frozenset()  # a word, and its opposites
    has_versions: bool = False  # A bare number is a version and not a count.


def _contrasts(**opposites: str) -> frozenset[tuple[str, frozenset[str]]]:
    return frozenset((stem(word), _stems(others)) for word, others in opposites.items())


_PIECES = """
    bulb chunk clove cube filet fillet floret kernel leaf piece root slice spear sprig stalk strip
    wedge
"""
_USAGES = {
    "food": Usage(
        plain=_stems(f"""
            chopped diced minced sliced grated shredded crushed cubed crumbled halved quartered
            peeled pitted seeded deveined trimmed rinsed drained beaten melted softened sifted
            packed thawed chilled cracked squeezed torn julienned ground
            finely coarsely roughly thinly freshly lightly firmly
            large medium small big jumbo fresh ripe pure organic boneless skinless
            cold warm lukewarm boiling unsalted kosher coarse fine extra virgin {_PIECES}
        """),
        parts=_stems(f"""
            breast thigh wing leg drumstick tender tenderloin loin chop cutlet steak
            rib shank shoulder brisket half ring flake heart meat {_PIECES}
        """),
        remarks=_stems("to for as plus at"),
        contrasts=_contrasts(fresh="dried dry frozen canned tinned pickled ground", ground="whole"),
    ),
    "tech": Usage(has_versions=True),
}


def usage_of(lexicons: Iterable[str]) -> Usage:
    usages = [_USAGES[name] for name in lexicons]
    return Usage(
        plain=frozenset(word for usage in usages for word in usage.plain),
        parts=frozenset(word for usage in usages for word in usage.parts),
        remarks=frozenset(word for usage in usages for word in usage.remarks),
        contrasts=frozenset(contrast for usage in usages for contrast in usage.contrasts),
        has_versions=any(usage.has_versions for usage in usages),
    )
