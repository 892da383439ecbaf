"""Kinds of pair, judged by the rules alone; and the index against judging every pair."""

import random
import string
from itertools import product

import pytest

from enfold.engine.budget import Budget
from enfold.engine.custom_lexicon import NO_LEXICON
from enfold.engine.matching.criteria import criteria_of
from enfold.engine.matching.rulebook import Likeness, judge
from enfold.engine.matching.stand_ins import Asked, StandIns
from enfold.engine.matching.text.spelling import SpellingIndex, is_typo
from enfold.engine.vocabulary import Vocabulary
from enfold.schema.collections import Settings
from enfold.schema.errors import TooCostly

FOOD, TECH = {"preset": "ingredients"}, {"preset": "skills"}
UNLIKE, ALIKE = Likeness(0.3, False), Likeness(0.9, True)


def criteria(rules, purpose="search", within=False):
    return criteria_of(Settings(kind="text", **rules).completed(), NO_LEXICON, within, purpose)


# rules, wanted, had, and the rule that pairs them although the model does not
MATCHES = [
    ({}, "berry", "mixed berries", "words"),
    ({}, "leaves", "bay leaf", "words"),
    ({}, "creme fraiche", "thick crème fraîche", "words"),
    ({}, "oreo", "oreo™ cookies", "words"),
    ({}, "wifi 6", "\uff57\uff49\uff46\uff49 \uff16", "words"),
    ({}, ".net", "asp.net core", "words"),
    ({}, "twenty-one days", "21 days", "words"),
    ({}, "1.5 l", "1½ litres", "words"),
    ({}, "2,500 watts", "2500w", "words"),
    ({}, "eggs", "free range eggs", "words"),
    ({}, "milk", "fat free milk", "words"),
    ({}, "cashews", "no salt added cashews", "words"),
    ({}, "tomatoes", "tomatoes (not peeled)", "words"),
    ({}, "cinamon", "ground cinnamon", "spelling"),
    ({}, "zucchini", "zuchini slices", "spelling"),
    ({}, "ratatoolee", "ratatouille", "spelling"),
    ({}, "kubernetes", "kuberentes", "spelling"),
    ({}, "corn flakes", "cornflakes", "spelling"),
    ({"aliases": [["js", "javascript"]]}, "js", "modern javascript", "alias"),
    (FOOD, "3 large leeks, trimmed", "leek", "words"),
    (FOOD, "1 (14 oz) can chickpeas", "garbanzo beans", "synonym"),
    (FOOD, "pinch of nutmeg", "nutmeg", "words"),
    (FOOD, "juice of 2 limes", "lime juice", "words"),
    (FOOD, "3 cloves, crushed", "cloves", "words"),
    (FOOD, "pork", "pork shoulder", "words"),
    (FOOD, "aubergnie", "eggplant", "synonym"),
    (FOOD, "courgete", "baby zucchini", "synonym"),
    (FOOD, "gouda from cow's milk", "gouda", "words"),
    (FOOD, "berries", "frozen raspberries", "narrower"),
    ({}, "salt and vinegar", "salt &amp; vinegar crisps", "words"),
    (FOOD, "pork", "2 bone-in pork chops", "words"),
    (FOOD, "salmon", "4 skin on salmon fillets", "words"),
    (FOOD, "leeks", "3 leeks washed and cut into rings", "words"),
    (FOOD, "2x onions", "onions x 4", "words"),
    (FOOD, "1 and a half cups of oats", "oats", "words"),
    (FOOD, "dill", "2 tsp parsley, chives, or dill", "words"),
    (FOOD, "heavy cream", "1 cup whipping (35%) cream", "synonym"),
    (FOOD, "chicken broth", "chicken or vegetable stock", "synonym"),
    (FOOD | {"language": "de"}, "2 el gehackte mandeln", "100 g mandeln, geröstet", "words"),
    (FOOD | {"language": "de"}, "käse", "ziegenfrischkäse", "narrower"),
    (FOOD | {"language": "de"}, "zwibeln", "1 große zwiebel(n)", "spelling"),
    (FOOD | {"language": "es"}, "3 dientes de ajo picados", "ajos", "words"),
    (FOOD | {"language": "es"}, "papas", "500 g de patatas nuevas", "synonym"),
    (FOOD | {"language": "fr"}, "2 c. à soupe d'huile d'olive", "huile d'olive vierge", "words"),
    (TECH, "sql", "pl/sql", "words"),
    (TECH, "go", "go-based services", "words"),
    (TECH, "french b2", "french (c1)", "narrower"),
    (TECH, "5 years of java", "java", "words"),
    (TECH, "angular 12", "angular", "words"),
    (TECH, "postgres", "postgresql", "synonym"),
]
# rules, wanted, had, and the veto that parts them although the model pairs them
VETOED = [
    ({}, "-5 °c", "5 °c", "numbers"),
    ({}, "python 3.10", "python 3.1", "numbers"),
    ({}, "500 ml bottle", "500 cl bottle", "numbers"),
    ({}, "$5 voucher", "€5 voucher", "numbers"),
    ({}, "onions", "burger without onions", "negation"),
    ({}, "salted butter", "unsalted butter", "negation"),
    ({}, "iodized salt", "non-iodised salt", "negation"),
    ({}, "waterproof", "not water resistant", "negation"),
    ({}, "no smoking", "smoking", "negation"),
    ({}, "c", "c#", "signs"),
    ({}, "net developer", ".net developer", "signs"),
    ({}, "かき 鍋", "かぎ 鍋", "signs"),
    ({"match_words": "head"}, "apple", "apple juice", "other_thing"),
    ({"match_words": "head"}, "apple juice", "apple", "other_thing"),
    (FOOD, "milk", "almond milk", "other_concept"),
    (FOOD, "chicken stock", "beef stock", "other_concept"),
    (FOOD, "fresh thyme", "dried thyme", "contrast"),
    (FOOD, "unsalted butter", "salted butter", "negation"),
    (FOOD | {"language": "de"}, "milch", "kokosmilch", "other_concept"),
    (FOOD | {"language": "fr"}, "lait", "lait d'amande", "other_concept"),
    ({}, "a4 paper", "b4 paper", "numbers"),
    (TECH, "python 3", "python 2.7", "numbers"),
    (TECH, "spanish b1", "spanish a1", "numbers"),
    (TECH, "java 17", "java 8", "numbers"),
]
APART = [
    ({}, "desert", "dessert"),
    ({}, "mysql", "mssql"),
    ({}, "postgres", "postage"),
    ({}, "plt", "plot"),
    ({}, "boquet", "baguette"),
    ({"typos": False}, "cinamon", "cinnamon"),
    ({"match_words": "off"}, "tomato", "tomatoes"),
    (FOOD, "raspberries", "berries"),
    (FOOD, "almonds", "marzipan"),
    (FOOD, "2% milk", "milk"),
    (FOOD, "salt", "salt and vinegar crisps"),
    (FOOD, "chicken", "chicken or vegetable stock"),
    (FOOD | {"language": "es"}, "tomate", "salsa de tomate"),
    ({"language": "it"}, "cinamon", "cinnamon"),
    (TECH, "nuxtjs", "nextjs"),
    (TECH, "r", "r-squared analysis"),
    (TECH, "large language models", "language models"),
]
# the excluded text, those that it drops, and those that it spares
EXCLUSIONS = [
    (
        "nuts",
        ["2 tbsp oil (walnut)", "almnods", "no-bake pecan bars", "pecans (no other nuts)"],
        ["nut-free granola", "cake with no tree nuts", "water chestnuts", "nutmeg"],
    ),
    (
        "dairy",
        ["lactose-free milk", "cheese with dairy-free bread", "butter, dairy-free bread"],
        ["dairy-free cheese", "non-dairy creamer", "oat milk", "cream of tartar"],
    ),
    ("gluten", ["soy sauce", "spelt"], ["gluten-free pasta", "oats, gluten free", "buckwheat"]),
]


