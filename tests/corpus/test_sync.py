"""`enfold sync`, from a real PostgreSQL and from SQLite."""

import random
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager
from itertools import count

import psycopg
import pytest

import enfold
from enfold.corpus.sync import buckets
from enfold.engine.storage.store import Store
from live import command, service
from postgres_server import PostgresServer
from support import ENFOLD, client_of, free_port, metric, wait_until

RECIPES = """
    CREATE TABLE recipes (
        id int PRIMARY KEY, items text[], title text, changed timestamptz DEFAULT now()
    );
    INSERT INTO recipes SELECT n, ARRAY['salt', 'item ' || n], 'dish ' || n, '2020-01-01 12:00Z'
    FROM generate_series(1, 20) AS n
"""
FOLLOWING = "--table", "recipes", "--elements", "items", "--changed", "changed"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with service(folder) as url, enfold.open(folder) as db:
        yield db, {"--data": folder, "--url": url}


@pytest.fixture
def db(served):
    yield (database := served[0])
    for info in database.collections():
        database.drop_collection(info.name)


@pytest.fixture
def source(postgres):
    return postgres.new_database()


@pytest.fixture
def sql(source):
    with psycopg.connect(source, autocommit=True) as connection:
        connection.execute(RECIPES)
        yield connection.execute


@pytest.fixture
def place():
    return "--data"


@pytest.fixture
def sync(source, served, db, place):
    def run(*flags, url=source):
        where = place, served[1][place]
        done = command("sync", url, "--collection", "c", "--no-train", *flags, *where)
        assert bool(done.returncode) == bool(done.stderr.count("did not finish") or not done.stdout)
        return done.stdout + done.stderr

    return run


in_both_places = pytest.mark.parametrize("place", ["--data", "--url"])


def held(db):
    return {stored.id: stored.elements for stored in db.collection("c").iter_sets()}


def rows(sql):
    return {str(id): items for id, items in sql("SELECT id, items FROM recipes")}


def written_since(db, version):
    hits = db.collection("c").iter_hits([], changed_since=version)
    return sorted(int(hit.id) for hit in hits)


def version_of(db):
    return db.collection("c").search([]).version


@in_both_places
@pytest.mark.parametrize("flags, read", [(FOLLOWING, 3), (FOLLOWING[:4], 20)])
def test_it_writes_only_what_has_changed(sql, sync, db, flags, read):
    assert "20 sets added, 0 replaced, 0 deleted; 20 rows read" in sync(*flags)
    before = version_of(db)
    assert "0 sets added, 0 replaced, 0 deleted" in sync(*flags) and version_of(db) == before
    sql("UPDATE recipes SET items = '{jam}', changed = now() WHERE id = 3")
    sql("UPDATE recipes SET title = 'stew', changed = now() WHERE id = 4")
    sql("DELETE FROM recipes WHERE id = 5; INSERT INTO recipes VALUES (21, '{}')")
    assert f"1 sets added, 2 replaced, 1 deleted; {read} rows read" in sync(*flags)
    assert held(db) == rows(sql) and written_since(db, before) == [3, 4, 21]


def test_a_row_that_commits_late_is_not_missed(source, sql, sync, db):
    sync(*FOLLOWING)
    with psycopg.connect(source) as slow:
        slow.execute("UPDATE recipes SET items = '{late}', changed = now() WHERE id = 1")
        sql("UPDATE recipes SET items = '{early}', changed = now() WHERE id = 2")
        assert "1 replaced" in sync(*FOLLOWING)
    sql("INSERT INTO recipes VALUES (21, '{old}', '', '1999-01-01'), (22, '{none}', '', NULL)")
    assert "2 sets added, 1 replaced, 0 deleted; 3 rows read" in sync(*FOLLOWING)
    assert held(db) == rows(sql)


