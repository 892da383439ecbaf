"""A set is changed from what a tab last saw."""

import pytest

OLD = {"id": "s", "elements": ["sql"], "metadata": {"on": 1}}


@pytest.fixture
def change(http):
    http.put("/collections/c", json={"ignore_case": True})
    http.post("/containment/insert", json={"collection": "c", "sets": [OLD]})
    return lambda old, new: http.post("/page/set", json={"collection": "c", "old": old, "new": new})


def test_a_change_of_case_or_type_alone_is_stored(http, change):
    assert change(OLD, OLD | {"elements": ["SQL"], "metadata": {"on": True}}).status_code == 200
    stored = http.get("/collections/c/sets/s").json()
    assert stored["elements"] == ["SQL"] and stored["metadata"]["on"] is True


def test_an_edit_does_not_bring_back_a_deleted_set(http, change):
    assert [change(OLD, None).status_code for _ in range(2)] == [200, 200]
    assert change(OLD, OLD | {"elements": []}).status_code == 409
    assert http.get("/collections/c").json()["count"] == 0


def test_a_bad_change_changes_nothing(http, change):
    bad = [{"id": "s"}, OLD | {"id": "other"}, OLD | {"elements": [" "]}, OLD | {"text": "a"}]
    for old, new in [(None, None), ({"id": "s"}, None), *((OLD, new) for new in bad)]:
        assert change(old, new).status_code in (409, 422)
    assert http.get("/collections/c/sets/s").json() == OLD
