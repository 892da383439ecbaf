"""PostgreSQL as people run it: behind a pooler, under any of libpq's URLs, and shared."""

import logging
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import psycopg
import pytest
import sqlalchemy as sa

import enfold
from enfold.engine.storage import postgres_pool
from enfold.engine.storage.postgres import PostgresStore
from enfold.engine.storage.postgres_url import parameters_of
from postgres_server import PGBOUNCER
from support import free_port, ids, numbered, require, wait_until


def test_pgbouncer_in_transaction_mode_serves_all_and_keeps_no_setting(
    postgres, on_postgres, tmp_path, monkeypatch
):
    require(PGBOUNCER, "PgBouncer")
    with psycopg.connect(on_postgres, autocommit=True) as direct:
        direct.execute(f"ALTER DATABASE {direct.info.dbname} SET synchronous_commit = off")
    with postgres.pooler(on_postgres, free_port()) as url:
        monkeypatch.setenv("ENFOLD_DATABASE_URL", url)
        with enfold.open(tmp_path) as db:
            shared = db.create_collection("c", auto_train=False)

            def write_and_read(client):
                for turn in range(8):
                    id = f"{client}:{turn}"
                    shared.insert([{"id": id, "elements": [id]}])
                    assert ids(shared.search([id])) == shared.get(id).elements == [id]

            with ThreadPoolExecutor(4) as clients:
                list(clients.map(write_and_read, range(4)))
            settings = (
                "SELECT current_setting('lock_timeout'), current_setting('synchronous_commit')"
            )
            with db._engine.store.write() as transaction:
                assert transaction._execute(sa.text(settings)).one() == ("2min", "on")
            # Two open transactions take both of the pooler's connections to the server.
            with psycopg.connect(url) as one, psycopg.connect(url) as other:
                for neighbour in (one, other):
                    assert neighbour.execute(settings).fetchone() == ("0", "off")
                    assert not neighbour.execute("SELECT * FROM pg_prepared_statements").fetchall()


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://enfold@{socket}/{name}",
        "postgres://enfold@127.0.0.1:{closed},{socket}:5432/{name}",
        "postgresql:///{name}?user=enfold&host={folder}/none,{folder}&port=5432",
        "postgresql+psycopg://enfold@/{name}?host=127.0.0.1:{closed}&host={folder}:5432",
        "host={folder} user=enfold dbname={name}",
    ],
)
def test_each_form_of_url_reaches_the_database(postgres, on_postgres, form):
    name, folder = parameters_of(on_postgres)["dbname"], postgres.folder
    url = form.format(name=name, folder=folder, socket=quote(folder, safe=""), closed=free_port())
    store = PostgresStore(url)
    assert store.fetch(sa.text("SELECT current_database()")) == [(name,)]
    store.close()


def test_of_several_hosts_the_primary_is_taken_and_passwords_stay_as_they_were():
    several = parameters_of("postgresql://u:p%40ss@a:1,[::1]:2/d?connect_timeout=3")
    wanted = {"host": "a,::1", "port": "1,2", "password": "p@ss", "connect_timeout": "3"}
    assert several.items() >= (wanted | {"target_session_attrs": "primary"}).items()
    assert parameters_of("postgresql://u:a/b?c%@host/d")["password"] == "a/b?c%"


@pytest.mark.parametrize(
    "url",
    [
        "mysql://u:secret@h/d",
        "postgresql://u:secret@h:x/d",
        "postgresql://u:secret/@a,b/d",
        "secret",
    ],
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(enfold.InvalidInput, match="ENFOLD_DATABASE_URL") as refusal:
        parameters_of(url)
    assert "secret" not in str(refusal.value)


def test_a_server_that_is_not_there_is_named_once(tmp_path, caplog):
    with pytest.raises(enfold.StorageError, match="No such file"):
        PostgresStore(f"postgresql://enfold@/d?host={tmp_path}")
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_idle_connections_are_given_back(on_postgres, tmp_path, monkeypatch):
    monkeypatch.setattr(postgres_pool, "IDLE_SECONDS", 0.05)
    others = """
        SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
        AND backend_type = 'client backend' AND pid <> pg_backend_pid()
    """
    with enfold.open(tmp_path) as db, psycopg.connect(on_postgres, autocommit=True) as watcher:
        db.create_collection("c").insert(numbered([["a"]]))
        store = db._engine.store
        with store.read(), store.read(), store.read():
            assert watcher.execute(others).fetchone()[0] >= 3
        wait_until(lambda: watcher.execute(others).fetchone() == (0,), 30)
        assert db.collection("c").search(["a"]).total == 1
        monkeypatch.setattr(postgres_pool, "IDLE_SECONDS", 1000)
        db.close()
        assert store.latest("c").version == 1  # as a thread that ends late might ask
        wait_until(lambda: watcher.execute(others).fetchone() == (0,), 30)
