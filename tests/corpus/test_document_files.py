import io
import tarfile
import zipfile
from pathlib import Path

import pytest

import enfold
from enfold.corpus import staging
from enfold.corpus.load import Load, preview, staged_files
from enfold.corpus.reading import Reading
from enfold.model.embedder import Embedder
from live import command
from support import ids

SAMPLES = Path(__file__).with_name("samples")
DOCUMENTS = {"kind": "document"}


@pytest.fixture
def notes(tmp_path):
    (folder := tmp_path / "notes" / "food").mkdir(parents=True)
    (folder / "bread.MD").write_bytes(b"\xef\xbb\xbf# Bread\r\n\r\nFeed the sourdough starter.")
    (folder.parent / "bike.txt").write_text("Oil the bicycle chain.", "utf-16")
    (folder.parent / "empty.txt").touch()
    (folder.parent / ".draft.txt").write_text("Hidden.")
    (folder.parent / "photo.png").write_bytes(b"\x89PNG")
    return folder.parent


def test_each_text_file_of_a_folder_is_a_document(db, notes):
    loaded = Load(db._engine, "notes", DOCUMENTS).run([notes], Reading(), train=False)
    unread, empty = loaded.preview.warnings
    assert "Left out are 1 .txt, 1 .png: '.draft.txt', 'photo.png'." in unread
    assert empty == "1 of the sets is empty."
    collection = db.collection("notes")
    assert [(one.id, one.text, one.metadata) for one in collection.iter_sets()] == [
        ("bike.txt", "Oil the bicycle chain.", {"folder": "."}),
        ("empty.txt", "", {"folder": "."}),
        (
            "food/bread.MD",
            "# Bread\r\n\r\nFeed the sourdough starter.",
            {"title": "Bread", "folder": "food"},
        ),
    ]
    assert ids(collection.search(["baking"])) == ["food/bread.MD", "bike.txt"]


def test_what_cannot_be_read_in_a_folder_stops_the_load(notes, monkeypatch):
    (link := notes / "gone.txt").symlink_to("nowhere.txt")
    with pytest.raises(enfold.InvalidInput, match=r"gone\.txt: No such file"):
        preview([notes], Reading(), DOCUMENTS)
    link.unlink()
    listed = Path.iterdir

    def refuse(folder):  # No mode keeps root out.
        if folder.name == "food":
            raise PermissionError(13, "Permission denied", str(folder))
        return listed(folder)

    monkeypatch.setattr(Path, "iterdir", refuse)
    with pytest.raises(enfold.InvalidInput, match="food: Permission denied"):
        preview([notes], Reading(), DOCUMENTS)


def test_a_load_of_a_table_goes_on_where_it_stopped(db, tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "TEXT_BYTES", 30)
    plots = [f'A dog, "Rex {number}",\nfinds a home.' for number in range(5)]
    rows = [
        f'{year},"{plot.replace(chr(34), 2 * chr(34))}"' for year, plot in enumerate(plots, 1990)
    ]
    (path := tmp_path / "films.csv").write_text("\n".join(["year,plot", *rows]))

    def interrupt(task, done, total):
        if task == "Storing" and done >= 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Load(db._engine, "films", DOCUMENTS, progress=interrupt).run([path], Reading(text="plot"))
    loaded = Load(db._engine, "films", DOCUMENTS).run([path], Reading(text="plot"), train=False)
    assert (loaded.resumed_after, loaded.inserted, loaded.updated) == (2, 5, 0)
    stored = [(one.id, one.text, one.metadata) for one in db.collection("films").iter_sets()]
    assert stored == [(str(at + 1), plot, {"year": 1990 + at}) for at, plot in enumerate(plots)]


