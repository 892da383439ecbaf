"""Reviews and corrections, through the clients and the command line."""

import asyncio
import csv
import json

import openpyxl
import pytest

import enfold
from enfold.engine.verdicts.local_judge import LocalJudge
from live import command, service
from support import ids

TEXTS = {"=ada": "=Python\x07 and SQL.", "bo": "I have never used Python.", "cy": "I bake bread."}
MATRIX = [
    ["id", "Python", "Python (evidence)", "SQL", "SQL (evidence)"],
    ["=ada", "met", "=Python and SQL.", "met", "=Python and SQL."],
    ["bo", "contradicted", "I have never used Python.", "not_stated", ""],
    ["cy", "not_stated", "", "not_stated", ""],
]


def filled(db, name="cvs"):
    cvs = db.create_collection(name, kind="document")
    cvs.insert({"id": id, "text": text, "metadata": {"n": len(id)}} for id, text in TEXTS.items())
    return cvs


def with_python(cvs):
    return sorted(ids(cvs.search([{"value": "Python", "required": True}])))


@pytest.mark.parametrize(
    "saved", ["Python\nSQL", "\ufeff# Skills\r\n- Python\r\n\r\n2. [x] SQL \r\nPython\r\n"]
)
def test_a_checklist_becomes_a_matrix(db, file, tmp_path, saved):
    filled(db)
    asked = ("review", "cvs", file(saved, "points.txt"), "--data", tmp_path / "data")
    done = command(*asked, "--output", tmp_path / "matrix.csv")
    assert "3 documents and 2 points: 2 met, 1 contradicted, 3 not stated" in done.stderr
    quoted = [[f"'{cell}" if cell[:1] == "=" else cell for cell in row] for row in MATRIX]
    assert list(csv.reader((tmp_path / "matrix.csv").read_text().splitlines())) == quoted
    command(*asked, "--output", tmp_path / "matrix.xlsx")
    rows = list(openpyxl.load_workbook(tmp_path / "matrix.xlsx").active)
    assert [[cell.value or "" for cell in row] for row in rows] == MATRIX
    assert all(cell.data_type != "f" for row in rows for cell in row)
    command(*asked, "--output", tmp_path / "rows.jsonl", "--filter", '{"n": 2}')
    lines = (tmp_path / "rows.jsonl").read_text().splitlines()
    assert [json.loads(line)["id"] for line in lines] == ["bo", "cy"]


def test_a_review_that_was_stopped_goes_on_from_its_kept_verdicts(db, file, tmp_path, monkeypatch):
    filled(db)
    asked, rule, read = ("review", "cvs", file("baking", "p.txt")), LocalJudge.rule, []

    def stopping(judge, cases):
        read.append(cases)
        if len(read) == 3:
            raise enfold.ModelUnavailable("it broke")
        return rule(judge, cases)

    monkeypatch.setattr(LocalJudge, "rule", stopping)
    monkeypatch.setattr(LocalJudge, "cases_at_once", 1)
    options = ("--data", tmp_path / "data", "--output", matrix := tmp_path / "matrix.csv")
    assert "run it again" in command(*asked, *options).stderr and not matrix.exists()
    assert command(*asked, *options).returncode == 0 and len(read) == 4
    assert matrix.read_text().splitlines()[-1] == "cy,met,I bake bread."


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("\n \n", (), "has 0 points"),
        ("Python".encode("utf-16"), (), "--encoding"),
        ("Python", ("--output", "matrix.pdf"), ".xlsx, .csv or .jsonl"),
        ("a " * 600, (), "points: one is longer"),
    ],
)
def test_mistakes_in_a_review_are_named(db, file, tmp_path, content, options, message):
    filled(db)
    options = ("--data", tmp_path / "data", "--output", tmp_path / "matrix.csv", *options)
    done = command("review", "cvs", file(content, "p.txt"), *options)
    assert done.returncode == 1 and message in done.stderr


@pytest.mark.usefixtures("each_database")
def test_a_correction_wins_until_the_text_changes(tmp_path):
    with service(tmp_path) as url, enfold.connect(url) as db:
        cvs = filled(db)
        assert command("verdict", "cvs", "cy", "Python", "met", "--url", url).returncode == 0
        cvs.set_verdict("=ada", "Python", "not_stated")
        cvs.update_sets([{"id": "cy", "metadata": {"seen": True}}])
        assert with_python(cvs) == ["cy"]
        assert "Python: met" in command("search", "cvs", "Python", "--url", url).stdout
        cvs.delete_verdict("=ada", "Python")
        with pytest.raises(enfold.NotFound, match="no correction"):
            cvs.delete_verdict("=ada", "Python")
        with pytest.raises(enfold.NotFound, match="no set"):
            cvs.set_verdict("nobody", "Python", "met")
        filled(db, "next")
        db.rename_collection("next", "cvs", replace=True)
        assert with_python(cvs) == ["=ada", "cy"]

        async def reviewed():
            async with enfold.connect_async(url) as awaited:
                rows = (await awaited.collection("cvs")).iter_review(["Python"], page_size=2)
                return [row.points[0].by async for row in rows]

        assert asyncio.run(reviewed()) == ["words", "words", "user"]
        cvs.update_sets([{"id": "cy", "add": ["And cakes."]}])
        assert with_python(cvs) == ["=ada"]


def test_corrections_are_in_dumps_and_backups(db, tmp_path):
    filled(db).set_verdict("cy", "Python", "met")
    data = ("--data", tmp_path / "data")
    command("export", "cvs", tmp_path / "dump.jsonl", *data)
    command("index", tmp_path / "dump.jsonl", "--collection", "copy", *data)
    db.backup(tmp_path / "backup")
    with enfold.open(tmp_path / "backup") as restored:
        assert with_python(restored.collection("copy")) == ["=ada", "cy"]


def test_only_the_operator_chooses_what_a_service_loads(tmp_path):
    with service(tmp_path) as url, enfold.connect(url) as db:
        cvs = filled(db)
        for ask in (
            lambda: db.create_collection("other", kind="document", judge_model="some/model"),
            lambda: cvs.update(judge_model="some/model"),
            lambda: cvs.search(["tea"], judge_model="some/model"),
            lambda: cvs.search_batch([["tea"]], judge_model="some/model"),
            lambda: cvs.save_search("s", ["tea"], judge_model="some/model"),
        ):
            with pytest.raises(enfold.Forbidden, match="ENFOLD_TEXT_MODELS"):
                ask()
        cvs.update(min_similarity=0.5)
        command("rules", "cvs", "--no-min-similarity", "--url", url)
        assert cvs.info().min_similarity is None