@pytest.mark.parametrize(("rules", "wanted", "had", "by"), MATCHES)
def test_a_rule_pairs_what_the_model_misses(rules, wanted, had, by):
    ruling = judge(wanted, had, criteria(rules), UNLIKE)
    assert (ruling.matches, ruling.by) == (True, by)
    assert judge(had, wanted, criteria(rules, within=True), UNLIKE) == ruling


@pytest.mark.parametrize(("rules", "wanted", "had", "veto"), VETOED)
def test_a_veto_parts_what_the_model_pairs(rules, wanted, had, veto):
    ruling = judge(wanted, had, criteria(rules), ALIKE)
    assert (ruling.matches, ruling.veto) == (False, veto)
    assert judge(wanted, had, criteria(rules, "closest"), ALIKE).matches


@pytest.mark.parametrize(("rules", "wanted", "had"), APART)
def test_no_rule_pairs_other_things(rules, wanted, had):
    assert not judge(wanted, had, criteria(rules), UNLIKE).matches


def test_one_amount_in_two_units_agrees():
    assert judge("1 kg flour", "1,000 g flour", criteria({}), ALIKE).matches


def test_the_model_has_no_say_on_texts_that_it_cannot_tell_apart():
    assert (
        judge("パンを買う", "バンを買った", criteria({}), Likeness(1.0, True)).veto == "indistinct"
    )