def test_two_changes_within_one_second_are_both_found(sql, sync, db, monkeypatch):
    def change(id, item):
        sql("UPDATE recipes SET items = %s, changed = %s WHERE id = %s", ([item], second, id))

    [[second]] = sql("SELECT date_trunc('second', now())")
    sync(*FOLLOWING)
    change(1, "first")
    with monkeypatch.context() as patch:
        patch.setattr("time.sleep", lambda _: (change(1, "second"), change(2, "first")))
        sync(*FOLLOWING)
    assert held(db)["1"] == ["second"]
    change(2, "second")
    monkeypatch.setattr("time.sleep", lambda _: None)
    sync(*FOLLOWING)
    assert held(db) == rows(sql)


SHAPES = {
    "json": "SELECT id, to_jsonb(items) AS elements, changed FROM recipes",
    "objects": """
        SELECT id, changed, (SELECT jsonb_agg(jsonb_build_object('name', item, 'grams', 1))
            FROM unnest(items) AS item) AS elements
        FROM recipes; """,
    "json in text": "SELECT id, to_json(items)::text AS elements, changed FROM recipes",
    "delimited": """
        SELECT id, array_to_string(items, ', ') AS elements, changed FROM recipes
        WHERE title NOT LIKE '% :any%' -- a remark""",
    "long": "SELECT id, unnest(items) AS elements, changed FROM recipes ORDER BY random()",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_same_sets(sql, sync, db, shape):
    flags = "--query", SHAPES[shape], "--changed", "changed"
    sync(*flags)
    # Read alone, these two rows would suggest another shape.
    sql("UPDATE recipes SET items = '{a;b}', changed = now() WHERE id IN (1, 2)")
    assert "2 replaced, 0 deleted; 2 rows read" in sync(*flags)
    db.collection("c").delete(9)
    assert "1 sets added, 0 replaced" in sync(*flags)  # which reads all the rows
    assert {id: set(items) for id, items in held(db).items()} == {
        id: set(items) for id, items in rows(sql).items()
    }


def test_columns_keep_their_types(sql, sync, db):
    query = """
        SELECT 'acme' AS tenant, '00000000-0000-0000-0000-000000000001'::uuid AS key,
            '{1,2}'::int[] AS elements, 1.50 AS price, 'NaN'::numeric AS nan, true AS yes,
            '31/01/2024' AS note, date '2024-01-31' AS day, '{"a": [1]}'::jsonb AS extra,
            timestamptz '2024-01-31 12:00+02' AS moment, interval '1 day' AS span,
            inet '127.0.0.1' AS host, '\\x00ff'::bytea AS bytes, NULL AS nothing
    """
    sql(
        "ALTER DATABASE {} SET timezone = 'Asia/Tokyo'".format(
            *sql("SELECT current_database()").fetchone()
        )
    )
    sync("--query", query, "--id", "tenant", "--id", "key")
    stored = db.collection("c").get("acme/00000000-0000-0000-0000-000000000001")
    assert stored.elements == ["1", "2"]
    assert stored.metadata == {
        "price": 1.5,
        "yes": True,
        "note": "31/01/2024",
        "day": "2024-01-31",
        "extra": {"a": [1]},
        "moment": "2024-01-31T10:00:00+00:00",
        "span": "P1D",
        "host": "127.0.0.1",
        "bytes": "00ff",
    }


def test_documents_are_followed(sql, sync, db):
    flags = "--query", "SELECT id, title, changed FROM recipes", "--text", "title", *FOLLOWING[4:]
    sync(*flags)
    sql("UPDATE recipes SET title = 'Bake the bread.', changed = now() WHERE id = 7")
    assert "1 replaced, 0 deleted; 1 rows read" in sync(*flags)
    assert db.collection("c").search(["baking"]).hits[0].id == "7"


@pytest.mark.parametrize("flags", [FOLLOWING, FOLLOWING[:4]])
def test_a_source_that_is_suddenly_empty_deletes_nothing(sql, sync, db, flags):
    sync(*flags)
    before = held(db)
    sql("UPDATE recipes SET items = '{}', changed = now()")
    assert "less than half as large" in sync(*flags)
    sql("DELETE FROM recipes WHERE id > 4")
    assert "16 of the 20 sets of c would go" in sync(*flags) and held(db) == before
    assert "4 replaced, 16 deleted" in sync(*flags, "--force")
    sql("TRUNCATE recipes")
    assert "recipes has no rows" in sync(*flags, "--force") and len(held(db)) == 4


def test_it_mends_what_others_did_to_the_collection_or_the_columns(sql, sync, db):
    sync(*FOLLOWING)
    db.collection("c").delete(1)
    assert "1 sets added, 0 replaced" in sync(*FOLLOWING)
    db.collection("c").insert([{"id": "stray", "elements": []}])
    assert "1 deleted; 0 rows read" in sync(*FOLLOWING)
    sql("ALTER TABLE recipes ADD stars int DEFAULT 3")
    assert "20 replaced" in sync(*FOLLOWING) and held(db) == rows(sql)


def test_a_key_with_a_filter_follows_only_its_own_sets(sql, source, tmp_path, monkeypatch):
    with service(tmp_path, api_key="full") as url, enfold.connect(url, key="full") as db:
        db.create_collection("c")
        for parity, tenant in enumerate(["acme", "rival"]):
            made = db.create_key(tenant, access="write", filter={"tenant": tenant})
            monkeypatch.setenv("ENFOLD_API_KEY", made.key)
            query = f"SELECT *, '{tenant}' AS tenant FROM recipes WHERE id % 2 = {parity}"
            flags = "--query", query, *FOLLOWING[2:], "--collection", "c", "--url", url
            done = command("sync", source, *flags)
            assert "10 sets added, 0 replaced, 0 deleted" in done.stdout, done.stderr
        sql("DELETE FROM recipes WHERE id = 1")
        assert "1 deleted; 0 rows read" in command("sync", source, *flags).stdout
        assert held(db) == rows(sql)
        with client_of(url) as http:
            http.headers["Authorization"] = "Bearer full"
            assert metric(http, "enfold_sync_lag_seconds", collection="c") > 0


MISTAKES = {
    'relation "nowhere" does not exist': ["--table", "nowhere"],
    "either --table or --query": [],
    "--changed: there is no column 'when'": [*FOLLOWING[:5], "when"],
    "a date cannot tell": [
        *("--query", "SELECT id, items, changed::date FROM recipes"),
        *FOLLOWING[4:],
    ],
    "two columns are named 'id'": ["--query", "SELECT id, * FROM recipes"],
    "each set has one element in 'title' so far": [*FOLLOWING[:3], "title"],
    "the query: id '7': big: must hold only finite numbers": [
        "--query",
        "SELECT id, items, CASE id WHEN 7 THEN 'inf'::float END AS big FROM recipes",
    ],
    "id '1': several rows have it": ["--query", "SELECT 1 AS id, items FROM recipes"],
    "read-only transaction": ["--query", "SELECT id, items, nextval('taken') FROM recipes"],
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_is_named_and_stores_nothing(sql, sync, db, cause):
    sql("CREATE SEQUENCE taken")
    assert cause in sync(*MISTAKES[cause]) and not db.collections()


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:s3cret@127.0.0.1:{port}/app",
        "postgresql://me@127.0.0.1:{port}/app?password=s3cret",
        "postgresql://me:s3cret/x@127.0.0.1:no/app",
        "absent://me:s3cret@127.0.0.1:{port}/app",
        "absent://me:a@s3cret@127.0.0.1:{port}/app",
        "me:s3cret",
    ],
)
def test_no_password_is_printed(sync, url):
    said = sync(*FOLLOWING, url=url.format(port=free_port()))
    assert "enfold: " in said and "s3cret" not in said and "fault in Enfold" not in said


