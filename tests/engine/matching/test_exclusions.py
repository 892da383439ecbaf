"""What an exclusion drops and spares, and how a request's words are read. All model-labelled."""

import pytest

from enfold.engine.custom_lexicon import NO_LEXICON
from enfold.engine.matching.criteria import criteria_of
from enfold.engine.matching.rulebook import Likeness, judge
from enfold.engine.search.asking import read_request
from enfold.schema.base import fold_case, parse
from enfold.schema.collections import Settings
from enfold.schema.search import SearchRequest

UNLIKE = Likeness(0.3, False)


def rules_of(language="en", **rules):
    return Settings(
        **{"kind": "text", "preset": "ingredients", "language": language} | rules
    ).completed()


def read(rules, **fields):
    request = parse(SearchRequest, {"collection": "c", "elements": []} | fields)
    return read_request(request, rules, NO_LEXICON)


def split(texts):
    return [text.strip() for text in texts.split("|") if text.strip()]


def dropped_by(excluded, texts, rules):
    asking, criteria = (
        read(rules, exclude=[excluded]),
        criteria_of(rules, NO_LEXICON, False, "exclusion"),
    )
    names = list(map(fold_case, [*asking.exclude, *asking.also_excluded]))
    return [
        text
        for text in texts
        if any(judge(name, fold_case(text), criteria, UNLIKE).matches for name in names)
    ]