def test_mistakes_name_the_file_and_the_remedy(notes, tmp_path):
    (table := tmp_path / "films.csv").write_text("title,plot\nUp,A house flies.\n")
    (lines := tmp_path / "films.jsonl").write_text('{"text": "Fine."}\n{"text": ["a"]}\n')
    (notes / "old.txt").write_bytes("Café".encode("cp1252"))
    (empty := tmp_path / "empty").mkdir()
    for path, reading, settings, message in [
        (notes, Reading(), DOCUMENTS, "old.txt: is not utf-8; name its encoding with --encoding"),
        (notes, Reading(), {"kind": "token"}, "is a folder; .* pass --kind document"),
        (empty, Reading(), DOCUMENTS, "holds no files that end in .pdf, .docx"),
        (table, Reading(), DOCUMENTS, "holds the texts with --text: 'title', 'plot'"),
        (table, Reading(text="story"), DOCUMENTS, "--text: there is no column 'story'"),
        (table, Reading(text="plot"), {"kind": "token"}, "--text is for documents"),
        (lines, Reading(), DOCUMENTS, "line 2: text: must be a string"),
    ]:
        with pytest.raises(enfold.InvalidInput, match=message):
            preview([path], reading, settings)


def read(*paths, **reading):
    """By id, without being told the kind."""
    with staged_files(paths, Reading(**reading), {}) as (files, staged):
        assert files.settings.kind == "document"
        return {one.pop("id"): one for one in staged.sets()}


