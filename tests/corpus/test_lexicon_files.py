"""Reading lexicons from tables, JSON, SKOS and Open Food Facts' JSON."""

import gzip
import json
import zipfile

import openpyxl
import pyoxigraph
import pytest

from enfold.corpus.lexicons.opening import read_lexicon
from enfold.corpus.lexicons.options import LexiconReading
from enfold.schema.errors import InvalidInput

NUTS = [
    {"name": "almond", "synonyms": ["badam", "sweet almond"], "broader": ["nut"]},
    {"name": "nut"},
]
SKOS = """
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix xl: <http://www.w3.org/2008/05/skos-xl#> .
@prefix : <urn:food:> .
:scheme a skos:ConceptScheme ; skos:prefLabel "Foods"@en .
:almond skos:prefLabel "almond"@en, "amande"@fr ; skos:altLabel "badam"@en-IN ;
    skos:hiddenLabel "sweet almond" ; skos:broader :elsewhere .
:drupe skos:prefLabel "drupe"@fr ; skos:narrower :almond ; skos:broader :nut .
:nut xl:prefLabel :label .
:label xl:literalForm "nut"@EN .
"""
FOOD_FACTS = {
    "en:almonds": {
        "name": {"en": "almond", "fr": "amande"},
        "synonyms": {"en": ["almond", "badam"], "xx": ["sweet almond"]},
        "parents": ["fr:drupes", "en:elsewhere"],
        "wikidata": {"en": "Q1"},
    },
    "fr:drupes": {"name": {"fr": "drupe", "en": None}, "parents": ["en:nuts", "fr:drupes"]},
    "en:nuts": {"name": {"en": "nut"}, "allergens": {"en": "en:nut"}},
}


@pytest.fixture
def read(tmp_path):
    def read(name, content=None, **options):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_lexicon(tmp_path / name, LexiconReading.model_validate(options))

    return read


def concepts(imported):
    return sorted(imported.lexicon.model_dump()["concepts"], key=lambda concept: concept["name"])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "name,synonyms,broader\nalmond,badam|sweet almond,nut\nnut,,\n"),
        ("a.csv", 'Name,Synonyms,Broader\nalmond,"badam, sweet almond,",nut\nnut,,\n'),
        (
            "a.csv",
            '\ufeffMy list\n\nParent;Term;Aliases\nnut;almond;"badam\nsweet almond"\n;nut;\n',
        ),
        ("a.tsv", "name\tsynonym\tbroader\nalmond\tbadam\tnut\nnut\t\t\nalmond\tsweet almond\tnut"),
        ("a.csv", "id,name,synonyms,parent\n7,almond,\"['badam', 'sweet almond']\",8\n8,nut,,\n"),
        ("a.jsonl", "\n".join(map(json.dumps, reversed(NUTS)))),
        ("a.json", json.dumps(NUTS)),
        ("a.json", json.dumps({"concepts": NUTS}, indent=1)),
        ("a.json.gz", gzip.compress(json.dumps(FOOD_FACTS).encode())),
        ("a.ttl.gz", gzip.compress(SKOS.encode())),
        ("unnamed", SKOS),
    ],
)
def test_each_form_gives_the_same_concepts(read, name, content):
    assert concepts(read(name, content)) == NUTS


@pytest.mark.parametrize("syntax", ["RDF_XML", "N_TRIPLES", "JSON_LD"])
@pytest.mark.parametrize("named", [True, False])
def test_skos_in_other_syntaxes(read, syntax, named):
    syntax = getattr(pyoxigraph.RdfFormat, syntax)
    content = pyoxigraph.serialize(
        pyoxigraph.parse(SKOS, pyoxigraph.RdfFormat.TURTLE), None, syntax
    )
    assert concepts(read(f"a.{syntax.file_extension}" if named else "a", content)) == NUTS


@pytest.mark.parametrize(
    ("name", "encoding", "declared", "table"),
    [
        ("a.rdf", "utf-8-sig", "UTF-8", {}),
        ("a", "latin-1", "ISO-8859-1", {}),
        ("a", "utf-16", "UTF-16", {"encoding": "utf-16"}),
        ("a.ttl", "utf-8-sig", None, {}),
        ("a.ttl", "latin-1", None, {"encoding": "latin-1"}),
    ],
)
def test_skos_in_other_encodings(read, name, encoding, declared, table):
    text = SKOS.replace("badam", "bâdam")
    if declared:
        triples = pyoxigraph.parse(text, pyoxigraph.RdfFormat.TURTLE)
        text = pyoxigraph.serialize(triples, None, pyoxigraph.RdfFormat.RDF_XML).decode()
        text = text.replace('encoding="UTF-8"', f'encoding="{declared}"')
    assert concepts(read(name, text.encode(encoding), table=table))[0]["synonyms"][0] == "bâdam"


@pytest.mark.parametrize(
    "content",
    [
        "Food > Nuts, raw > Almonds\n",
        "\ufeffFood\r\nFood>Nuts, raw\r\n\r\nNuts, raw > Almonds",
        "# Version: 1\n1 - Food\n22 - Food > Nuts, raw\n3 - Food > Nuts, raw > Almonds\n",
        "gid://shop/a-1   : Food > Nuts, raw > Almonds\n",
    ],
)
def test_a_path_on_each_line(read, content):
    assert concepts(read("a.txt", content)) == [
        {"name": "Almonds", "broader": ["Nuts, raw"]},
        {"name": "Food"},
        {"name": "Nuts, raw", "broader": ["Food"]},
    ]