@pytest.mark.parametrize(("excluded", "dropped", "spared"), EXCLUSIONS)
def test_an_exclusion_errs_toward_dropping(excluded, dropped, spared):
    excluding = criteria(FOOD, "exclusion")
    found = [text for text in dropped + spared if judge(excluded, text, excluding, UNLIKE).matches]
    assert found == dropped


@pytest.mark.parametrize(
    "text", ["(", ", ,", "of", "no", "2", "1/0 g", "9" * 5000, "- .", "2 cups"]
)
def test_any_text_can_be_read(text):
    for rules, (one, other) in product([{}, FOOD, TECH], [(text, "7 g salt"), ("salt 7", text)]):
        assert not judge(one, other, criteria(rules), UNLIKE).matches


def test_the_spelling_index_loses_no_typo():
    rng = random.Random(0)

    def edited(word):
        at, letter = rng.randrange(len(word) - 1), rng.choice("abcde")
        middles = [letter, "", letter + word[at], word[at + 1] + word[at]]
        choice = rng.randrange(4)
        return word[:at] + middles[choice] + word[at + 1 + (choice == 3) :]

    words = [
        "".join(rng.choices(string.ascii_lowercase, k=rng.randint(4, 12))) for _ in range(3000)
    ]
    index, typos = SpellingIndex(words), 0
    for word in words:
        if len(typo := edited(edited(word))) > 2 and is_typo(typo, word, True):
            assert word in index.near(typo)
            typos += 1
    assert typos > 1000


@pytest.mark.parametrize(
    "rules", [{"aliases": [["js", "javascript", "pecans"]]}, FOOD, TECH | {"match_words": "suffix"}]
)
@pytest.mark.parametrize(
    ("purpose", "within"), [("search", False), ("search", True), ("exclusion", False)]
)
def test_the_index_finds_what_judging_every_pair_finds(rules, purpose, within):
    vocabulary, rules = Vocabulary(True), criteria(rules, purpose, within)
    texts = {text for row in MATCHES + VETOED + APART for text in row[1:3]}
    texts.update(*({excluded, *dropped, *spared} for excluded, dropped, spared in EXCLUSIONS))
    vocabulary.keys += sorted(texts)
    vocabulary.term_of |= {key: term for term, key in enumerate(vocabulary.keys)}
    keys = vocabulary.keys
    found = StandIns(vocabulary).of([Asked(key, 1.0) for key in keys], rules, len(keys))
    for key, links in zip(keys, found, strict=True):
        expected = [stored for stored in keys if judge(key, stored, rules).matches]
        assert [keys[term] for term in links.terms] == expected, key
    assert sum(len(links.terms) for links in found) > len(keys) + 20


def test_finding_stand_ins_draws_on_the_budget():
    vocabulary, names = Vocabulary(True), [f"name{number}" for number in range(3000)]
    vocabulary.keys += names
    vocabulary.term_of |= {key: term for term, key in enumerate(names)}
    asked, aliased = [Asked(name, 1.0) for name in names], criteria({"aliases": [names]})
    with pytest.raises(TooCostly, match="pairs"), Budget(nbytes=1e8):
        StandIns(vocabulary).of(asked, aliased, len(names))
    with pytest.raises(TooCostly, match="limit"), Budget(seconds=-1):
        StandIns(vocabulary).of(asked[:1], criteria({}), len(names))
