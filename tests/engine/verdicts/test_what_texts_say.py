"""Verdicts on short texts: by words, by amounts, and by the model."""

import json
from pathlib import Path

import pytest

import enfold
from benchmarks.corpora import FOLDER
from enfold.engine.custom_lexicon import NO_LEXICON
from enfold.engine.verdicts.amounts import amounts_in, comparison_in, in_digits
from enfold.engine.verdicts.local_judge import LocalJudge
from enfold.engine.verdicts.words import Wording, criteria_for
from enfold.schema.collections import Settings
from enfold.schema.errors import StorageError
from support import ids, inside

CASES = FOLDER.parent / "cases/points.json"
NAMES = [
    ("Python", "We use R, Python or SAS.", "met"),
    ("Python", "java python sql", "met"),
    ("Python", "Tools, including but not limited to Go and Python.", "met"),
    ("Python", "Python is a plus but not required.", "met"),
    ("Python", "No degree is needed, and Python is what we use.", "met"),
    ("Python", "I do not know Java, but Python well.", "met"),
    ("Python", "Six years of Pyhton.", "met"),
    ("Pyhton", "Six years of Python.", "met"),
    ("Python", "<li>Python</li><li>Go</li>", "met"),
    ("Python", "I have no experience with Java, Go or Python.", "contradicted"),
    ("Python", "Python is not needed.", "contradicted"),
    ("Python", "Python: no", "contradicted"),
    ("Python", "Have you used Python?\nNo.", "contradicted"),
    ("Python", "What we do not use:\n- Perl\n- Python", "contradicted"),
    ("Python", "What we do not use:\n- Perl\n\nWhat we use:\n- Python", "met"),
    ("Python", "Bread. <!-- Python --> [More](https://example.org/python)", "not_stated"),
    ("Python", "Python (no experience)", "contradicted"),
    ("Python", "Python, no Java.", "met"),
    ("Python", "No-code tools and Python.", "met"),
    ("Python", "| Skill | Used |\n|---|---|\n| Python | No |\n| Java | Yes |", "contradicted"),
    ("Java", "| Skill | Used |\n|---|---|\n| Python | No |\n| Java | Yes |", "met"),
    ("Python", "|Skill|Used|Certified|\n|-|-|-|\n|Python|Yes|No|", "met"),
    ("Python", "<table><tr><td>Python</td><td>No</td><td>keen</td></tr></table>", "contradicted"),
    ("Python", "Python cannot be used here.", "contradicted"),
    ("Python", "Do you know Python? Unfortunately not.", "contradicted"),
    ("Python", "Python\nNo", "contradicted"),
    ("Python", "- [ ] Python\n- [x] Java", "contradicted"),
    ("Python", "Python ☐ Yes ☒ No", "contradicted"),
    ("Python", "Python ☒ Yes ☐ No", "met"),
    ("Python", "Python and Java are not used here.", "contradicted"),
    ("Python", "Python has never been my job.", "contradicted"),
    ("Python", "Any language except Python.", "contradicted"),
    ("Python", "I know no language except Python.", "met"),
    ("Python", "We chose Go rather than Python.", "contradicted"),
    ("Python", "## What I do not know\n\nJava and Go. Python too.", "contradicted"),
    ("Pets", "Pets are forbidden.", "contradicted"),
    ("Balcony", "The flat has a balcony.", "met"),
    ("Spark", "Bring a spark of joy.", "not_stated"),
    ("PhD", "A Ph.D. is a plus.", "met"),
    ("Power BI", "Reports in PowerBI.", "met"),
    ("SQL Server", "We query SQL on a Linux server.", "not_stated"),
    ("Java", "We write JavaScript.", "not_stated"),
    ("C", "We write C++ and C#.", "not_stated"),
    ("Scala", "Large Scale systems that scale.", "not_stated"),
    ("SAS", "We sell SaaS.", "not_stated"),
    ("Excel", "You will excel at this.", "not_stated"),
    ("IT", "It is what it is.", "not_stated"),
]


def verdicts(collection, rows):
    collection.insert(
        {"id": at, "text": row[1], "metadata": {"at": at}} for at, row in enumerate(rows)
    )
    return [
        collection.review([row[0]], filter={"at": at}).rows[0].points[0]
        for at, row in enumerate(rows)
    ]


@pytest.fixture
def notes(db):
    return db.create_collection("notes", kind="document", auto_train=False)


def test_words_alone_decide_on_a_name(notes, monkeypatch):
    monkeypatch.setattr(LocalJudge, "rule", None)
    found = verdicts(notes, NAMES)
    assert [(*row[:2], one.verdict) for row, one in zip(NAMES, found, strict=True)] == NAMES
    assert {one.by for one in found} == {"words"}


