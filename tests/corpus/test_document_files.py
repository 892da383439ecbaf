from pathlib import Path

import pytest

import enfold
from enfold.corpus import staging
from enfold.corpus.load import Load, preview
from enfold.corpus.reading import Reading
from support import ids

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
        ("food/bread.MD", "# Bread\r\n\r\nFeed the sourdough starter.", {"folder": "food"}),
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
        (notes, Reading(), {}, "is a folder; .* pass --kind document"),
        (empty, Reading(), DOCUMENTS, "holds no files that end in .txt, .md"),
        (table, Reading(), DOCUMENTS, "holds the texts with --text: 'title', 'plot'"),
        (table, Reading(text="story"), DOCUMENTS, "--text: there is no column 'story'"),
        (table, Reading(text="plot"), {"kind": "token"}, "--text is for documents"),
        (lines, Reading(), DOCUMENTS, "line 2: text: must be a string"),
    ]:
        with pytest.raises(enfold.InvalidInput, match=message):
            preview([path], reading, settings)
