"""Data that a release stored opens in every later release."""

import shutil
from pathlib import Path

import pytest

import enfold
from support import ids

FORMATS = Path(__file__).parent


@pytest.mark.parametrize("with_index", [True, False])
@pytest.mark.parametrize("archive", ["1.zip"])
def test_every_released_format_opens(tmp_path, archive, with_index):
    """Each archive is a data folder that a release wrote. Never write one again."""
    shutil.unpack_archive(FORMATS / archive, tmp_path)
    if not with_index:
        shutil.rmtree(tmp_path / "index")
    with enfold.open(tmp_path) as db:
        for name, query, stored in (
            ("tokens", ["a", "a"], ["a", "a", "b"]),
            ("texts", ["tomatos"], ["Tomatoes", "rice"]),
            ("points", [[0, 1.01]], [[0, 1], [2, 3]]),
            ("descriptors", [[1.01] * 12], [[1] * 12, [2] * 12]),
        ):
            collection = db.collection(name)
            assert collection.info().encoder.trained and [
                one.id for one in collection.iter_sets()
            ] == ["0", "1"]
            assert (collection.get(0).elements, collection.get(0).metadata) == (
                stored,
                {"year": 2026},
            )
            collection.insert([{"id": "new", "elements": stored}])
            assert ids(collection.search(query)) == ["0", "new"]
