"""Any number of collections fits under the limit on open files."""

import gc
import os
import resource
from contextlib import ExitStack, contextmanager, suppress

import pytest

import enfold
from enfold.engine.segments import index_files
from support import ids, inside, numbered


@contextmanager
def limit_on_descriptors(most):
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def in_use():
    gc.collect()
    return len(os.listdir("/dev/fd"))  # noqa: PTH208


def saved(db, name):
    collection = db.create_collection(name)
    collection.insert(numbered([[name]]))
    inside(collection).follower.compact()
    assert inside(collection).snapshot().parts[0].segment.file
    return collection


@pytest.mark.parametrize("are_large", [False, True])
def test_collections_outnumber_the_descriptors(db, monkeypatch, are_large):
    if are_large:
        monkeypatch.setattr(index_files, "LEAST_MAPPED_BYTES", 0)
    before = in_use()
    with limit_on_descriptors(limit := before + before // 3 + 20):
        collections = [saved(db, f"c{number}") for number in range((limit - before) // 2 + 4)]
        assert all(ids(each.search([each.name])) == ["0"] for each in collections)
        assert in_use() - before <= (limit / 4 if are_large else 0) + 6


@pytest.mark.parametrize("left", [0, 2])  # none for the lock, or none for mapping
def test_running_out_is_a_clear_error_that_spares_the_index(tmp_path, monkeypatch, left):
    monkeypatch.setattr(index_files, "LEAST_MAPPED_BYTES", 0)
    with enfold.open(tmp_path) as db:
        saved(db, "c")
    files = sorted(tmp_path.glob("index/*/format-*/*"))
    with enfold.open(tmp_path) as db:
        db._engine.names()
        with limit_on_descriptors(in_use() + 99), ExitStack() as taken:
            others = []
            with suppress(OSError):
                while True:
                    others.append(taken.enter_context(open(os.devnull)))  # noqa: PTH123
            for file in others[:left]:
                file.close()
            with pytest.raises(enfold.StorageError, match="Too many open files"):
                db.collection("c")
        assert db.collection("c").search(["c"]).total == 1
    assert sorted(tmp_path.glob("index/*/format-*/*")) == files
