"""Choosing a preset for texts that are plainly foods or skills."""

import pytest

import enfold
from enfold.engine.matching.recognising import recognise
from live import command


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ("2 eggs|1 cup walnuts, chopped|leeks|soy sauce|my blend|rice", ("ingredients", "en")),
        ("Python|Kubernetes|5 years of Java|SQL Server|Scrum|punctual", ("skills", "en")),
        ("200 ml Sahne|3 Eier|Salz|1 Zwiebel|Weizenmehl|Tofu", ("ingredients", "de")),
        ("2 huevos|sal|aceite de oliva|1 cebolla|arroz|tofu", ("ingredients", "es")),
        ("sea view|2 bedrooms|garden|orange walls|parking|lift", None),
        ("eggs|milk", None),
    ],
)
def test_only_plain_foods_and_skills_are_recognised(texts, expected):
    assert recognise(texts.split("|")) == expected


def test_indexing_chooses_the_preset_says_so_and_can_be_told_not_to(tmp_path):
    (tmp_path / "a.csv").write_text('id,elements\na,"walnuts, rice, leeks"\nb,"cod, honey, oats"\n')
    index = ("index", tmp_path / "a.csv", "--kind", "text", "--no-train", "--data", tmp_path / "d")
    said = command(*index, "--collection", "chosen")
    assert "--preset ingredients" in said.stdout + said.stderr
    command(*index, "--collection", "plain", "--lexicon", "")
    with enfold.open(tmp_path / "d") as db:
        assert db.collection("chosen").search([], exclude=["nuts"]).excluded == ["walnuts"]
        assert db.collection("plain").info().lexicons == []