def written(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [folder / name for name in files]


def test_files_folders_and_archives_are_known_for_documents(tmp_path):
    files = {"a/cv.pdf": (SAMPLES / "cv.pdf").read_bytes(), "é.txt": "Oil it.", "b.md": "Bake."}
    junk = {"photo.png": b"\x89PNG", "~$b.docx": "x", "__MACOSX/a/cv.pdf": "x", ".git/c.md": "x"}
    written(folder := tmp_path / "all", files | junk)
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name, content in (files | junk).items():
            archive.writestr(name, content)
    with tarfile.open(tmp_path / "all.tar.gz", "w:gz") as tar:
        tar.add(folder, ".")
    loaded = read(folder)
    assert loaded.keys() == files.keys()
    assert loaded["a/cv.pdf"]["metadata"] == {"title": "Ada Jensen - CV", "folder": "a"}
    assert loaded["a/cv.pdf"]["text"].startswith("# Ada Jensen - CV\n\n# Ada Jensen\n")
    assert read(tmp_path / "all.zip") == read(tmp_path / "all.tar.gz") == loaded
    assert read(folder / "b.md", folder / "é.txt").keys() == {"b.md", "é.txt"}
    assert preview([folder / "é.txt"], Reading()).kind == "token"


def test_files_of_one_name_get_their_folders(tmp_path):
    paths = written(tmp_path, {"x/n/cv.md": "One.", "y/n/cv.md": "Two.", "y/n/other.md": "Three."})
    texts = {id: one["text"] for id, one in read(*paths, paths[0]).items()}
    assert texts == {"x/n/cv.md": "One.", "y/n/cv.md": "Two.", "other.md": "Three."}
    assert read(tmp_path / "x/n", tmp_path / "y/n").keys() == {
        "x/n/cv.md",
        "y/n/cv.md",
        "n/other.md",
    }


@pytest.mark.parametrize(
    ("front", "metadata"),
    [
        (
            "---\r\ntitle: 'Chef: nights'\r\nland: NO\r\nzip: 0123\r\nv: 1.10\r\npay: 30\r\n"
            "open: true\r\nfrom: 2024-05-01\r\ntags: [a, '2']\r\nnone:\r\n---\r\n",
            {"title": "Chef: nights", "land": "NO", "zip": "0123", "v": "1.10", "pay": 30}
            | {"open": True, "from": "2024-05-01", "tags": ["a", "2"]},
        ),
        ('+++\ntitle = "Chef"\nfrom = 2024-05-01\n+++\n', {"title": "Chef", "from": "2024-05-01"}),
        ("---\rtown: Odense\r---\r", {"town": "Odense"}),
        ("---\ntitle: Chef: nights\n---\n", {"title": "Chef: nights"}),  # It is no YAML.
        ("---\na: &a [*a]\n---\n# Chef\n", {"title": "Chef"}),
        ("---\nJust a rule.\n\n---\n", {}),
    ],
)
def test_front_matter_becomes_metadata(tmp_path, front, metadata):
    [document] = read(*written(tmp_path, {"a.md": front + "Cook."})).values()
    assert document == {"text": front + "Cook.", "metadata": metadata | {"folder": "."}}


def test_titles_are_searched_and_a_second_load_embeds_what_changed(db, tmp_path, monkeypatch):
    files = {
        "a.md": "---\ntitle: Bookkeeper\nsecret: zebra\n---\nThe post is part time.",
        "b.html": "<title>Baker</title><p>The post is full time.",
    }
    written(folder := tmp_path / "jobs", files)
    [table] = written(tmp_path, {"jobs.csv": "id,Title,text\nc,Welder,The post is new.\n"})
    for path in (folder, table):
        Load(db._engine, "jobs").run([path], Reading(), train=False)
    jobs = db.collection("jobs")
    for point, found in {
        "bookkeeper": ["a.md"],
        "baker": ["b.html"],
        "welder": ["c"],
        "zebra": [],
    }.items():
        assert ids(jobs.search([point], min_similarity=0.8)) == found
    embed, embedded = Embedder.embed_with_spans, []
    monkeypatch.setattr(
        Embedder,
        "embed_with_spans",
        lambda self, texts, *others: embedded.extend(texts) or embed(self, texts, *others),
    )
    written(folder, {"a.md": "Dogs are welcome."})
    Load(db._engine, "jobs").run([folder], Reading(), train=False)
    assert embedded == ["Dogs are welcome."]


def test_files_that_cannot_be_read_are_named_as_bad_rows(tmp_path):
    written(folder := tmp_path / "cvs", {f"{at}.doc": b"\xd0\xcf\x11\xe0" for at in range(12)})
    written(folder, {"good.md": "Oil it."})
    asked = ("index", folder, "--collection", "c", "--no-train", "--data", tmp_path / "data")
    stopped, skipped = command(*asked), command(*asked, "--skip-bad-rows", "--prune")
    for said in (" ".join(stopped.stderr.split()), " ".join(skipped.stderr.split())):
        assert said.count("old format of Word's; save it as .docx or PDF") == 12
    assert "Nothing was loaded" in stopped.stderr and "1 sets added" in skipped.stdout
    assert skipped.returncode == 1 and "12 bad rows" in skipped.stderr
    written(folder, {"good.md": b"\xe9", "new.md": "Bake."})
    assert "would be deleted" in command(*asked, "--skip-bad-rows", "--prune", "--force").stderr


def test_an_archive_of_the_page_may_not_unpack_to_too_much(tmp_path):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.md", " " * (9 << 20))
    with pytest.raises(enfold.InvalidInput, match="unpacks to more than"):
        read(*written(tmp_path, {"a.zip": packed.getvalue()}), most_bytes=64 << 20)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("You will drive a forklift.\nThe shift starts at four.\n", "document"),
        ("We bake bread every morning, and sell\nit in the square. Come early!", "document"),
        ("milk eggs bread\nmilk butter\n", "token"),
        ("flour, sugar, brown eggs.\nrice, peas, salt, dried limes.\n", "token"),
        ("id\telements\tnote\n1\ta|b\tIt sells very well.\n2\tc\tIt is new here.\n", "token"),
        ("id,elements,note\n1,a,It sells very well.\n2,c,It is new in the shop.\n", "token"),
    ],
)
def test_a_lone_text_file_is_a_document_if_it_is_prose(tmp_path, text, kind):
    (path := tmp_path / "one.txt").write_text(text)
    assert preview([path], Reading()).kind == kind
    assert preview([path], Reading(separator="space", shape="rows")).kind == "token"