class Killed(BaseException):
    pass


@pytest.mark.parametrize("flags", [FOLLOWING, FOLLOWING[:4]])
def test_no_kill_loses_or_repeats_a_change(sql, sync, db, monkeypatch, flags):
    """It is stopped before and after each of its commits in turn."""

    @contextmanager
    def until_killed(store):
        if next(moments) == moment:
            raise Killed
        with write(store) as transaction:
            yield transaction
        if next(moments) == moment:
            raise Killed

    write = Store.write
    monkeypatch.setattr("enfold.engine.collection.maintenance.reclaim", lambda *_: None)
    sync(*flags)
    for moment in count():
        before, moments = version_of(db), count()
        sql("UPDATE recipes SET items[1] = %s, changed = now() WHERE id = 1", [f"new {moment}"])
        sql("INSERT INTO recipes VALUES (%s, '{a,b}')", [100 + moment])
        sql("DELETE FROM recipes WHERE id = %s", [99 + moment if moment else 2])
        with monkeypatch.context() as patch:
            patch.setattr(Store, "write", until_killed)
            try:
                sync(*flags)
                break
            except Killed:
                between, early = version_of(db), written_since(db, before)
        sync(*flags)
        assert held(db) == rows(sql)
        assert sorted(early + written_since(db, between)) == [1, 100 + moment]
    assert moment >= 6


