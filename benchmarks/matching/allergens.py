"""How much the EU's 14 allergens and the diets drop, of Open Food Facts' categories.

That taxonomy has no allergen marks, so a food counts as marked when it lies under a branch that is
the allergen or is made of it. Which branches those are is model-labelled. The other foods are those
under the other allergens' branches and under some plain ones. A few of those do hold the allergen,
as brioche holds egg, and dropping them still counts as a mistake.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any

import enfold
from benchmarks.matching.shelves import dropped, read, shelf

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
EVERYDAY_NAMES = {
    "en": ", ".join(BRANCHES),
    "de": "Milch, Gluten, Eier, Fisch, Krebstiere, Weichtiere, Nüsse, Erdnüsse, Soja, Sesam, "
    "Sellerie, Senf, Lupinen, Sulfite",
    "es": "leche, gluten, huevos, pescado, crustáceos, moluscos, frutos secos, cacahuetes, soja, "
    "sésamo, apio, mostaza, altramuces, sulfitos",
    "fr": "lait, gluten, œufs, poisson, crustacés, mollusques, fruits à coque, arachides, soja, "
    "sésame, céleri, moutarde, lupin, sulfites",
}
PLANTS = """
    fruits fresh-vegetables spices aromatic-herbs rices pulses vegetable-oils teas coffees sugars
    salts waters fruit-juices
"""
SLAUGHTERED = "meats fishes crustaceans mollusc"
DIETS = {"vegan": f"{SLAUGHTERED} dairies eggs honeys", "vegetarian": SLAUGHTERED}


@cache
def _taxonomy() -> tuple[dict[str, Any], dict[str, list[str]]]:
    entries, children = read("lexicons/off-categories.json.gz"), defaultdict(list)
    for id, entry in entries.items():
        for parent in entry.get("parents", ()):
            children[parent].append(id)
    return entries, children


@cache
def _under(id: str, language: str) -> frozenset[str]:
    """Foods with no English name are left out, so that the languages have the same ones."""
    entries, children = _taxonomy()
    names = entries[id]["name"]
    own = [names[language].casefold()] if {language, "en"} <= names.keys() else []
    return frozenset(own).union(*(_under(child, language) for child in children[id]))


def named(branches: Iterable[str], language: str) -> set[str]:
    return {name for one in " ".join(branches).split() for name in _under(f"en:{one}", language)}


def _row(title: str, counts: Iterable[tuple[set[str], set[str], set[str]]]) -> None:
    """Each count has the foods that are marked, all foods, and those that were dropped."""
    sizes = [
        (len(marked), len(marked & gone), len(every - marked), len(gone & every - marked))
        for marked, every, gone in counts
    ]
    marked, caught, others, lost = map(sum, zip(*sizes, strict=True))
    if marked:
        print(
            f"| {title} | {marked:,} | {caught / marked:.1%} | {others:,} | {lost / others:.1%} |"
        )


def measure(db: enfold.Database) -> None:
    print("| language | excluded | marked | dropped | others | dropped |")
    print("|---" * 6 + "|")
    for language, names in EVERYDAY_NAMES.items():
        every = named([*BRANCHES.values(), PLANTS, "meats honeys"], language)
        foods = shelf(db, f"foods-{language}", every, "ingredients", language=language)
        counts = {
            name: (named([branches], language), every, dropped(foods, exclude=[name]))
            for name, branches in zip(names.split(", "), BRANCHES.values(), strict=True)
        }
        for name, count in counts.items():
            _row(f"{language} | {name}", [count])
        _row(f"{language} | all 14", counts.values())
        judged = named([PLANTS, DIETS["vegan"]], language)
        for diet, branches in DIETS.items():
            gone = dropped(foods, diet=[diet])
            _row(f"{language} | {diet}", [(named([branches], language), judged, gone)])
