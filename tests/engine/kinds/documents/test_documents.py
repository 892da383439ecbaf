import io
import random

import numpy as np
import pytest

import enfold
from enfold.corpus.dump import export
from enfold.corpus.load import Load
from enfold.corpus.reading import Reading
from enfold.engine.audit.recall import Answer, audit, is_auditable
from enfold.engine.kinds.documents.passages import MAX_CHARACTERS, EmbeddedDocument, Passages
from enfold.engine.kinds.documents.query import COVERS
from enfold.engine.kinds.terms.text_model import load_embedder
from enfold.engine.kinds.vectors import shortlists
from enfold.schema.collections import DEFAULT_TEXT_MODEL
from enfold.schema.search import SearchRequest
from support import bad_encoder, embedded, ids, inside, install

SENTENCES = [
    "You will drive a forklift in our cold warehouse.",
    "We expect fluent Danish and English.",
    "Our café bakes sourdough bread every morning 🍞.",
    "You write Python and review other people's code.",
    "Night shifts are paid double.",
    "The team repairs bicycles and sells spare parts.",
    "You will teach mathematics to teenagers.",
    "Dogs are welcome in the office.",
]
POINTS = ["forklift licence", "speaks Danish", "baking", "programming", "working at night", "pets"]


def documents(count=70):
    rng = random.Random(0)
    texts = [" ".join(rng.sample(SENTENCES, rng.randint(1, 3))) for _ in range(count)]
    return [
        {"id": str(number), "text": text, "metadata": {"shelf": number % 3}}
        for number, text in enumerate([*texts, " \n"])
    ]


@pytest.fixture
def adverts(db):
    collection = db.create_collection("adverts", kind="document", auto_train=False)
    collection.insert(documents())
    return collection


def stored_vectors(collection):
    """By id, in the order of insertion, straight from SQL."""
    engine, listed = inside(collection), [stored.id for stored in collection.iter_sets()]
    with engine._store.read() as transaction:
        rows = transaction.get_sets(engine.follower.head(transaction), listed)
    return {
        id: np.frombuffer(rows[id].elements, collection.info().dtype).reshape(-1, 384)
        for id in listed
    }


def brute_force(collection, points, least=-1, max_missing=0, exclude=(), prefer=(), shelf=None):
    """The ids and distances of all the hits, in order. A point is a list of alternatives."""
    found = []
    for id, vectors in stored_vectors(collection).items():
        units = vectors / np.linalg.norm(vectors.astype(float), axis=1, keepdims=True)

        def best(texts, units=units):
            return max((units @ embedded(text)[0]).max(initial=-2) for text in texts)

        covered = [cosine for cosine in map(best, points) if cosine >= least]
        missing, bar = len(points) - len(covered), COVERS if least == -1 else least
        if missing > max_missing or not covered or (exclude and best(exclude) >= bar):
            continue
        if shelf is None or int(id) % 3 == shelf:
            score = sum(best([text]) >= bar for text in prefer)
            found.append((missing, -score, round(len(covered) - sum(covered), 10), int(id)))
    return [(str(id), distance) for *_, distance, id in sorted(found)]


def assert_same(hits, expected):
    assert [hit.id for hit in hits] == [id for id, _ in expected]
    assert [hit.distance for hit in hits] == pytest.approx([far for _, far in expected], abs=1e-5)


@pytest.mark.parametrize("encoder", ["untrained", "trained", "bad"])
def test_every_option_gives_what_brute_force_gives(adverts, encoder, brief_training):
    if encoder == "trained":
        report = adverts.train()  # Nothing prunes, so the exam is cut short.
        assert (report.queries < 20, report.leakage_after) == (True, None)
    elif encoder == "bad":
        install(adverts, bad_encoder(adverts, 1))
    adverts.delete_many(["3", "4"])
    rng, hits_seen = random.Random(1), 0
    for _ in range(25):
        points = [rng.sample(POINTS, rng.choice([1, 1, 2]))]
        points += [[point] for point in rng.sample(POINTS, 2) if point not in points[0]]
        drawn = {
            "least": rng.choice([0.3, 0.45]),
            "exclude": ["bicycle repairs"],
            "prefer": ["maths teacher"],
            "shelf": 1,
        }
        options = {name: value for name, value in drawn.items() if rng.random() < 0.35}
        if "least" in options:
            options["max_missing"] = rng.randrange(3)
        expected = brute_force(adverts, points, **options)
        options["min_similarity"] = options.pop("least", None)
        options["filter"] = {"shelf": options.pop("shelf")} if "shelf" in options else None
        for name in options.keys() & {"exclude", "prefer"}:  # With none, verdicts would decide.
            least = options["min_similarity"] or COVERS
            options[name] = [{"value": text, "min_similarity": least} for text in options[name]]
        asked = [one[0] if len(one) == 1 else {"any_of": one} for one in points]
        hits = list(adverts.iter_hits(asked, page_size=rng.choice([4, 30]), judge=0, **options))
        assert_same(hits, expected)
        hits_seen += len(hits)
    assert hits_seen > 500