def test_a_table_with_arrows_in_its_cells_is_a_table(read):
    assert concepts(read("a.txt", "name,synonyms\na,b > c\n")) == [
        {"name": "a", "synonyms": ["b > c"]}
    ]


def test_a_workbook_with_chosen_columns(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Terms")
    for row in (["Wort", "auch", "Made from", "Note"], [7, "seven; VII", "a", "prime"]):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    imported = read("a.xlsx", columns={"name": "wort", "synonyms": "auch"})
    assert concepts(imported) == [{"name": "7", "synonyms": ["seven", "VII"], "made_from": ["a"]}]
    assert imported.notes == [
        "Columns that were not read (1): 'Note'",
        "Names that only links give, taken as built-in or new concepts (1): 'a'",
    ]


def test_the_files_of_an_archive_make_one_lexicon(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for concept in NUTS:
            archive.writestr(f"{concept['name']}.json", json.dumps({"concepts": [concept]}))
    assert concepts(read("a.zip")) == NUTS


def test_one_line_of_json_lines(read):
    assert concepts(read("a.jsonl", json.dumps(NUTS[0]))) == NUTS[:1]


def test_a_link_that_is_a_whole_name_is_not_split(read):
    content = 'name,broader\n"Nuts, raw",\nalmond,"Nuts, raw"\npecan,"a, b"\n'
    links = [concept.get("broader") for concept in concepts(read("a.csv", content))]
    assert links == [None, ["Nuts, raw"], ["a", "b"]]


@pytest.mark.parametrize(("name", "content"), [("a.ttl", SKOS), ("a.json", json.dumps(FOOD_FACTS))])
def test_a_taxonomy_is_read_in_one_language_and_says_what_it_left_out(read, name, content):
    unnamed, dangling = read(name, content).notes
    assert unnamed.startswith("Left out, having no name in en (1)") and "drupe" in unnamed
    assert "links were dropped (1)" in dangling and "elsewhere" in dangling
    assert concepts(read(name, language="fr-CA")) == [
        {"name": "amande", "synonyms": ["sweet almond"], "broader": ["drupe"]},
        {"name": "drupe"},
    ]
    with pytest.raises(InvalidInput, match=r"'french'; pass --language with one of 'en', 'fr'"):
        read(name, language="french")


def test_allergen_marks_become_sources(read):
    entry = {"name": {"en": "halva"}, "allergens": {"en": "en:sesame-seeds, en:nuts"}}
    [halva] = concepts(read("a.json", json.dumps({"en:halva": entry})))
    assert halva["made_from"] == ["sesame seeds", "nuts"]


def test_a_cycle_is_refused_or_cut(read):
    content = "name,synonyms,broader\na,,b\nb,,c\nc,,x|d\nd,,\na,x,\n"
    with pytest.raises(InvalidInput, match=r"'a' → 'b' → 'c' → 'a'; .* or pass --cut-cycles"):
        read("a.csv", content)
    imported = read("a.csv", cut_cycles=True)
    assert [concept.get("broader") for concept in concepts(imported)] == [["b"], ["c"], ["d"], None]
    assert imported.notes[-1] == "Links that closed a cycle, and were cut (1): 'c → a'"


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "name,synonyms\n", "holds no concepts"),
        ("a.csv", "name,synonyms\na,b\n,c\n", "line 3: has no name"),
        ("a.csv", "name,synonyms\na,b\nc,d,e\nf,g\n", "line 3: has 3 cells"),
        ("a.csv", "word,other\na,b\n", "'word', 'other' is a column of names; pass --name"),
        ("a.csv", "word,also\na,b|c\nd,e\nf,g\n", "'word', 'also' is a column of names"),
        ("a.csv", "name,synonims\na,b\n", "'synonims' holds synonyms or links"),
        ("a.csv", b"name,synonyms\ncaf\xe9,b\n", "--encoding"),
        ("a.csv", f"name,synonyms\na,{'b' * 513}\n", r"line 2: synonyms\[0\]: must be at most"),
        ("a.jsonl", '{"name": "a", "synonyms": [true]}\n{"name": "b"}', r"line 1: synonyms\[0\]"),
        ("a.json", '{"concepts": [{"name": "a", "parent": []}]}', "parent: there is no such field"),
        ("a.json", '{"concepts": [\n{"name": "a"},,]}', "line 2, column 15: is not JSON"),
        ("a.json", '{"en:a": {"name": {"en": "a"}, "parents": "b"}}', "'en:a': parents"),
        ("a.ttl", SKOS[:-9], "is not valid Turtle: .* line 10"),
        ("a.ttl", "<urn:a> <urn:b> <urn:c> .", "RDF without SKOS"),
        ("a.xml", "<?xml version='1.0'?><list>text</list>", "is not valid RDF/XML"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, name, content, said):
    with pytest.raises(InvalidInput, match=f"{name}: .*{said}"):
        read(name, content)