def test_having_a_phrase_s_words_does_not_meet_it_where_they_are_taken_back(notes):
    rows = [
        ("driving licence", "My driving licence was revoked.", "contradicted"),
        ("night shifts", "I refuse to work night shifts.", "contradicted"),
        ("night shifts", "I never refuse to work night shifts.", "met"),
        ("pets allowed", "Pets allowed: ❌", "contradicted"),
        ("5+ years of Python", "I have less than 5 years of Python.", "contradicted"),
        ("rent under 900 euros", "The rent is £1,500.", "not_stated"),
    ]
    found = verdicts(notes, rows)
    assert [(*row[:2], one.verdict) for row, one in zip(rows, found, strict=True)] == rows


@pytest.mark.parametrize(
    "point", ["python", "Teamwork", "part-time", "Night Shifts", "会说德语", "no AWS"]
)
def test_other_points_are_no_names(point):
    assert not Wording(point, criteria_for(Settings(kind="document"), NO_LEXICON)).is_name


def test_names_follow_the_collection_s_rules_and_lexicons(notes):
    notes.insert([{"id": 1, "text": "We run on Amazon Web Services, k8s and Zorp. Some Pyhton."}])

    def met():
        [row] = notes.review(["AWS", "Kubernetes", "Blub", "Python"]).rows
        return [one.point for one in row.points if one.verdict == "met"]

    assert met() == ["Python"]
    notes.update(lexicons=["tech"], typos=False)
    assert met() == ["AWS", "Kubernetes"]
    notes.update(aliases=[["Blub", "Zorp"]])
    assert "Blub" in met() and ids(notes.search([{"value": "Blub", "required": True}])) == ["1"]
    notes.update(aliases=[])
    notes.set_lexicon([{"name": "Zorp", "broader": ["Blub"]}])
    assert "Blub" in met()


@pytest.mark.parametrize(
    ("point", "text", "expected"),
    [
        ("5+ years", "eight years", ["met"]),
        ("5+ years", "5 yrs and 18 months", ["met", "contradicted"]),
        ("at least 5 years", "over 2 years", ["not_stated"]),
        ("more than 5 years", "5 years, or more than 5 years", ["contradicted", "met"]),
        ("5 years or more", "3-6 years", ["not_stated"]),
        (
            "under 900 euros",
            "€1,200 a month, or EUR 750, for 900 square feet",
            ["contradicted", "met"],
        ),
        ("under 900 euros a month", "€300 a week, €9,000/year, €40 a day", ["contradicted", "met"]),
        ("under 900 euros", "€1.200, or 1 200 €, or €899.99", [*["contradicted"] * 2, "met"]),
        ("no higher than 900 euros", "€900 or €901", ["met", "contradicted"]),
        ("must not exceed $1 million", "$5m, $2 billion, $0.5m", [*["contradicted"] * 2, "met"]),
        ("at least 60k", "€45,000", ["contradicted"]),
        ("5 years of Go", "8 years, almost 5 years, 2021-2023", ["met", *["contradicted"] * 2]),
        ("within 30 days", "within thirty (30) days or 30 business days", ["met", "contradicted"]),
        ("at least 3 bedrooms", "Floor: 1. Bedrooms: 4", ["met"]),
        ("above 0 °C", "at -18 °C", ["contradicted"]),
        ("above $100,000", "$110-130k", ["met"]),
        ("at most 30 days", "two weeks, or 3 months", ["met", "contradicted"]),
        ("between 2 and 4 bedrooms", "3 double bedrooms and 9 windows", ["met"]),
        ("less than 10 km", "7 miles", ["contradicted"]),
        ("GPA above 3.5", "GPA: 3.8, version 2.7.1", ["met"]),
    ],
)
def test_amounts_are_compared_by_arithmetic(point, text, expected):
    wanted = comparison_in(in_digits(point))
    comparable = (one for one in amounts_in(in_digits(text)) if one.measures_as(wanted))
    assert [one.verdict_on(wanted) for one in comparable] == expected


