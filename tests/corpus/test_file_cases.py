"""The small awkward files beside the corpora, loaded by the command and then searched."""

import json

import pytest
from typer.testing import CliRunner

import enfold
from enfold.cli import app
from support import CORPORA, ids

FOLDER = CORPORA.parent / "cases" / "files"
CASES = json.loads((FOLDER / "expected.json").read_text())["files"] if FOLDER.is_dir() else []
MAY_BE_REFUSED = {"spmf-utility.txt": "SPMF's utilities"}


@pytest.mark.skipif(not CASES, reason="there are no cases beside ENFOLD_CORPORA")
@pytest.mark.parametrize("case", CASES, ids=[case["file"] for case in CASES])
def test_each_gives_its_result(case, tmp_path):
    command = ["index", str(FOLDER / case["file"]), "--collection", "c", "--data", str(tmp_path)]
    done = CliRunner().invoke(app, [*command, "--no-train", *case["flags"]])
    with enfold.open(tmp_path) as db:
        if cause := case.get("refused") or MAY_BE_REFUSED.get(case["file"]):
            assert done.exit_code == 1 and cause in done.output and not db.collections()
            return
        assert done.exit_code == 0, done.output
        collection = db.collection("c")
        assert {one.id: one.elements for one in collection.iter_sets()} == case["expect"]
        if "filter" in case:
            assert ids(collection.search([], filter=case["filter"])) == case["ids"]
