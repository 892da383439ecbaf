"""Data that a release stored opens in every later release.

Each archive is a data folder that a release wrote. Never write one again.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import alembic.command
import alembic.config
import pytest
import sqlalchemy as sa

import enfold
from live import command, service
from support import ids

FORMATS = Path(__file__).parent
REVISIONS = {"1.zip": "0001", "2.zip": "0004", "3.zip": "0005", "4.zip": "0008"}
STORED = {
    "tokens": (["a", "a"], ["a", "a", "b"]),
    "texts": (["tomatos"], ["Tomatoes", "rice"]),
    "points": ([[0, 1.01]], [[0, 1], [2, 3]]),
    "descriptors": ([[1.01] * 12], [[1] * 12, [2] * 12]),
}
# What the first release gave for 1.zip, with `min_overlap` 0 and `limit` 1.
CURSORS = {
    "tokens": (["a", "z"], "WzEsImE3MTdmZmYzMzRhYmI0NzYiLFsxLDEsMC4wLDEsW11dXQ=="),
    "texts": (
        ["tomatos", "risotto rice"],
        "WzEsImEyNzQwZDMwNGIxNjRkMjAiLFsxLDEsMC4xMTYwNDM2NDAwOTY5MDQ3MSw0LFswXV1d",
    ),
    "points": (
        [[0, 1.01]],
        "WzEsIjAwNzU1NWIyMGIyZTIyYjIiLFswLDEsMC4wMDk5OTk5OTA0NjMyNTY4MzYsNyxbXV1d",
    ),
}


def assert_whole(db):
    for name, (query, elements) in STORED.items():
        collection = db.collection(name)
        assert collection.info().encoder.trained
        assert [stored.id for stored in collection.iter_sets()] == ["0", "1"]
        first = collection.get(0)
        assert (first.elements, first.metadata) == (elements, {"year": 2026})
        collection.insert([{"id": "new", "elements": elements}])
        assert ids(collection.search(query)) == ["0", "new"]


@pytest.mark.parametrize("with_index", [True, False])
@pytest.mark.parametrize("archive", REVISIONS)
def test_every_released_format_opens(tmp_path, archive, with_index):
    shutil.unpack_archive(FORMATS / archive, tmp_path)
    if not with_index:
        shutil.rmtree(tmp_path / "index")
    with enfold.open(tmp_path) as db:
        assert_whole(db)


def copy_as_released(file, url, revision):
    """Makes the tables that the revision had, and gives them the rows of a SQLite file."""
    source = sa.create_engine(f"sqlite:///{file}", poolclass=sa.NullPool)
    target = sa.create_engine(url.replace("://", "+psycopg://", 1), poolclass=sa.NullPool)
    with source.connect() as reading, target.begin() as writing:
        config = alembic.config.Config(attributes={"connection": writing})
        config.set_main_option("script_location", "enfold:migrations")
        alembic.command.upgrade(config, revision)
        (schema := sa.MetaData()).reflect(reading)
        for table in schema.sorted_tables:
            rows = reading.execute(table.select()).mappings().all()
            if rows and table.name != "enfold_format":
                writing.execute(
                    sa.Table(table.name, sa.MetaData(), autoload_with=writing).insert(), rows
                )
        for table, column in (("collections", "id"), ("sets", "seq")):
            sequence = f"pg_get_serial_sequence('{table}', '{column}')"
            writing.exec_driver_sql(f"SELECT setval({sequence}, max({column})) FROM {table}")


@pytest.mark.parametrize("archive", REVISIONS)
def test_every_released_format_opens_on_postgres(on_postgres, tmp_path, archive):
    shutil.unpack_archive(FORMATS / archive, tmp_path)
    copy_as_released(tmp_path / "enfold.db", on_postgres, REVISIONS[archive])
    (tmp_path / "enfold.db").unlink()
    with enfold.open(tmp_path) as db:
        assert_whole(db)


@pytest.mark.parametrize("dump", sorted(FORMATS.glob("dump-*.jsonl")), ids=lambda path: path.stem)
def test_every_released_dump_restores(each_database, tmp_path, dump):
    assert command("index", dump, "--collection", "old", "--data", tmp_path).returncode == 0
    with enfold.open(tmp_path) as db:
        assert ids(db.collection("old").search(["eggplant"])) == ["2"]
        assert db.collection("old").get(1).metadata == {"year": 2024}


def test_a_removed_rule_is_taken_out_of_saved_searches(tmp_path):
    shutil.unpack_archive(FORMATS / "2.zip", tmp_path)
    with closing(sqlite3.connect(tmp_path / "enfold.db")) as connection, connection:
        connection.execute("UPDATE searches SET body = json_set(body, '$.mirror_within', NULL)")
    dump = tmp_path / "dump.jsonl"
    released = (FORMATS / "dump-2.jsonl").read_text("utf-8")
    dump.write_text(released.replace('"search":{', '"search":{"mirror_within":null,'), "utf-8")
    assert command("index", dump, "--collection", "dumped", "--data", tmp_path).returncode == 0
    with enfold.open(tmp_path) as db:
        for collection in map(db.collection, ("baskets", "dumped")):
            assert "mirror_within" not in collection.get_search("veg").options
            assert [found.id for found in collection.match(["aubergine"]).searches] == ["veg"]


def test_creating_again_leaves_the_rules_that_are_not_given(db):
    db.create_collection("c").update(aliases=[["a", "b"]])
    assert db.create_collection("c").info().aliases == [["a", "b"]]
    with pytest.raises(enfold.Conflict, match="aliases"):
        db.create_collection("c", aliases=[])


def test_what_format_2_added_opens(tmp_path):
    shutil.unpack_archive(FORMATS / "2.zip", tmp_path)
    cursor = "WzIsIjllY2U1NGYyZDc1NmRkNjgiLFswLDEsMC4wLDEzLFtdLDAuMCwyMDI0XV0="
    with enfold.open(tmp_path) as db:
        baskets, notes = db.collection("baskets"), db.collection("notes")
        assert ids(baskets.search(["eggs"], sort="year", cursor=cursor)) == ["2"]
        cursor = "WzIsIjlhZThhODBlMzA1MjJhOWEiLFsxLDEsMC4xMTYwNDM2OTU2ODUyMjA4"
        cursor += "OCw0LFsidG9tYXRvZXMiXSwwLjAsbnVsbF1d"
        texts, asked = db.collection("texts"), ["tomatos", "risotto rice"]
        assert ids(texts.search(asked, min_overlap=0, cursor=cursor)) == ["1"]
        assert ids(baskets.search(["eggplant"])) == ["2"]
        assert [found.id for found in baskets.match(["aubergine"]).searches] == ["veg"]
        assert notes.get("n").text == "Cats purr. Ships sail."
        assert ids(notes.search(["boats"])) == ["n"]
        assert notes.info().dtype == "float32"
        [hit] = notes.search(["boats sail", {"value": "Cats", "required": True}]).hits
        assert [(one.verdict, one.by) for one in hit.points] == [("met", "model"), ("met", "words")]


def test_what_format_3_added_opens(tmp_path):
    shutil.unpack_archive(FORMATS / "3.zip", tmp_path)
    with enfold.open(tmp_path) as db:
        assert ids(db.collection("nightly").search(["b"], changed_since=1798711698655590)) == ["3"]
    (export := tmp_path / "export.csv").write_text("id,elements\n1,a;b\n2,b;c\n3,b;d\n")
    load = command("index", export, "--collection", "nightly", "--prune", "--data", tmp_path)
    assert load.returncode == 1 and "split by bar" in " ".join(load.stderr.split())


def test_what_format_4_added_opens(tmp_path):
    shutil.unpack_archive(FORMATS / "4.zip", tmp_path)
    key = "enfold_41530738f590837de146c5b7b83f0911761bd8afbdbc7470351c9247bce73fee"
    cursor = (
        "WzMsIjNkOTUxZWYwYTZlYzBjM2MiLFswLFtbLTAuMCwwLjAsMC42OTQ4MDA0NjQ4ODkxNDMsMjBdLFstMC4wLDAu"
        "MCwwLjc4OTkwNzQ4NzU4NjkzNzMsMjFdXSwiV3pJc0ltWXpNekU0TkdKaVpqRmpaRE0wTldRaUxGc3dMREVzTUM0"
        "M09EazVNRGMwT0RjMU9EWTVNemN6TERJeExGdGRMREF1TUN4dWRXeHNYVjA9IixudWxsLG51bGxdXQ=="
    )
    command("index", tmp_path / "cvs.jsonl", "--collection", "dumped", "--data", tmp_path)
    with enfold.open(tmp_path) as db:
        assert ids(db.collection("cvs").search(["speaks German"], cursor=cursor)) == ["bo", "cy"]
        for cvs in map(db.collection, ("cvs", "dumped")):
            assert cvs.info().dtype == "int8"
            assert ids(cvs.search([{"value": "Python", "required": True}])) == ["cy"]
        assert ids(db.collection("gerichte").search([], exclude=["Milch"])) == ["1"]
    with service(tmp_path, api_key="operator") as url, enfold.connect(url, key=key) as db:
        assert [info.name for info in db.collections()] == ["cvs"]


def test_a_walk_goes_on_from_a_cursor_of_the_first_release(tmp_path):
    shutil.unpack_archive(FORMATS / "1.zip", tmp_path)
    with enfold.open(tmp_path) as db:
        for name, (query, cursor) in CURSORS.items():
            assert ids(db.collection(name).search(query, min_overlap=0, cursor=cursor)) == ["1"]
        page = db.collection("tokens").sets(
            cursor="WzEsIjllNzUxMTdlMzQyZTM1MGQiLFswLDAsMCwxLFtdXV0="
        )
        assert [stored.id for stored in page.sets] == ["1"]