# the language, the exclusion, the texts that it drops, and those that it spares
EXCLUSIONS = [
    (
        "en",
        "gluten",
        """soy sauce (not gluten-free) | oats, may not be gluten free | not gluten free pasta
        | non gluten-free stock cube | almost gluten-free beer | alcohol-free beer | breaded cod
        | regular or gluten-free pasta | gluten-free or wholemeal bread | no egg noodles
        | pasta (gluten-free if needed) | flour (or use gluten-free) | plain or rice flour
        | gluten-free oats (may contain wheat) | bread, isn't gluten-free | floured liver""",
        """gluten and dairy free bread | bread without gluten | wheat- and gluten-free crackers
        | oats (gluten-free) | pasta, free from gluten | dairy/gluten-free wraps
        | 50g gram flour""",
    ),
    (
        "en",
        "nuts",
        """Not suitable for nut allergy sufferers | not for people with nut allergies | not nut safe
        | not only nuts | no good for a nut allergy | never without nuts | cannot guarantee nut free
        | may contain traces of nuts | nuts and gluten free oats | no need to toast the almonds
        | granola without toasting pecans | pesto made in a nut-free kitchen""",
        "tree nut free seed bar | does not contain nuts | pesto without nuts | butter, nut-free",
    ),
    (
        "en",
        "milk",
        """whole or almond milk | regular or oat milk | oat milk (or regular) | skim/soy milk
        | goat, oat or rice milk | 2% or coconut milk | dairy or non-dairy milk | buttered toast
        | cr&egrave;me fra&icirc;che | cr&#232;me fra&#238;che | gruy&amp;egrave;re | creamed leeks
        | cheesy polenta | vegan or regular butter | butter (not vegan) | vegan butter/ghee
        | peanut, butter | lactose-free milk | dairy-free spread plus butter""",
        """oat or almond milk | coconut milk (regular or light) | water or soy milk | vegan butter
        | vegan cream cheese | creamy peanut butter | plant-based yogurt | creamed corn""",
    ),
    (
        "en",
        "lactose",
        "whole milk | brie | ice cream",
        "lactose-free milk | oat milk | lactic acid",
    ),
    (
        "en",
        "eggs",
        "2 egg(s) | egg and gluten-free flour",
        "1 and a half cups rice | egg- and dairy-free cake",
    ),
    ("en", "almonds", "chopped nuts | marzipan", "pine nuts | nutmeg | peanuts"),
    ("en", "sulphites", "wine, no added sulphites", "sulphite-free wine"),
    (
        "en",
        "vegan",
        "honey | 2 anchovy fillets | gelatine | e120 | vegetarian lasagne with cheese | ghee",
        """vegan butter | dairy-free yogurt | egg-free mayonnaise | vegan chicken nuggets | lentils
        | honeydew melon | kidney beans | beef tomatoes | oyster mushrooms | cauliflower steak""",
    ),
    (
        "en",
        "vegetarian",
        "chicken or vegetable stock | fish sauce | lard | marshmallows | worcestershire sauce",
        "goat cheese | duck eggs | vegetarian haggis | meat-free sausages | honey | burger buns",
    ),
    ("en", "pescatarian", "bacon | duck fat | pepper steak", "tuna steaks | crab meat | cheddar"),
    (
        "de",
        "Milch",
        """200 ml Schlagsahne | Ziegenfrischkäse | 2 EL Magerjoghurt | Süßmolkenpulver | Bergkaese
        | Kräuter-Butter | Voll- oder Mandelmilch | laktosefreie Milch | nicht milchfreie Margarine
        | 1 Becher saurer Sahne | Sahnejoghurt | Mozarella | Blätterteig""",
        """400 ml Kokosmilch | Erdnussbutter | Milchsäure | veganer Käse | Kakaobutter | Leberkäse
        | milchfreie Schokolade | Hafer- oder Sojamilch | Butternutkürbis | Kokosmilchpulver""",
    ),
    (
        "de",
        "Eier",
        "3 Ei(er) | 2 Eigelbe | Bio-Eier | Eiernudeln | Hühnervolleipulver | Mayonnaise",
        """Eiswürfel | Salbei | Reis | Kartoffelbrei | Nudeln ohne Ei | Sojaeiweiß
        | eifreie Mayonnaise""",
    ),
    (
        "de",
        "Gluten",
        "Dinkelvollkornmehl | Weizenquellmehl | Suppennudeln | Mehl (nicht glutenfrei)",
        "Buchweizenmehl | glutenfreies Mehl | Kartoffelmehl | mehligkochende Kartoffeln",
    ),
    (
        "de",
        "Nüsse",
        "Haselnusskerne | Walnussöl | Nussbutter | Mandelblättchen",
        "Muskatnuss | Kokosnussöl",
    ),
    (
        "de",
        "vegetarisch",
        "Schweinefilet | 500 g Gehacktes | Hühnerbrühe | Entenbrust | Lachsfilets",
        """Fleischtomaten | Öl zum Braten | Dill zum Garnieren | Blüten
        | gehacktes Basilikum | entrahmte Milch
        | Frühlingszwiebeln""",
    ),
    (
        "es",
        "gluten",
        """200 g de harina de trigo | pan rallado | espaguetis | avena (no es sin gluten)
        | pan con jamón sin gluten""",
        """pasta sin gluten | harina de garbanzo | trigo sarraceno
        | pan sin gluten ni lactosa | avena libre de gluten""",
    ),
    (
        "es",
        "leche",
        "2 yogures | quesos rallados | leche sin lactosa | leche de avena o de vaca | mantequila",
        "leche de almendras | nata vegetal | lechuga | manteca de cacao | queso vegano",
    ),
    ("es", "nueces", "almendras | avellanas tostadas | nuez picada", "nuez moscada | coco"),
    (
        "fr",
        "lait",
        """20 cl de crème fraîche | beurre demi-sel | lait d'avoine ou entier | chèvre frais
        | comté râpé""",
        "lait d\u2019amande | laitue | beurre de cacahuètes | crème végétale | haricots beurre",
    ),
    (
        "fr",
        "gluten",
        "250 g de farine | pâtes | pain (pas sans gluten) | poisson pané",
        "farine de riz | pâtes sans gluten | blé noir | pâté | pâte d'amande",
    ),
    ("fr", "œufs", "3 oeufs | 2 jaunes d'œufs | oeuf(s)", "bœuf | gâteau sans œufs"),
    ("fr", "mollusques", "1 kg de moules | noix de Saint-Jacques", "beurre pour le moule"),
]


@pytest.mark.parametrize(("language", "excluded", "dropped", "spared"), EXCLUSIONS)
def test_only_positive_grounds_spare_a_text(language, excluded, dropped, spared):
    dropped, spared = split(dropped), split(spared)
    assert dropped_by(excluded, dropped + spared, rules_of(language)) == dropped


