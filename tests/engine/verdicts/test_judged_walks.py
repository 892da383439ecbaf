"""A walk to the end of a judged search gives what judging every document gives."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

import enfold
from enfold.engine import budget
from enfold.engine.verdicts import word_index
from enfold.engine.verdicts.judging import Judging
from enfold.engine.verdicts.local_judge import LocalJudge
from local_shards import shards_here
from support import inside

# With the points whose own words each sentence affirms.
SENTENCES = {
    "I write Python every day.": {"Python"},
    "I have never used Python or SQL.": set(),
    "Tools: SQL, Excel": {"SQL"},
    "German is my mother tongue.": set(),
    "I do not speak German.": set(),
    "I like night shifts.": {"night shifts"},
    "No night shifts, please.": set(),
}
POINTS = ["Python", "SQL", "speaks German", "night shifts"]
WEIGHTS = {"met": -0.15, "contradicted": 0.5, "not_stated": 0}

IDS, POINT = st.sampled_from("pqrstuvwxyz"), st.sampled_from(POINTS)
TEXTS = st.lists(st.sampled_from(list(SENTENCES)), min_size=1, max_size=3, unique=True)
BATCHES = st.dictionaries(IDS, st.tuples(TEXTS, st.integers(0, 1)), min_size=4, max_size=9)


@st.composite
def searches(draw):
    """Each element is its alternatives, and whether it is required."""
    points = draw(st.permutations(POINTS))
    groups = draw(st.sampled_from([[[0]], [[0], [1]], [[0, 1], [2]], [[0], [1], [2]]]))
    is_required = st.sampled_from([False, False, True])
    elements = [([points[at] for at in group], draw(is_required)) for group in groups]
    weighted = st.dictionaries(POINT, st.sampled_from([1, 2, -1]), min_size=1, max_size=2)
    optional = {
        "exclude": st.just(points[-1:]),
        "prefer": weighted,
        "max_missing": st.integers(0, 2),
        "filter": st.just({"shelf": 1}),
        "judge": st.sampled_from([0, 1, 3]),
        "min_similarity": st.sampled_from([0.45, 0.9]),
    }
    names = draw(st.sets(st.sampled_from(list(optional)), max_size=3))
    return elements, {name: draw(optional[name]) for name in sorted(names)}


def as_request(elements, options):
    asked = [{"any_of": points, "required": required} for points, required in elements]
    prefer = [{"value": at, "weight": weight} for at, weight in options.get("prefer", {}).items()]
    return asked, options | {"prefer": prefer}


def every_document(collection):
    """Its verdict on each point, and the cosine of its nearest passage."""
    snapshot = inside(collection).snapshot()
    points = np.array(snapshot.kind.passage_vectors(POINTS, "points"), float)
    for row, listed in zip(
        collection.iter_review(POINTS, page_size=4), snapshot.sets_after(0, 99), strict=True
    ):
        vectors = np.asarray(listed.elements, float)
        cosines = (points @ vectors.T / np.linalg.norm(vectors, axis=1)).max(axis=1)
        cosines /= np.linalg.norm(points, axis=1)
        yield row, {one.point: one for one in row.points}, dict(zip(POINTS, cosines, strict=True))


def brute_force(collection, texts, elements, options):
    """The ids of all the hits in order, each with its verdicts if it is among the judged."""
    least, counted = options.get("min_similarity"), "max_missing" in options
    hits, most = [], options.get("max_missing", 0 if least else len(elements))
    for place, (row, verdicts, cosines) in enumerate(every_document(collection)):
        words = set().union(*(SENTENCES[sentence] for sentence in texts[row.id]))
        holds = {
            point: cosines[point] >= least or point in words if least else one.verdict == "met"
            for point, one in verdicts.items()
        }
        held = [any(map(holds.get, points)) for points, _ in elements]
        missing = held.count(False) if least or counted else 0
        if (
            ("filter" in options and row.metadata["shelf"] != 1)
            or any(map(holds.get, options.get("exclude", ())))
            or any(required and not ok for (_, required), ok in zip(elements, held, strict=True))
            or missing > min(most, len(elements) - 1)
        ):
            continue
        score = sum(weight for point, weight in options.get("prefer", {}).items() if holds[point])
        paired = [[at for at in points if holds[at] or not least] for points, _ in elements]
        distance = sum(1 - max(map(cosines.get, points)) for points in paired if points)
        best = [
            min((verdicts[at] for at in points), key=lambda at: WEIGHTS[at.verdict] * at.confidence)
            for points, _ in elements
        ]
        weighed = distance + sum(WEIGHTS[one.verdict] * one.confidence for one in best)
        first = (missing, -score) if least else (-score,)
        judged_order = (*first, missing, round(weighed, 6), place)
        hits.append(((*first, round(distance, 6), place), judged_order, row.id, best))
    hits.sort()
    count = options.get("judge", 0 if least else 20)
    nearest = sorted(hits[:count], key=lambda hit: hit[1])
    return [(id, best) for *_, id, best in nearest] + [(id, None) for *_, id, _ in hits[count:]]


def assert_walks_alike(collection, reference, texts, elements, options, page_size):
    expected = brute_force(reference, texts, elements, options)
    asked, options = as_request(elements, options)
    hits = list(collection.iter_hits(asked, page_size=page_size, **options))
    assert [hit.id for hit in hits] == [id for id, _ in expected]
    assert all(hit.points == best for hit, (_, best) in zip(hits, expected, strict=True) if best)
    return expected


def machine(open_database, end=lambda: None):
    class History(RuleBasedStateMachine):
        """Searches go through one handle, and writes and the brute force through another."""

        def __init__(self):
            super().__init__()
            self.folder, self.texts, self.corrected = Path(tempfile.mkdtemp()), {}, {}
            self.handles = [enfold.open(self.folder), open_database(self.folder)]
            self.plain = self.handles[0].create_collection("c", kind="document", auto_train=False)
            self.searched = self.handles[1].collection("c")

        def teardown(self):
            for handle in self.handles:
                handle.close()
            end()
            shutil.rmtree(self.folder)

        @initialize(batch=BATCHES)
        def fill(self, batch):
            self.insert(batch)

        @rule(batch=BATCHES)
        def insert(self, batch):
            self.plain.insert(
                {"id": id, "text": "\n\n".join(sentences), "metadata": {"shelf": shelf}}
                for id, (sentences, shelf) in batch.items()
            )
            self.texts |= {id: sentences for id, (sentences, _) in batch.items()}

        @rule(id=IDS)
        def delete(self, id):
            self.plain.delete_many([id])
            self.texts.pop(id, None)
            self.corrected = {key: one for key, one in self.corrected.items() if key[0] != id}

        @rule(id=IDS, point=POINT, verdict=st.sampled_from(list(WEIGHTS)))
        def correct(self, id, point, verdict):
            if id in self.texts:
                self.plain.set_verdict(id, point, verdict)
                self.corrected[id, point] = verdict, self.texts[id]
            assert {
                (row.id, one.point): one.verdict
                for row in self.searched.iter_review(POINTS)
                for one in row.points
                if one.by == "user"
            } == {
                (id, point): verdict
                for (id, point), (verdict, text) in self.corrected.items()
                if text == self.texts[id]
            }

        @rule(asked=st.lists(searches(), min_size=3, max_size=3), size=st.sampled_from([1, 2, 50]))
        def search(self, asked, size):
            for elements, options in asked:
                given = (self.searched, self.plain, self.texts, elements, options, size)
                expected = assert_walks_alike(*given)
                if "max_missing" in options:
                    elements, options = as_request(elements, options)
                    assert self.searched.search(elements, limit=0, **options).total == len(expected)

        @rule(search=searches())
        def save_and_match(self, search):
            elements, options = search[0], {"max_missing": 0} | search[1]
            found = {id for id, _ in brute_force(self.plain, self.texts, elements, options)}
            asked, options = as_request(*search)
            self.searched.save_search("s", asked, **options)
            for stored in self.plain.sets(limit=4).sets:
                if not any(id == stored.id for id, _ in self.corrected):
                    matched = self.searched.match(text=stored.text, metadata=stored.metadata)
                    assert bool(matched.searches) == (stored.id in found)

    return History


def test_any_history_in_one_process():
    few = settings(max_examples=8, stateful_step_count=10)
    run_state_machine_as_test(machine(enfold.open), settings=few)


def test_any_history_on_shards():
    few = settings(max_examples=3, stateful_step_count=8)
    with shards_here() as here:
        run_state_machine_as_test(machine(here.open, here.end), settings=few)


@pytest.fixture
def cvs(db):
    sentences = list(SENTENCES)
    texts = {f"{a}{b}": [sentences[a], sentences[b]] for a in range(7) for b in range(a)}
    collection = db.create_collection("cvs", kind="document", auto_train=False)
    collection.insert(
        {"id": id, "text": "\n\n".join(some), "metadata": {"shelf": int(id) % 2}}
        for id, some in texts.items()
    )
    return collection, texts


@pytest.mark.parametrize(
    "options", [{}, {"max_missing": 1, "judge": 3}, {"prefer": {"night shifts": 1}, "judge": 2}]
)
def test_a_page_that_runs_out_of_time_ends_early_and_loses_nothing(cvs, options, monkeypatch):
    (collection, texts), rule_on = cvs, LocalJudge.rule

    def slowly(judge, cases):
        rulings = rule_on(judge, cases)
        budget.current()._deadline = 0
        return rulings

    monkeypatch.setattr(LocalJudge, "rule", slowly)
    elements = [(["speaks German"], False), (["Python"], False)]
    asked, given = as_request(elements, options)
    pages = [collection.search(asked, **given)]
    assert [warning.code for warning in pages[0].warnings] == ["unfinished"]
    while cursor := pages[-1].next_cursor:
        pages.append(collection.search(asked, cursor=cursor, **given))
    assert len(list(collection.iter_review(["night shifts"]))) == len(texts)
    expected = brute_force(collection, texts, elements, options)
    assert [hit.id for page in pages for hit in page.hits] == [id for id, _ in expected]


def test_a_required_name_prunes_in_the_index_and_loads_no_model(cvs, monkeypatch):
    (collection, texts), read = cvs, set()
    monkeypatch.setattr(word_index, "OWNERS", 4)  # so that words share coordinates
    monkeypatch.setattr(LocalJudge, "rule", None)
    fill = Judging.fill
    monkeypatch.setattr(
        Judging,
        "fill",
        lambda self, some, points: read.update(at.id for at in some) or fill(self, some, points),
    )
    hits = list(collection.iter_hits([{"value": "SQL", "required": True}]))
    assert {hit.id for hit in hits} == {id for id in texts if "2" in id}
    assert read == {id for id in texts if "1" in id or "2" in id}


def test_facets_count_by_verdicts(cvs):
    collection, texts = cvs
    facets = {"missing": 5, "metadata": ["shelf"]}
    reply = collection.search(["Python", "SQL"], max_missing=1, facets=facets, limit=1)
    assert reply.total == sum("0" in id or "2" in id for id in texts) == 11
    assert [(one.value, one.count) for one in reply.facets.missing] == [("Python", 5), ("SQL", 5)]
    assert sum(one.count for one in reply.facets.metadata["shelf"]) == 11
    assert (reply.hits[0].id, reply.hits[0].missing) == ("20", 0)