def test_a_cv_that_says_the_opposite_sinks(notes):
    notes.insert(
        [
            {
                "id": "no",
                "text": "I have 1 year of Python. I do not speak German. I want night shifts.",
            },
            {
                "id": "yes",
                "text": "Python (6 years), SQL (2 years). Native German. Day shifts only.",
            },
        ]
    )
    points = ["5+ years of Python", "speaks German", "no night shifts"]
    assert ids(notes.search(points, judge=0)) == ["no", "yes"]
    first, last = (reply := notes.search(points)).hits
    assert (first.id, reply.judged, reply.warnings) == ("yes", 2, [])
    assert [(one.verdict, one.by) for one in first.points] == [
        ("met", "amount"),
        *[("met", "model")] * 2,
    ]
    assert {one.verdict for one in last.points} == {"contradicted"}
    assert last.points[1].evidence[0].text == "I do not speak German."
    assert [one.code for one in notes.search(["underwater welding"]).warnings] == ["nothing_meets"]
    assert (
        notes.review(["Does the applicant speak German?"]).rows[0].points[0].verdict
        == "contradicted"
    )


def test_evidence_has_its_heading_or_answer_its_page_and_no_markup(notes):
    text = "Welcome.\f\n## Not included\n\n- **Dental** insurance\n\nOpen to remote work?\nNo.\f"
    notes.insert([{"id": 1, "text": text}])
    listed, asked = notes.review(["dental insurance", "open to remote work"]).rows[0].points
    assert (listed.verdict, asked.verdict) == ("contradicted", "contradicted")
    assert [one.plain or one.text for one in listed.evidence] == [
        "Not included",
        "Dental insurance",
    ]
    assert [one.text for one in asked.evidence] == ["Open to remote work?", "No."]
    assert all((text[at.start : at.end], at.page) == (at.text, 2) for at in listed.evidence)


@pytest.mark.skipif(not CASES.exists(), reason="needs cases/points.json beside the corpora")
def test_the_labelled_points(notes):
    rows = [
        (row["point"], text, verdict)
        for row in json.loads(Path(CASES).read_bytes())["points"]
        for verdict in ("met", "contradicted", "not_stated")
        for text in row[verdict]
    ]
    pairs = [(row[2], one.verdict) for row, one in zip(rows, verdicts(notes, rows), strict=True)]
    assert sum((true == "met") == (given == "met") for true, given in pairs) >= 0.95 * len(rows)
    assert pairs.count(("contradicted", "met")) <= 1


@pytest.mark.usefixtures("each_database")
def test_replicas_share_a_bounded_store_of_verdicts(tmp_path, monkeypatch):
    monkeypatch.setenv("ENFOLD_KEPT_VERDICTS", "2")
    with enfold.open(tmp_path) as one, enfold.open(tmp_path) as other:
        notes = one.create_collection("notes", kind="document")
        notes.insert([{"id": 1, "text": "German is my mother tongue."}])
        reached = [notes.search([point]).hits for point in ("cooks", "speaks German", "swims")]
        monkeypatch.setattr(LocalJudge, "rule", lambda *_: 1 / 0)
        again = other.collection("notes")
        assert [again.search([point]).hits for point in ("speaks German", "swims")] == reached[1:]
        with pytest.raises(ZeroDivisionError):
            again.search(["cooks"])


def test_a_search_does_not_wait_for_a_writer_and_saves_its_verdicts_later(db, notes):
    notes.insert([{"id": 1, "text": "German is my mother tongue."}])
    with db._engine.store.write():
        with pytest.raises(StorageError), db._engine.store.write(0):
            pass
        assert notes.search(["speaks German"]).hits[0].points[0].verdict == "met"
    notes.search(["swims"])
    with inside(notes)._store.read() as transaction:
        assert (
            transaction._connection.exec_driver_sql("SELECT count(*) FROM verdicts").scalar() == 2
        )


def test_a_threshold_lets_a_point_s_own_words_match_and_can_be_taken_off(notes):
    texts = ["We value candour, punctuality and Kubernetes.", "We never use Kubernetes here."]
    notes.insert({"id": id, "text": text} for id, text in enumerate(texts))
    assert notes.update(min_similarity=0.999).min_similarity == 0.999
    reply = notes.search(["kubernetes"])
    assert (ids(reply), reply.total, reply.judged, reply.hits[0].points) == (["0"], 1, 0, None)
    assert ids(notes.search([], exclude=["kubernetes"])) == ["1"]
    assert notes.update(min_similarity=None).min_similarity is None


def test_a_judge_that_cannot_be_used_is_an_error_that_names_the_remedy(notes, tmp_path):
    notes.insert([{"id": 1, "text": "We bake bread."}])
    (tmp_path / "config.json").write_text('{"id2label": {"0": "good", "1": "bad"}}')
    with pytest.raises(enfold.ModelUnavailable, match=r"no label for entailment.*judge 0"):
        notes.search(["baking"], judge_model=str(tmp_path))
    with pytest.raises(enfold.InvalidInput, match="ENFOLD_JUDGE_URL"):
        notes.update(judge_model="remote")