def test_a_hit_shows_the_passage_that_covers_each_point(adverts):
    text = (
        "# Baker 😀\r\n\r\n- Our café bakes sourdough bread every morning.\r\n- Dogs are welcome.\0"
    )
    adverts.insert([{"id": "baker", "text": text, "metadata": {"new": True}}])
    stored = adverts.get("baker")
    assert stored.text == text and stored.elements[0] == "Baker 😀"
    points = [{"any_of": ["welding", "sourdough"]}, "dogs are welcome"]
    reply = adverts.search(points, filter={"new": True})
    [hit] = reply.hits
    assert (reply.total, reply.guarantee, hit.size) == (None, "exact", len(stored.elements))
    assert [match.query for match in hit.matches] == ["sourdough", "dogs are welcome"]
    assert "sourdough" in hit.matches[0].stored and len(hit.matches[0].stored) < 20
    assert hit.matches[0].sentence == "Our café bakes sourdough bread every morning."
    assert all(text[match.start : match.end] == match.stored for match in hit.matches)
    assert sum(match.distance for match in hit.matches) == pytest.approx(hit.distance)
    near = adverts.search(
        ["dogs", "welding"], min_similarity=0.5, max_missing=1, facets={"missing": 5}
    )
    assert near.hits[0].unmatched == ["welding"]
    assert [(facet.value, facet.count) for facet in near.facets.missing] == [
        ("welding", near.total)
    ]


def test_thresholds_of_single_points(adverts):
    with_dogs = {one["id"] for one in documents() if "Dogs" in one["text"]}
    dogs = {"value": "dogs are welcome", "min_similarity": 0.6}
    assert adverts.search([dogs]).total == len(with_dogs)
    ranked = adverts.search(["welding", dogs | {"required": True}], limit=99)
    assert ranked.total is None and set(ids(ranked)) == with_dogs


def test_a_phrase_is_the_mean_of_its_tokens_in_the_sentence():
    from sentence_transformers import SentenceTransformer

    reference, sentence = SentenceTransformer(DEFAULT_TEXT_MODEL), "Dogs like the cold office."
    embedder = load_embedder(DEFAULT_TEXT_MODEL, "auto")
    [vectors] = embedder.embed_with_spans([sentence], [[(10, 18)]], lambda done: None)
    phrase = reference.encode(sentence, output_value="token_embeddings")[3:5].mean(0).cpu().numpy()
    expected = [reference.encode(sentence), phrase / np.linalg.norm(phrase)]
    assert vectors == pytest.approx(np.array(expected), abs=1e-5)


def test_a_sentence_longer_than_the_model_reads_is_searched_to_its_end(db):
    collection = db.create_collection("long", kind="document", split="paragraphs")
    collection.insert([{"id": "a", "text": "1 + " * 150 + "sourdough"}])
    first, last = collection.get("a").elements
    assert last.endswith("sourdough") and len(first + last) == 608


def test_paging_survives_a_change_in_the_last_digits_of_the_points(adverts):
    first, expected = adverts.search(["baking"], limit=3), brute_force(adverts, [["baking"]])
    for shift in (1e-6, -2e-6):
        inside(adverts).kind.vocabulary.meanings(["baking"])[0].vector[:] += shift
        rest = adverts.search(["baking"], limit=99, cursor=first.next_cursor)
        assert_same(first.hits + rest.hits, expected)
    with pytest.raises(enfold.InvalidInput, match="another query"):
        adverts.search(["pets"], cursor=first.next_cursor)
    assert adverts.search(["baking"], closest=True).next_cursor is None