@pytest.mark.parametrize(
    ("language", "said", "exclude", "diet"),
    [
        ("en", "No dairy", "dairy", ""),
        ("en", "dairy-free", "dairy", ""),
        ("en", "non-dairy", "dairy", ""),
        ("en", "nuts and dairy", "nuts | dairy", ""),
        ("en", "nuts, eggs & soy", "nuts | eggs | soy", ""),
        ("en", "nuts/sesame", "nuts | sesame", ""),
        ("en", "nuts, milk", "nuts | milk", ""),
        ("en", "peanuts/butter", "peanuts | butter", ""),
        ("en", "nuts dairy", "nuts | dairy", ""),
        ("en", "gluten and dairy free", "gluten | dairy", ""),
        ("en", "allergic to tree nuts", "tree nuts", ""),
        ("en", "shellfish allergy", "shellfish", ""),
        ("en", "lactose intolerant", "lactose", ""),
        ("en", "anything with pork", "pork", ""),
        ("en", "without any nut products", "nut", ""),
        ("en", "red or white wine", "red wine | white wine", ""),
        ("en", "onions, chopped", "onions", ""),
        ("en", "macaroni and cheese", "macaroni and cheese", ""),
        ("en", "sugar-free syrup", "sugar-free syrup", ""),
        ("en", "vegan butter", "vegan butter", ""),
        ("en", "coeliac", "gluten", ""),
        ("en", "absolutely no traces of peanuts", "peanuts", ""),
        ("en", "Vegan", "", "vegan"),
        ("en", "vegitarian, no eggs", "eggs", "vegetarian"),
        ("en", "nutz", "nut", ""),
        ("en", "dary", "dairy", ""),
        ("en", "diary", "dairy", ""),
        ("en", "maet", "meat", ""),
        ("en", "no glutin or egs", "gluten | egg", ""),
        ("en", "crustations", "crustacean", ""),
        ("en", "batter", "batter", ""),
        ("en", "Erdnuss", "peanut", ""),
        ("de", "glutenfrei", "gluten", ""),
        ("de", "keine Nüsse und Eier", "Nüsse | Eier", ""),
        ("de", "Nussallergie", "Nuss", ""),
        ("de", "Milhc", "Milch", ""),
        ("es", "sin gluten ni lácteos", "gluten | lácteos", ""),
        ("fr", "pas d'œufs", "œufs", ""),
        ("fr", "sans fruits à coque, végétarien", "fruits à coque", "vegetarian"),
    ],
)
def test_an_exclusion_is_split_and_repaired(language, said, exclude, diet):
    asking = read(rules_of(language), exclude=[said])
    assert (asking.exclude, asking.diet) == (split(exclude), split(diet))


@pytest.mark.parametrize("said", ["no smoking", "diary", "Paris, Texas", "black and white"])
def test_without_a_lexicon_only_foods_are_read_as_phrases(said):
    plain = rules_of(preset=None)
    assert read(plain, exclude=[said, "no peanuts or eggs"]).exclude == [said, "peanuts", "eggs"]


@pytest.mark.parametrize(
    ("language", "said", "elements", "exclude", "diet"),
    [
        ("en", "chicken and rice without dairy", ["chicken", "rice"], "dairy", ""),
        ("en", "Chicken, rice", ["Chicken", "rice"], "", ""),
        ("en", "pasta with peas but no nuts or eggs", ["pasta", "peas"], "nuts | eggs", ""),
        ("en", "no pork, with sweet potatoes", ["sweet potatoes"], "pork", ""),
        ("en", "I don't want anything with nutz", [], "nut", ""),
        ("en", "vegan nut-free recipes with tofu", ["tofu"], "nut", "vegan"),
        ("en", "egg, soy and gluten free lentils", ["lentils"], "egg | soy | gluten", ""),
        ("en", "fish, gluten free", ["fish"], "gluten", ""),
        ("en", "cod or hake and leeks", [{"any_of": ["cod", "hake"]}, "leeks"], "", ""),
        ("en", "mac and cheese, free range eggs", ["mac and cheese", "free range eggs"], "", ""),
        ("en", "I'm allergic to fish. Rice, please", ["Rice"], "fish", ""),
        ("de", "Hähnchen mit Reis ohne Milch", ["Hähnchen", "Reis"], "Milch", ""),
        ("es", "arroz con pollo sin gluten", ["arroz", "pollo"], "gluten", ""),
        ("fr", "poulet et pommes de terre sans lait", ["poulet", "pommes de terre"], "lait", ""),
    ],
)
def test_a_sentence_gives_elements_exclusions_and_diets(language, said, elements, exclude, diet):
    asking = read(rules_of(language), ask=said)
    assert (asking.elements, asking.exclude, asking.diet) == (elements, split(exclude), split(diet))


@pytest.mark.parametrize(
    ("given", "things", "remark"),
    [
        ("Chicken, rice", "Chicken | rice", None),
        ("2 eggs, beaten, 1 cup milk", "2 eggs, beaten | 1 cup milk", None),
        ("milk, almond", "milk, almond", "almond"),
        ("rice, milk", "rice | milk", None),
        ("cheese, cheddar", "cheese, cheddar", "cheddar"),
        ("soft, unsalted butter", "soft, unsalted butter", None),
        ("1,000 g flour, sifted", "1,000 g flour, sifted", None),
        ("chicken, zorblax", "chicken, zorblax", "zorblax"),
    ],
)
def test_a_second_thing_is_never_silently_a_remark(given, things, remark):
    asking = read(rules_of(), elements=[given])
    assert asking.elements == split(things)
    assert asking.doubtful_remarks == ([(given, remark)] if remark else [])