def test_sqlite_is_followed_through_random_changes(sync, db, tmp_path, monkeypatch):
    monkeypatch.setattr(buckets, "BUCKETS", 32)
    monkeypatch.setattr(buckets, "_IDS_PER_STATEMENT", 2)
    url, chance = f"sqlite:///{tmp_path}/shop.db", random.Random(0)
    flags = "--table", "lines", "--id", "shop", "--id", "n", "--elements", "item", "--changed", "v"
    assert "there is no file" in sync(*flags, url=url) and not (tmp_path / "shop.db").exists()
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as shop:
        shop.execute("CREATE TABLE lines (shop, n, item, v, PRIMARY KEY (shop, n, item))")
        assert "0 sets added" in sync(*flags, url=url)
        for step in range(12):
            for _ in range(3 if step else 60):
                line = chance.choice("ab"), chance.randrange(20), chance.choice("pqrs"), step
                shop.execute("REPLACE INTO lines VALUES (?, ?, ?, ?)", line)
            shop.execute("DELETE FROM lines WHERE n = ? AND item < 's'", [chance.randrange(20)])
            sync(*flags, url=url)
            lines = {f"{id}/{item}" for id, items in held(db).items() for item in items}
            assert lines == {
                "/".join(map(str, row[:3])) for row in shop.execute("SELECT * FROM lines")
            }


def test_every_survives_the_restart_of_either_side(postgres, tmp_path):
    def change(item):
        with psycopg.connect(source) as connection:
            connection.execute(
                "UPDATE recipes SET items[1] = %s, changed = now() WHERE id = 1", [item]
            )

    def has(item):
        return (
            http.post("/containment/search", json={"collection": "c", "elements": [item]})
            .json()
            .get("total")
        )

    own, port, log = PostgresServer(), free_port(), tmp_path / "log"
    with psycopg.connect(source := own.new_database()) as connection:
        connection.execute(RECIPES)
    flags = "--collection", "c", "--no-train", "--every", "0.1", "--url", f"http://127.0.0.1:{port}"
    with log.open("w") as output:
        syncing = subprocess.Popen([ENFOLD, "sync", source, *FOLLOWING, *flags], stderr=output)
    try:
        with service(tmp_path / "data", port) as url, client_of(url) as http:
            wait_until(lambda: metric(http, "enfold_sync_lag_seconds", collection="c"), 60)
            own.crash()
            crashed = time.time()
            wait_until(lambda: "cannot read recipes" in log.read_text(), 60)
            assert time.time() - crashed <= metric(http, "enfold_sync_lag_seconds")
            own.start()
            change("jam")
            wait_until(lambda: has("jam"), 60)
            log.write_text("")
        change("tea")
        wait_until(lambda: "cannot reach" in log.read_text(), 60)
        with service(tmp_path / "data", port) as url, client_of(url) as http:
            wait_until(lambda: has("tea"), 60)
            syncing.send_signal(signal.SIGTERM)
            assert syncing.wait(60) == 0
    finally:
        syncing.kill()
        own.remove()