def test_edits_change_the_text_and_a_patch_embeds_nothing(adverts, monkeypatch):
    adverts.insert([{"id": "a", "text": "We sell tea. Dogs are welcome."}])
    adverts.update_sets([{"id": "a", "remove": ["Dogs are welcome."], "add": ["We weld steel."]}])
    assert adverts.get("a").text == "We sell tea. \n\nWe weld steel."
    before = adverts.search(["welding"], limit=1).hits[0]
    monkeypatch.setattr("enfold.engine.kinds.documents.kind.embed_documents", None)
    assert adverts.update_sets([{"id": "a", "add": ["We sell tea."]}]).updated == 0
    assert adverts.update_sets([{"id": "a", "metadata": {"open": True}}]).updated == 1
    [after] = adverts.search(["welding"], filter={"open": True}).hits
    assert (before.id, after.matches) == ("a", before.matches)


def test_a_dump_restores_the_same_answers_without_embedding(db, adverts, tmp_path, monkeypatch):
    export(inside(adverts), dump := io.BytesIO())
    (path := tmp_path / "dump.jsonl").write_bytes(dump.getvalue())
    monkeypatch.setattr("enfold.engine.kinds.documents.kind.embed_documents", None)
    Load(db._engine, "copy").run([path], Reading())
    copy = db.collection("copy")
    assert list(copy.iter_sets()) == list(adverts.iter_sets())
    assert copy.search(POINTS).hits == adverts.search(POINTS).hits
    monkeypatch.undo()
    assert copy.insert([adverts.get("0")]).updated == 1
    path.write_bytes(dump.getvalue().replace(b'"passages":"AAAA', b'"passages":"zzzz', 1))
    with pytest.raises(enfold.InvalidInput, match="line 2: passages: the dump is damaged"):
        Load(db._engine, "broken").run([path], Reading())


@pytest.mark.parametrize("options", [{}, {"min_similarity": 0.4}, {"exclude": ["bicycles"]}])
def test_an_audit_confirms_an_answer_and_notices_a_lost_hit(db, adverts, options):
    trace = db._engine.traced(SearchRequest(collection="adverts", elements=["baking"], **options))
    answer, store, kind = Answer.of(trace, 0), db._engine.store, trace.snapshot.kind
    assert is_auditable(trace.searches[0].plan) and len(answer.seqs) >= 10
    verdicts = audit(store, kind, [answer, answer._replace(seqs=answer.seqs[1:])])
    assert verdicts == [(len(answer.seqs), 0, 0), (len(answer.seqs) - 1, 1, 0)]


def test_min_recall_learns_from_exact_searches_and_then_keeps_its_recall(db, monkeypatch):
    monkeypatch.setattr(shortlists, "LEAST_PASSAGES", 1000)
    rng, collection = np.random.default_rng(0), db.create_collection("many", kind="document")
    topics = rng.standard_normal((100, 384))

    def vectors(count):
        noisy = topics[rng.choice(100, count)] + rng.standard_normal((count, 384))
        return (noisy / np.linalg.norm(noisy, axis=1, keepdims=True)).astype("f4")

    passages = Passages("abcdefghijklmnop", list(range(16)), list(range(1, 17)))
    collection.insert(
        {"id": id, "text": EmbeddedDocument(passages, vectors(16))} for id in range(250)
    )
    queries = [vectors(2) for _ in range(60)]
    replies = [collection.search(query, limit=5, min_recall=0.8) for query in queries]
    assert [reply.guarantee for reply in replies] == ["exact"] * 32 + ["measured"] * 28
    exact = [set(ids(collection.search(query, limit=5))) for query in queries[32:]]
    found = sum(len(hits & {*ids(reply)}) for hits, reply in zip(exact, replies[32:], strict=True))
    assert found >= 0.8 * 5 * 28


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"elements": ["a"]}, r"sets\[1\].elements: a set of this collection has text"),
        ({}, r"sets\[1\].text: Field required"),
        ({"text": ["a"]}, r"sets\[1\].text: must be a string"),
        ({"text": "\ud800"}, "half a surrogate pair"),
        ({"text": "a" * (MAX_CHARACTERS + 1)}, "at most 2,000,000 characters"),
    ],
)
def test_a_bad_document_stores_nothing(db, new, message):
    collection = db.create_collection("notes", kind="document")
    with pytest.raises(enfold.InvalidInput, match=message):
        collection.insert([{"id": "good", "text": "Fine."}, {"id": "bad"} | new])
    assert collection.info().count == 0 and collection.search(["fine"]).hits == []


