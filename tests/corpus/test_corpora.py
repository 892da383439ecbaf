"""Real corpora: indexed as a user would, then searched over HTTP by another process."""

import json
import zipfile

import pytest

import enfold
from benchmarks.corpora import CORPORA, FOLDER, retail, subsets
from live import command, service
from support import client_of, ids, needs_corpora, numbered, run

pytestmark = [needs_corpora, pytest.mark.usefixtures("brief_training")]


def index(*arguments):
    done = command("index", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def search(http, collection, elements, **options):
    body = {"collection": collection, "elements": elements} | options
    return http.post("/containment/search", json=body).raise_for_status().json()


def test_recipes_are_found_through_misspellings(tmp_path):
    with zipfile.ZipFile(FOLDER / "recipes/train.json.zip") as archive:
        path = archive.extract("train.json", tmp_path)
        recipes = json.loads(archive.read("train.json"))
    data = ("--data", tmp_path / "data")
    columns = ("--id", "id", "--elements", "ingredients")
    assert "eakage" in index(path, "--collection", "recipes", "--kind", "text", *columns, *data)
    printed = json.loads(run("search", "recipes", "tomatos", "soya sauce", "--json", *data).stdout)
    with service(data[1]) as url, client_of(url) as http:
        reply = search(http, "recipes", ["tomatos", "soya sauce"], limit=10_000)
    spelt = {str(r["id"]) for r in recipes if {"tomatoes", "soy sauce"} <= {*r["ingredients"]}}
    assert spelt and spelt <= {hit["id"] for hit in reply["hits"]}
    assert printed["total"] == reply["total"] <= reply["stats"]["dominated"] < 1000


def test_retail_baskets_are_found_exactly(tmp_path):
    index(FOLDER / "retail/retail.dat", "--collection", "retail", "--data", tmp_path)
    sets = retail()
    held = list(map(set, sets))
    with service(tmp_path) as url, client_of(url) as http:
        for query in subsets(sets, 30, (2, 4)):
            lines = [str(line) for line, tokens in enumerate(held, 1) if tokens.issuperset(query)]
            reply = search(http, "retail", query)
            assert (reply["total"], [hit["id"] for hit in reply["hits"]]) == (
                len(lines),
                lines[:10],
            )


def test_words_find_the_nine_occupations_that_cosine_alone_does_not(tmp_path):
    workbook = FOLDER / "onet/Technology Skills.xlsx"
    columns = ("--id", "O*NET-SOC Code", "--elements", "Example")
    index(workbook, "--collection", "jobs", "--kind", "text", *columns, "--data", tmp_path)
    skills = ["excel", "python", "postgres", "photoshop", "aws"]
    with enfold.open(tmp_path) as db:
        reply = db.collection("jobs").search(skills, explain=True)
        assert reply.total == 9 and "words" in {match.by for match in reply.hits[0].matches}
        assert ids(db.collection("jobs").search(skills, match_words="off")) == []


@pytest.mark.parametrize("name", ["shapes", "sift"])
def test_noisy_subsets_find_their_vector_sets(tmp_path, name):
    corpus = CORPORA[name]
    sets = corpus.load()[:200]
    with enfold.open(tmp_path) as db:
        collection = db.create_collection(name, encoder={"width": 256}, **corpus.settings)
        collection.insert(numbered(sets))
        collection.train()
    with service(tmp_path) as url, client_of(url) as http:
        for source in range(0, 200, 20):
            [query] = subsets([sets[source]], 1, corpus.query_sizes, corpus.noise)
            assert search(http, name, query.tolist())["hits"][0]["id"] == str(source)
