"""`enfold join`: a file of queries gets the answers that searching gives."""

import csv
import json
import random
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import enfold
from enfold.corpus import joins
from enfold.schema import sets
from live import command, service
from support import numbered

rng = random.Random(0)
SETS = [rng.sample("abcdefgh", rng.randint(1, 5)) for _ in range(60)]
QUERIES = [rng.sample("abcdefghz", rng.randint(1, 4)) for _ in range(30)]


@pytest.fixture
def baskets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, QUERIES)))
    with enfold.open() as db:
        collection = db.create_collection("c")
        collection.insert(fields | {"metadata": {"n": fields["id"]}} for fields in numbered(SETS))
        yield collection


def searched(collection, limit=999, added=(), **options):
    return [
        {"query": str(number)} | hit.model_dump(exclude={"metadata"})
        for number, query in enumerate(QUERIES, 1)
        for hit in collection.search([*query, *added], limit=limit, **options).hits
    ]


def joined(*flags, queries="q.jsonl"):
    done = command("join", "c", queries, "--output", "hits.jsonl", *flags)
    assert done.returncode == 0, done.stderr
    return list(map(json.loads, Path("hits.jsonl").read_text().splitlines()))


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ([], {}),
        (["--limit", 2], {"limit": 2}),
        (["--within", "--assume", "a"], {"relation": "within", "assume": ["a"]}),
        (["--max-missing", 1, "--exclude", "b"], {"max_missing": 1, "exclude": ["b"]}),
        (["--filter", '{"n": {"lt": 9}}'], {"filter": {"n": {"lt": 9}}}),
        (["--closest"], {"closest": True, "limit": 10}),
        (["--alias", "z=a"], {"aliases": [["z", "a"]]}),
        (
            ["--sort", "-n", "--prefer", "b^2"],
            {"sort": "-n", "prefer": [{"value": "b", "weight": 2}]},
        ),
        (["--no-verify", "--include-elements"], {"verify": False, "include_elements": True}),
        (["--explain", "--max-missing", 1], {"explain": True, "max_missing": 1}),
        (["--changed-since", 1], {"changed_since": 1}),
    ],
)
def test_it_gives_what_searches_give(baskets, flags, options):
    baskets.insert(numbered(SETS)[::3])
    assert joined(*flags) == searched(baskets, **options) != []


def test_choices_are_added_to_each_query(baskets):
    added = [{"any_of": ["a", "b"]}, {"value": "c", "required": True}]
    flags = ("--any-of", "a|b", "--require", "c", "--max-missing", 1)
    assert joined(*flags) == searched(baskets, added=added, max_missing=1) != []


def test_totals_are_those_of_brute_force(baskets):
    totals = [sum(set(query) <= set(stored) for stored in SETS) for query in QUERIES]
    assert [row["total"] for row in joined("--count")] == totals


def test_more_rows_than_a_task_holds(baskets, monkeypatch):
    monkeypatch.setattr(joins, "ROWS_PER_TASK", 10)
    monkeypatch.setattr(joins, "QUERIES_PER_TASK", 7)
    assert joined() == searched(baskets)
    assert joined("--limit", 3) == searched(baskets, limit=3)
    assert joined("--within") == searched(baskets, relation="within")
    assert joined("--sort", "-n") == searched(baskets, sort="-n")


def test_plain_queries_of_every_sort_over_several_segments(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("enfold.engine.segments.snapshot.GROWTH", 0)
    queries = [[], ["A", "a", "b"], ["z"], ["a", "z", "y"], [7], ["gone"], ["c", "B"]]
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, queries)))
    with enfold.open() as db:
        collection = db.create_collection("c", ignore_case=True)
        collection.insert(numbered([*SETS, ["gone"]]))
        collection.insert([{"id": "é", "elements": ["7", "B", "c"], "metadata": {"n": 1.5}}])
        collection.insert([{"id": 3, "elements": ["a", "b"]}, {"id": 60, "elements": []}])
        expected = [
            {"query": str(number)} | hit.model_dump(exclude={"matches", "unmatched"})
            for number, query in enumerate(queries, 1)
            for hit in collection.search(query, limit=99, explain=True).hits
        ]
        assert joined("--metadata") == expected


@pytest.mark.parametrize("most_hits", [7, 100_000])
def test_with_url_a_service_answers_page_by_page(baskets, monkeypatch, most_hits):
    monkeypatch.setattr(sets, "MAX_PAGE", 7)
    with service("enfold-data", max_hits=most_hits) as url:
        assert joined("--url", url) == searched(baskets)
        explained = joined("--url", url, "--explain", "--prefer", "a")
        assert explained == searched(baskets, explain=True, prefer=["a"])
        assert joined("--url", url, "--limit", 9) == searched(baskets, limit=9)


def test_each_format_has_the_same_rows(baskets, tmp_path):
    expected = joined("--metadata")
    assert expected[0]["metadata"] == {"n": int(expected[0]["id"])}
    for row in expected:
        row["metadata"] = json.dumps(row["metadata"], separators=(",", ":"))
    for name in ("hits.parquet", "hits.csv"):
        command("join", "c", "q.jsonl", "--metadata", "-o", name)
    assert pq.read_table("hits.parquet").to_pylist() == expected
    rows = list(csv.DictReader((tmp_path / "hits.csv").read_text().splitlines()))
    texts = [
        {name: str(value).removesuffix(".0") for name, value in row.items()} for row in expected
    ]
    assert rows == texts


def test_what_looks_like_a_formula_stays_text_in_csv_and_unchanged_elsewhere(baskets, tmp_path):
    odd = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t1", '=HYPERLINK("x","y")']
    baskets.insert({"id": id, "elements": ["odd"]} for id in [*odd, "a=b"])
    (tmp_path / "q.csv").write_text("id,elements\n=A1,odd\n")
    command("join", "c", "q.csv", "-o", "hits.csv")
    _, *rows = csv.reader((tmp_path / "hits.csv").read_text().splitlines())
    assert [row[:2] for row in rows] == [["'=A1", id] for id in [*(f"'{id}" for id in odd), "a=b"]]
    assert [row["id"] for row in joined(queries="q.csv")] == [*odd, "a=b"]


def test_a_failure_leaves_the_old_output(baskets, tmp_path):
    (tmp_path / "hits.csv").write_text("old")
    (tmp_path / "q.jsonl").write_text(f'["a"]\n{list(range(10_001))}\n')
    done = command("join", "c", "q.jsonl", "-o", "hits.csv")
    assert done.returncode == 1 and "query '2'" in done.stderr and "Nothing was" in done.stderr
    assert "holds the queries" in command("join", "c", "hits.csv", "-o", "hits.csv").stderr
    assert [path.read_text() for path in tmp_path.glob("*hits*")] == ["old"]