def test_mistakes_are_named(db, adverts):
    for call, message in [
        (lambda: adverts.search(["tea", " "]), r"elements\[1\]: must not be blank"),
        (lambda: adverts.search(["tea"], exclude=["a " * 600]), r"exclude\[0\]: .* is longer"),
        (lambda: adverts.search(["tea"], verify=False), "verify: a ranking"),
        (lambda: adverts.search(["tea"], strict_terms=True), "does not apply to documents"),
        (lambda: db.create_collection("y").search(["tea"], judge=1), "judge: does not apply"),
        (lambda: db.create_collection("y").review(["tea"]), "only documents have verdicts"),
        (lambda: db.create_collection("x", split="clauses"), "split: does not apply to tokens"),
        (lambda: db.create_collection("x", kind="document", metric="l2"), "always cosine"),
        (lambda: db.create_collection("x", kind="document", dim=5), "the text model gives 384"),
        (lambda: db.create_collection("y").insert([{"id": 1, "text": "a"}]), "has elements in"),
    ]:
        with pytest.raises(enfold.InvalidInput, match=message):
            call()


@pytest.mark.usefixtures("each_database")
def test_over_http(http):
    assert http.put("/collections/notes", json={"kind": "document"}).json()["split"] == "phrases"
    sets = [{"id": "a", "text": "We sell tea.\0 Dogs are welcome."}, {"id": "b", "text": "No."}]
    http.post("/containment/insert", json={"collection": "notes", "sets": sets}).raise_for_status()
    reply = http.post("/containment/search", json={"collection": "notes", "elements": ["pets"]})
    [match] = reply.json()["hits"][0]["matches"]
    assert sets[0]["text"][match["start"] : match["end"]] == match["stored"]
    assert match["sentence"] == "Dogs are welcome."
    assert http.get("/collections/notes/sets/a").json()["text"] == sets[0]["text"]


@pytest.mark.parametrize("split", ["phrases", "clauses"])
def test_edits_take_whole_sentences_and_each_copy_of_one(db, split):
    notes = db.create_collection("notes", kind="document", split=split)
    longer = "Python support, which customers asked for, arrives shortly."

    def edited(text, **edit):
        notes.insert([{"id": 1, "text": text}])
        notes.update_sets([{"id": 1} | edit])
        return notes.get(1).text

    assert edited(f"{longer}\n\nPython support", remove=["Python support"]) == f"{longer}\n\n"
    assert "Python support" in notes.get(1).elements
    with pytest.raises(enfold.InvalidInput, match=r"^sets\[0\].remove: .* part of the sentence"):
        edited(longer, remove=["Python support"])
    with pytest.raises(enfold.InvalidInput, match="'support' is only part of the sentence"):
        edited(longer, remove=["support"])
    assert notes.get(1).text == edited(longer, remove=["hon supp", "Absent."]) == longer
    assert edited(longer, add=["Python support"]) == f"{longer}\n\nPython support"
    twice = "Call us. We sell tea. Call us."
    assert edited(twice, remove=["Call us."]) == " We sell tea. "
    assert edited(twice, remove=[" We sell tea. Call us."]) == "Call us. "
    assert edited(twice, remove=["Call us."], add=["Call us."]) == " We sell tea. \n\nCall us."
    assert edited(twice, add=["We sell tea. Call us.", "Go.", "Go."]) == f"{twice}\n\nGo."


def test_in_a_multiset_of_passages_an_edit_concerns_one_copy(db):
    notes = db.create_collection("notes", kind="document", multiset=True)
    notes.insert([{"id": 1, "text": "Call us. We sell tea. Call us."}])
    notes.update_sets([{"id": 1, "remove": ["Call us."], "add": ["We sell tea."]}])
    assert notes.get(1).text == " We sell tea. Call us.\n\nWe sell tea."


def test_excluding_by_likeness_under_a_lexicon(db):
    notes = db.create_collection("notes", kind="document", lexicons=["tech"])
    notes.insert([{"id": 1, "text": "Python. Dogs."}, {"id": 2, "text": "Python. Tea."}])
    dogs = {"value": "dogs", "min_similarity": 0.6}
    [hit] = notes.search(["Python"], exclude=[dogs], judge=0).hits
    assert (hit.id, hit.unchecked) == ("2", None)
