"""How much excluding each of the EU's 14 allergens drops, of Open Food Facts' categories.

That taxonomy has no allergen marks, so a food counts as marked when it lies under a branch that is
the allergen or is made of it. Which branches those are is model-labelled. The other foods are those
under the other allergens' branches and under some plain ones. A few of those do hold the allergen,
as brioche holds egg, and dropping them still counts as a mistake.
"""

import gzip
import json
from collections import defaultdict
from functools import cache

import enfold
from benchmarks.corpora import FOLDER
from benchmarks.matching.shelves import found, shelf

BRANCHES = {
    "milk": "dairies",
    "gluten": "wheats wheat-flours barley barley-flours rye rye-flours spelts breads pastas",
    "eggs": "eggs",
    "fish": "fishes",
    "crustaceans": "crustaceans",
    "molluscs": "mollusc",
    "nuts": "nuts nut-butters peanuts peanut-butters",
    "peanuts": "peanuts peanut-butters",
    "soy": "soy-beans soy-milks soy-milk-yogurts soy-desserts soy-sauces tofu",
    "sesame": "sesame sesame-oils tahini",
    "celery": "celery celeriac",
    "mustard": "mustards",
    "lupin": "lupin-beans lupin-grains lupin-bean-flours",
    "sulphites": "wines",
}
PLAIN = """
    fruits fresh-vegetables meats spices aromatic-herbs rices pulses vegetable-oils honeys teas
    coffees sugars salts waters fruit-juices
"""


def foods() -> tuple[dict[str, set[str]], set[str]]:
    """The English names that each allergen marks, and all names."""
    entries = json.loads(gzip.decompress((FOLDER / "lexicons/off-categories.json.gz").read_bytes()))
    children = defaultdict(list)
    for id, entry in entries.items():
        for parent in entry.get("parents", ()):
            children[parent].append(id)

    @cache
    def under(id: str) -> frozenset[str]:
        name = entries[id]["name"].get("en")
        return frozenset([name] if name else []).union(*map(under, children[id]))

    def named(branches: str) -> set[str]:
        return {name for branch in branches.split() for name in under(f"en:{branch}")}

    marked = {allergen: named(branches) for allergen, branches in BRANCHES.items()}
    return marked, named(PLAIN).union(*marked.values())


def measure(db: enfold.Database) -> None:
    marked, every = foods()
    with_preset = shelf(db, "foods", every, "ingredients")
    print("| excluded | marked | dropped | others | dropped | marked and dropped, no lexicon |")
    print("|---" * 6 + "|")
    for allergen, holding in marked.items():
        dropped = every - found(with_preset, [], exclude=[allergen])
        by_words = holding - found(with_preset, [], exclude=[allergen], lexicons=[])
        others = every - holding
        print(
            f"| {allergen} | {len(holding)} | {len(dropped & holding) / len(holding):.0%} "
            f"| {len(others):,} | {len(dropped & others) / len(others):.1%} "
            f"| {len(by_words) / len(holding):.0%} |"
        )
