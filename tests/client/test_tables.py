"""Tables and Python's own values, into a collection and out of it."""

import datetime
import enum
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import enfold
from live import service
from support import ids

COLUMNS = {
    "sku": [1, 2, 3],
    "tags": [["a", "b"], ["a"], None],
    "price": [1.5, None, 3.0],
    "day": [datetime.date(2025, 1, 2), None, None],
    "metadata": [{"shop": "Ely"}, None, {"shop": "Rye"}],
}
STORED = [
    ("1", ["a", "b"], {"price": 1.5, "day": "2025-01-02", "shop": "Ely"}),
    ("2", ["a"], {"price": None, "day": None}),
    ("3", [], {"price": 3.0, "day": None, "shop": "Rye"}),
]
TABLES = {
    "pandas": pd.DataFrame,
    "pandas from Arrow": lambda columns: pa.table(columns).to_pandas(),
    "pandas on Arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": pl.DataFrame,
    "lazy Polars": pl.LazyFrame,
    "Arrow": pa.table,
    "Arrow batch": pa.record_batch,
    "Arrow stream": lambda columns: pa.table(columns).to_reader(),
}


@pytest.fixture(scope="module", params=["open", "connect"])
def client(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    if request.param == "open":
        with enfold.open(folder) as database:
            yield database
    else:
        with service(folder) as url, enfold.connect(url) as database:
            yield database


def fresh(client, **settings):
    return client.create_collection(uuid.uuid4().hex, **settings)


def contents(collection):
    return [(stored.id, stored.elements, stored.metadata) for stored in collection.iter_sets()]


@pytest.mark.parametrize("table", TABLES)
def test_a_table_is_inserted(client, table):
    goods = fresh(client)
    assert goods.insert(TABLES[table](COLUMNS), id="sku", elements="tags").inserted == 3
    assert contents(goods) == STORED


@pytest.mark.parametrize("table", ["pandas", "pandas from Arrow", "Polars"])
def test_a_table_of_vectors(client, table):
    clouds = fresh(client, kind="vector", max_distance=0.1)
    clouds.insert(TABLES[table]({"id": ["p", "q"], "elements": [[[0.0, 1.0], [2.0, 3.0]], []]}))
    assert contents(clouds) == [("p", [[0, 1], [2, 3]], {}), ("q", [], {})]


def test_a_table_that_does_not_fit_says_why(client):
    goods = fresh(client)
    with pytest.raises(enfold.InvalidInput, match=r"^id: .* no column 'id'; .*'sku'"):
        goods.insert(pd.DataFrame(COLUMNS))
    with pytest.raises(enfold.InvalidInput, match=r"^sets\[0\]\.elements: must be a list"):
        goods.insert(pl.DataFrame({"id": [1], "elements": ["a,b"]}))
    with pytest.raises(enfold.InvalidInput, match=r"^sets: cannot be read"):
        goods.insert(pd.DataFrame([[1, [], []]], columns=["id", "elements", "elements"]))
    assert goods.insert(pd.Series([{"id": 1, "elements": []}])).inserted == 1


def test_what_comes_out_goes_in_again(client):
    goods = fresh(client)
    goods.insert({"id": n, "elements": ["a", str(n)], "metadata": {"n": n}} for n in range(3))
    for sets in (goods.iter_sets(), goods.sets().to_pandas(), goods.sets().to_arrow()):
        copy = fresh(client)
        copy.insert(sets)
        assert contents(copy) == contents(goods)


class Size(enum.Enum):
    SMALL = "s"


def test_python_values(client):
    goods, id = fresh(client), uuid.UUID(int=7)
    noon = datetime.datetime(2025, 1, 2, 12, tzinfo=datetime.UTC)
    values = {
        "numbers": ([np.int64(1), np.float32(0.1), np.bool_(True)], [1, 0.1, True]),
        "array": (np.array([[1, 2]]), [[1, 2]]),
        "decimals": ((Decimal("2.50"), Decimal(10**30)), [2.5, 10**30]),
        "times": ([noon, pd.Timestamp(noon)], ["2025-01-02T12:00:00+00:00"] * 2),
        "nanoseconds": (np.datetime64("2025-01-02T03:04:05", "ns"), "2025-01-02T03:04:05"),
        "spans": ([np.timedelta64(90, "s"), pd.Timedelta(days=1)], ["PT1M30S", "P1D"]),
        "missing": ([np.nan, pd.NA, pd.NaT, np.datetime64("NaT", "s"), Decimal("NaN")], [None] * 5),
        "others": ({"id": id, "set": {Size.SMALL}}, {"id": str(id), "set": ["s"]}),
    }
    metadata = {name: given for name, (given, _) in values.items()}
    goods.insert([{"id": id, "elements": [id], "metadata": metadata}])
    assert repr(goods.get(id).metadata) == repr({name: kept for name, (_, kept) in values.items()})
    conditions = {"times": {"gte": noon}, "numbers": np.int32(1)}
    assert ids(goods.search([id], filter=conditions)) == [str(id)]
    with pytest.raises(enfold.InvalidInput, match=r"^filter"):
        goods.search([], filter={"numbers": np.nan})
    with pytest.raises(enfold.InvalidInput, match=r"^sets\[0\]\.metadata"):
        goods.insert([{"id": 1, "elements": [], "metadata": {"n": np.inf}}])
    assert goods.delete_many([id]) == 1


def test_replies_as_tables(db):
    goods, hostile = fresh(db), "<script>alert(1)</script>"
    goods.insert(
        [
            {"id": hostile, "elements": ["a"], "metadata": {"size": "L", "mixed": 1, hostile: 1}},
            {"id": 2, "elements": ["a", "b"], "metadata": {"mixed": [hostile]}},
        ]
    )
    reply = goods.search(["a", hostile], max_missing=1)
    frame = reply.to_pandas()
    assert list(frame["size"]) == [1, 2] and frame["metadata.size"][0] == "L"
    assert reply.to_arrow()["mixed"].to_pylist() == ["1", f'["{hostile}"]']
    assert "<script" not in (page := reply._repr_html_()) and page.count("&lt;script&gt;") == 4
    nothing = goods.search(["z"])
    assert list(nothing.to_pandas()) == nothing.to_arrow().column_names == list(frame)[:5]


@pytest.mark.parametrize("beside", [{}, {"n": None}, {"n": 0.5}, {"n": -1}])
@pytest.mark.parametrize("big", [2**53 + 1, -(2**53) - 1, 2**64 - 1])
def test_a_data_frame_keeps_big_integers_whole(db, big, beside):
    goods = fresh(db)
    rows = enumerate([{"n": big}, beside])
    goods.insert({"id": id, "elements": [], "metadata": metadata} for id, metadata in rows)
    assert goods.sets().to_pandas()["n"].tolist()[0] == big


@pytest.mark.parametrize(
    ("index", "named"),
    [
        (pd.Index(["7", "8"]), {}),
        (pd.Index([7, 8], name="id"), {}),
        (pd.Index([7, 8], name="sku"), {}),
        (pd.Index([7, 8], name="sku"), {"id": "sku"}),
        (pd.Index([7, 8]), {"id": "index"}),
        (pd.MultiIndex.from_tuples([("x", 7), ("x", 8)], names=["shop", "sku"]), {"id": "sku"}),
    ],
)
def test_the_ids_may_be_in_the_index(db, index, named):
    collection = db.create_collection("c")
    collection.insert(pd.DataFrame({"elements": [["a"], ["b"]]}, index), **named)
    assert {one.id: one.elements for one in collection.iter_sets()} == {"7": ["a"], "8": ["b"]}


def test_row_numbers_are_no_ids_unless_asked_for(db):
    with pytest.raises(enfold.InvalidInput, match="the table has no column 'id'"):
        db.create_collection("c").insert(pd.DataFrame({"elements": [["a"]]}))


@pytest.mark.parametrize("make", TABLES)
def test_a_float32_is_found_by_its_digits(db, make):
    stars = np.array([4.7, 4.6, np.nan], np.float32)
    collection = db.create_collection("c")
    collection.insert(TABLES[make]({"id": [1, 2, 3], "elements": [["a"]] * 3, "stars": stars}))
    assert ids(collection.search([], filter={"stars": {"gte": 4.7}})) == ["1"]
