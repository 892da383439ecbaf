"""Files become the sets that an independent reading gives, however they were saved."""

import ast
import csv
import datetime
import gzip
import json
import random
import zipfile
from decimal import Decimal
from itertools import groupby

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_files import as_csv, as_workbook, elements_of, read, zipped

from enfold import InvalidInput
from enfold.corpus import grouping
from enfold.corpus.formats import pieces, text
from enfold.corpus.load import preview
from enfold.corpus.reading import Reading
from support import CORPORA, needs_corpora


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 200)
    monkeypatch.setattr(grouping, "PIECES_PER_BUCKET", 3)


# Each shape: rows, flags and the sets that they hold.
SHAPES = {
    "long": (
        [
            ["Order", "Shop", "Item", "Price"],
            ["007", "Café Nord", "salt, coarse", 2.5],
            ["8", "Süd", "milk", 1],
            ["007", "Café Nord", "milk", 1],
            ["8", "Süd", "NONE", 0],
            ["9", "Süd", '12" pizza', 9],
            ["8", "Süd", "", 3],
        ],
        {"id": ["order"], "elements": " ITEM", "skip": ["NONE"]},
        [
            ("007", ["salt, coarse", "milk"], {"Shop": "Café Nord", "Price": [2.5, 1]}),
            ("8", ["milk"], {"Shop": "Süd", "Price": [1, 0, 3]}),
            ("9", ['12" pizza'], {"Shop": "Süd", "Price": 9}),
        ],
    ),
    "list": (
        [
            ["name", "ingredients", "minutes ", "zip"],
            ["dal", "lentils, ghee, , salt", 30, "01234"],
            ["chai", "tea, milk", 7.5, "98765"],
            ["rice", "rice", "", "12345"],
        ],
        {"id": ["name"], "elements": "ingredients"},
        [
            ("dal", ["lentils", "ghee", "salt"], {"minutes": 30, "zip": "01234"}),
            ("chai", ["tea", "milk"], {"minutes": 7.5, "zip": "98765"}),
            ("rice", ["rice"], {"zip": "12345"}),
        ],
    ),
    "brackets": (
        [
            ["id", "about", "genres", "lands"],
            ["t1", 'Two\nlines, "quoted"', "['drama', \"rock 'n' roll\"]", "['US']"],
            ["t2", "1917", '["war, ancient", "drama"]', "[]"],
            ["t3", "none yet", "[]", "['DE', 'FR']"],
        ],
        {"elements": "genres"},
        [
            ("t1", ["drama", "rock 'n' roll"], {"about": 'Two\nlines, "quoted"', "lands": ["US"]}),
            ("t2", ["war, ancient", "drama"], {"about": "1917", "lands": []}),
            ("t3", [], {"about": "none yet", "lands": ["DE", "FR"]}),
        ],
    ),
    "rows": (
        [["eggs", "green tea", "jam"], ["jam"], ["green tea", "eggs"], ["milk", "jam"]],
        {},
        [
            ("1", ["eggs", "green tea", "jam"], {}),
            ("2", ["jam"], {}),
            ("3", ["green tea", "eggs"], {}),
            ("4", ["milk", "jam"], {}),
        ],
    ),
    "one-hot": (
        [
            ["EPISODE", "TITLE", "BARN", "LAKE", "TREE"],
            ["S1E1", "Woods", 0, 0, 1],
            ["S1E2", "Farm", 1, 0, 1],
            ["S1E3", "Blank", 0, 0, 0],
        ],
        {"id": ["Episode"]},
        [
            ("S1E1", ["TREE"], {"TITLE": "Woods"}),
            ("S1E2", ["BARN", "TREE"], {"TITLE": "Farm"}),
            ("S1E3", [], {"TITLE": "Blank"}),
        ],
    ),
}


def padded(rows):
    return [row + [""] * (max(map(len, rows)) - len(row)) for row in rows]


SAVINGS = {
    "plain": lambda rows: as_csv(rows),
    "semicolons": lambda rows: as_csv(rows, delimiter=";"),
    "tabs": lambda rows: as_csv(rows, delimiter="\t"),
    "bars": lambda rows: as_csv(rows, delimiter="|"),
    "all quoted": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL),
    "mark and CRLF": lambda rows: "\ufeff" + as_csv(rows).replace("\n", "\r\n"),
    "CR": lambda rows: as_csv(rows).replace("\n", "\r"),
    "no last line end": lambda rows: as_csv(rows).rstrip("\n"),
    "empty rows": lambda rows: as_csv([[], *rows[:2], [], [" "], *rows[2:], [""] * 4, []]),
    "padded": lambda rows: as_csv([[*row, ""] for row in padded(rows)]),
    "Excel's hint": lambda rows: "sep=;\n" + as_csv(rows, delimiter=";"),
    "gzip": lambda rows: gzip.compress(as_csv(rows).encode()),
    "zip": lambda rows: zipped({"in/a.csv": as_csv(rows), "__MACOSX/._a.csv": "\0"}),
    "workbook": lambda rows: as_workbook(Data=rows),
    "workbook, offset": lambda rows: as_workbook(Data=[[], *([None, *row] for row in rows)]),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_reads_alike_however_it_is_saved(file, shape, saving):
    rows, flags, sets = SHAPES[shape]
    assert read(file(SAVINGS[saving](rows)), **flags) == sets


@pytest.mark.parametrize("saving", ["plain", "semicolons", "workbook"])
@pytest.mark.parametrize("title", [[["Sales, March"], []], [["Shop", "North"], ["By", "me"], []]])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_title_is_passed_over_or_named(file, shape, title, saving):
    rows, flags, sets = SHAPES[shape]
    path = file(SAVINGS[saving](title + rows))
    if shape == "rows":
        with pytest.raises(InvalidInput, match=f"title.*--skip-lines {len(title) - 1} "):
            read(path)
        flags = {"skip_lines": len(title) - 1}
    assert read(path, **flags) == sets


def test_comments_above_a_few_sets_are_not_taken_for_sets(file):
    with pytest.raises(InvalidInput, match=r"title.*--skip-lines 2 "):
        read(file("# Exported today\n# From the till\na,b,c\nd\ne,f\n"))
    assert elements_of(file("#sun,#sea,#sand\nd\ne,f\n"))[0] == ("1", ["#sun", "#sea", "#sand"])


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        ("id,e\n1,a|b\n2,c\n", {}, [["a", "b"], ["c"]]),
        ('id,e\n1,"a, x; b"\n2,"c; d"\n', {}, [["a, x", "b"], ["c", "d"]]),
        ("id;e\n1;a, x\n1;b, y\n2;c, z\n", {}, [["a, x", "b, y"], ["c, z"]]),
        ("id;e\n1;a,b\n2;b,c\n", {"separator": ";"}, [["a", "b"], ["b", "c"]]),
        ("id,e\n1,a b\n2,c\n", {"separator": "space"}, [["a", "b"], ["c"]]),
        ('id,e\n1,"a\nb"\n2,"c\nd"\n', {}, [["a", "b"], ["c", "d"]]),
        ('id,e\n1,"a,b"\n1,"c,d"\n', {"separator": ","}, [["a", "b", "c", "d"]]),
        ('id,e\n1,"a,b"\n1,"c,d"\n', {"shape": "long"}, [["a,b", "c,d"]]),
        ('id,e\n1,"""a, x"", b"\n2,"b, c"\n', {}, [["a, x", "b"], ["b", "c"]]),
        ("id,e\n1,['a' 'b']\n2,[007 8]\n", {}, [["a", "b"], ["007", "8"]]),
        ("id\te\n1\t{a,\"b c\"}\n2\t{'d', 'e'}\n", {}, [["a", "b c"], ["d", "e"]]),
        ("id e\n1 a\n1 b\n", {}, [["a", "b"]]),
        ("id,e\n1,a\nid,e\n1,b\n", {}, [["a", "b"]]),
        ('e\n"a,b"\n"b,c"\n', {}, [["a", "b"], ["b", "c"]]),
        ("1,a\n2,b\n1,c\n", {"header": False, "id": ["1"], "elements": "2"}, [["a", "c"], ["b"]]),
    ],
)
def test_cells_are_split_only_where_they_are_lists(file, content, flags, expected):
    sets = elements_of(file(content), **{"elements": "e"} | flags)
    assert sets == [(str(id), elements) for id, elements in enumerate(expected, 1)]


@pytest.mark.parametrize(
    ("content", "name", "flags", "expected"),
    [
        ("1 2  3 \n\n\t4\n", "a.dat", {}, [("1", ["1", "2", "3"]), ("2", ["4"])]),
        ('"ice cream" jam\njam\n', "a.txt", {}, [("1", ["ice cream", "jam"]), ("2", ["jam"])]),
        ("a, x;b\nb;c;d\n", "a.csv", {}, [("1", ["a, x", "b"]), ("2", ["b", "c", "d"])]),
        ("a,b\nb,c\n", "a.csv", {}, [("1", ["a", "b"]), ("2", ["b", "c"])]),
        ("x,a,b\ny,c\n", "a", {"header": False, "id": ["1"]}, [("x", ["a", "b"]), ("y", ["c"])]),
        ("k,1st,2nd\nx,a,\n", "a", {"shape": "rows", "id": ["k"]}, [("x", ["a"])]),
        ("a,b,e\n1,x,p\n1,y,q\n", "a", {"id": ["a", "b"]}, [("1/x", ["p"]), ("1/y", ["q"])]),
        ("A,B,C\nTrue,False,True\nno,yes,no\n", "a", {}, [("1", ["A", "C"]), ("2", ["B"])]),
        ("id,A,B\np,1.00E+00,0.0\nq,0.00E+00,1.0\n", "a", {}, [("p", ["A"]), ("q", ["B"])]),
        ('[\n{"id": "x", "elements": ["a"]}\n]', "a.jsonl", {}, [("x", ["a"])]),
        ("id,A,B,C\np,x,,\nq,,X,\n", "a", {}, [("p", ["A"]), ("q", ["B"])]),
        ('[["a", 10000000000000000000001], []]', "a", {},
         [("1", ["a", str(10**22 + 1)]), ("2", [])]),
        ('{"sets": [{"id": 7.0, "elements": ["a", null, " "]}]}', "a.json", {}, [("7", ["a"])]),
        ('{"n": 1, "data": [{"ID": "x", "tags": ["a"]}]}', "a.json", {}, [("x", ["a"])]),
        ('{"x": ["a"],\n "y": []}', "a.json", {}, [("x", ["a"]), ("y", [])]),
        ('{"id": "x", "tags": ["a"]}', "a.json", {}, [("x", ["a"])]),
        ('{\n"id": "x", "elements": [{"name": "a"}]}', "a.json", {}, [("x", ["a"])]),
        ('{"elements": [{"id": "x", "elements": ["a"]}]}', "a.json", {}, [("x", ["a"])]),
        ('{"elements": [{"id": "x", "tags": ["a"]}]}', "a", {"elements": "tags"}, [("x", ["a"])]),
        ('{"n": "x", "steps": [{"do": 1}], "e": ["a"]}', "a", {"id": ["n"], "elements": "e"},
         [("x", ["a"])]),
        ('{"links": [{"to": 1}], "data": [{"e": ["a"]}]}', "a", {"elements": "e"}, [("1", ["a"])]),
        ('["a"]\n\n["b"]\n', "a.json", {}, [("1", ["a"]), ("2", ["b"])]),
        ('{"id": 1, "e": "a"}\n{"id": 1, "e": 2}\n', "a.jsonl", {}, [("1", ["a", "2"])]),
        ("é,b\nb\n".encode("utf-16"), "a.csv", {"encoding": "utf-16"},
         [("1", ["é", "b"]), ("2", ["b"])]),
    ],
)  # fmt: skip
def test_other_forms(file, content, name, flags, expected):
    assert elements_of(file(content, name), **flags) == expected


@pytest.mark.parametrize(
    ("content", "name", "flags", "message"),
    [
        ("Order,Item\n1,a\n1,b\n2,a\n", "a.csv", {},
         "looks like a table.*--elements.*--shape rows"),
        ("1,a\n1,b\n2,a\n", "a.csv", {}, "looks like a table"),
        ("Order,Item\n1,a\n1,b\n", "a.csv", {"elements": "item"}, "with --id"),
        ("Order,Item\n1,a\n", "a.csv", {"elements": "itm"},
         "no column 'itm' among 'Order', 'Item'"),
        ("id,e,E\n1,a,b\n", "a.csv", {"elements": "e "}, "2 columns are named"),
        ("id,e,e\n1,a,b\n", "a.csv", {"elements": "e"}, "2 columns are named"),
        ("id,a,b\n1,p,q\n", "a.csv", {"id": ["id"]}, "with --elements: 'a', 'b'"),
        ('id,e\n1,"a,b"\n1,"c,d"\n', "a.csv", {"elements": "e"}, "--shape long.*--separator comma"),
        ('id,e\n1,"a, x"\n2,b\n3,c\n', "a.csv", {"elements": "e"}, "'a, x' could be one element"),
        ('id,e\n1,"a,b"\n2,"c,d"\n3,"e,f;g"\n', "a.csv", {"elements": "e"}, "semicolon or comma"),
        ("a b\nc d\ne f,g\nh i\n", "a.txt", {}, "--separator space"),
        ("1,a,b\n2,b\n3,a\n4,c,a,b\n5,b,a\n6,c\n", "a.csv", {}, "counts the rows.*--id 1"),
        ("Report\n1 2\n2 3\n", "a.dat", {}, "line 1: 'Report' looks like a title"),
        ("id,e\n1,a\n2,b,c\n", "a.csv", {"elements": "e"}, "line 3: has 3 cells"),
        ("id,e,n\n1,a,\n2,b,c,\n3,d,\n", "a.csv", {"elements": "e"}, "line 3: has 4 cells"),
        ('id,e,n\n1,a,"x\ny"\n2,b\n', "a.csv", {"elements": "e"}, "line 4: has 2 cells"),
        ('id,e\n1,a\n2,"b\n3,c\n', "a.csv", {"elements": "e"}, "line 3: a quote is never closed"),
        ("id,e\n1,a\n ,b\n", "a.csv", {"elements": "e"}, "line 3: id: is empty"),
        ("id,e\n1,a\0\n", "a.csv", {"elements": "e"}, "line 2: e: must not hold a NUL"),
        ("id,e\n1,['a']\n2,['b\n", "a.csv", {"elements": "e"}, "line 3: e: .* is not a list"),
        ("id,e\n1,a|b\n2,c\n\n1,d\n", "a.csv", {"elements": "e", "shape": "list"},
         "line 5: line 2 has the id '1'"),
        ("id,e,n\n1,a|b,2\n2,c,3\nTotal,,5\n", "a.csv", {"elements": "e"},
         "line 4: is a row of totals"),
        ("d,id,e\nx,1,a\nx,1,b\nTotal,2,\n", "a.csv", {"elements": "e"}, "line 4: is a row of tot"),
        ("id,e\n1,\n1,\n", "a.csv", {"elements": "e"}, "'e' is empty in the first rows"),
        ("id,A,B\np,0,1\nq,1,0\nr,2,0\n", "a.csv", {}, "line 4: A: must be 0 or 1"),
        ("a,b\nb\né\n".encode("cp1252"), "a.csv", {}, "line 3: is not utf-8 text; pass --encoding"),
        ("a,b\nb\n".encode("utf-16-le"), "a.csv", {}, "--encoding"),
        ("a\n", "a.csv", {"encoding": "hex"}, "no encoding of text"),
        ("", "a.csv", {}, "is empty"),
        ("id,e\n", "a.csv", {"elements": "e"}, "holds no sets"),
        ('[\n["a"],\n["b"],\n]', "a.json", {}, "line [34], column .*: is not JSON"),
        ('{"train": [{"e": ["a"]}], "test": [{"e": ["b"]}]}', "a.json", {"elements": "e"},
         "any of 'train', 'test' could hold the sets"),
        ('[{"e": ["a"], "n": NaN}]', "a.json", {}, 'is not JSON: .*"n": NaN'),
        ('[["a"], [true]]', "a.json", {}, "item 2: elements: must be a string or an integer"),
        ('["a"]\n["b"\n', "a.jsonl", {}, "line 2: is not JSON"),
        ('{"e": ["a"]}\n{"e": "b,c"}\n', "a.jsonl", {}, "line 2: e: must be a list"),
        ('{"e": ["a"]}\n{"f": 1}\n', "a.jsonl", {}, "line 2: e: is missing"),
        ('{"e": ["a"], "n": Infinity}\n', "a.jsonl", {}, "line 1: n: must hold only finite"),
        ("[[1, 2]]\n[[1, 2], [3]]\n", "a.jsonl", {}, "line 2: elements: vector 1: has 1 numbers"),
        (gzip.compress(b"a b\n" * 999)[:-20], "a.gz", {}, "damaged or cut short"),
        (gzip.compress(b"a b\n" * 999), "a.gz", {"most_bytes": 1000}, "more than 1,000 bytes"),
        (zipped({"a.csv": "a", "README": "b"}), "a.zip", {}, "holds 'README', 'a.csv'"),
        (b"PAR1 and no more", "a.parquet", {}, "cannot be read as Parquet"),
        (as_workbook(A=[["x"]], B=[["y"]]), "a.xlsx", {}, "'A', 'B'; choose one with --sheet"),
        (as_workbook(A=[[], ["id", "e"], [1, "a"], [None, "b"]]), "a.xlsx", {"elements": "e"},
         "row 4: id"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)  # fmt: skip
def test_what_is_unclear_or_bad_is_named(file, content, name, flags, message):
    with pytest.raises(InvalidInput, match=f"{name}: .*{message}"):
        read(file(content, name), **flags)


def test_texts_are_not_split_at_spaces_unasked(file):
    with pytest.raises(InvalidInput, match="--separator"):
        read(file("soy sauce\nrice\n", "a.txt"), settings={"kind": "text"})


def test_an_endless_line_is_refused(file, small_pieces, monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE", 1000)
    with pytest.raises(InvalidInput, match="line 2: is longer than 1,000"):
        read(file("a b\n" + "b " * 9999, "a.txt"))


def test_warnings(file):
    rows = "id;e;n;price\n1;Milk;1,5;$1\n1;milk;1,5;$1\n2;NONE;n/a;$2\n3;;2;$3\n"
    seen = preview([file(rows)], Reading(elements="e"))
    assert [first.metadata["n"] for first in seen.first] == [1.5, "n/a", 2]
    told = "\n".join(seen.warnings)
    for warning in ("'Milk' and 'milk'", "--skip 'NONE'", "line 4: 'n/a'", "'price' is kept as"):
        assert warning in told
    folded = preview([file(rows)], Reading(elements="e"), {"ignore_case": True})
    assert "only in case" not in "".join(folded.warnings)


def test_a_point_is_no_decimal_mark_where_it_could_group_thousands(file):
    rows = [["id", "e", "votes", "score"], [1, "a", "588.100", "0.601"], [2, "b", 12, "7.250"]]
    seen = preview([file(as_csv(rows, delimiter=";"))], Reading(elements="e"))
    assert seen.first[0].metadata == {"votes": "588.100", "score": 0.601}
    assert "'588.100' could mark decimals or thousands" in seen.warnings[0]
    assert read(file(as_csv(rows)), elements="e")[0][2] == {"votes": 588.1, "score": 0.601}


def test_a_workbook_has_the_sheet_with_the_columns_read(file):
    data = [["id", "e", "day"], [1, 2.0, datetime.date(2020, 1, 2)]]
    path = file(as_workbook(Notes=[["Read me"]], Data=data), "a.xlsx")
    expected = [("1", ["2"], {"day": "2020-01-02"})]
    assert read(path, elements="e") == read(path, elements="e", sheet="data") == expected


def test_parquet_keeps_its_types(tmp_path):
    columns = {
        "id": [7, 8],
        "tags": [["a", None, "b"], None],
        "price": [Decimal("1.50"), None],
        "day": [datetime.date(2020, 1, 2), None],
        "rate": [float("nan"), 0.5],
        "shop": pa.array(["n", "n"]).dictionary_encode(),
    }
    pq.write_table(pa.table(columns), tmp_path / "a")
    assert read(tmp_path / "a") == [
        ("7", ["a", "b"], {"price": 1.5, "day": "2020-01-02", "shop": "n"}),
        ("8", [], {"rate": 0.5, "shop": "n"}),
    ]
    pq.write_table(pa.table({"id": [1, 2, 1], "v": [[0.0, 1], [2, 3], [4, 5]]}), tmp_path / "a")
    vectors = elements_of(tmp_path / "a", settings={"kind": "vector"})
    assert vectors == [("1", [[0, 1], [4, 5]]), ("2", [[2, 3]])]


def test_a_float32_keeps_its_digits(tmp_path):
    stars = pa.array([4.7], pa.float32())
    nested = pa.StructArray.from_arrays([pa.ListArray.from_arrays([0, 1], stars)], ["all"])
    pq.write_table(pa.table({"elements": [["a"]], "v": stars, "n": nested}), tmp_path / "a")
    assert read(tmp_path / "a")[0][2] == {"v": 4.7, "n": {"all": [4.7]}}


@pytest.mark.parametrize(
    ("index", "flags", "expected"),
    [
        (pd.Index(["x", "y"]), {}, ["x", "y"]),
        (pd.Index(["x", "y"], name="sku"), {"id": ["sku"]}, ["x", "y"]),
        (pd.RangeIndex(7, 9, name="id"), {}, ["7", "8"]),
        (pd.Index([9, 4]), {}, ["1", "2"]),
    ],
)
def test_parquet_from_pandas_may_have_its_ids_in_the_index(tmp_path, index, flags, expected):
    pd.DataFrame({"elements": [["a"], ["b"]]}, index).to_parquet(tmp_path / "a")
    assert read(tmp_path / "a", **flags) == [(expected[0], ["a"], {}), (expected[1], ["b"], {})]


def test_arrays(tmp_path, small_pieces):
    path, points = tmp_path / "a.npz", np.arange(9 * 4 * 3).reshape(9, 4, 3)
    names, expected = [f"m{row}" for row in range(9)], points.tolist()
    for stored in (points.astype("f2"), points.astype(">f8"), np.asfortranarray(points)):
        np.savez_compressed(path, points=stored, names=names, group=np.arange(9))
        sets = read(path, id=["names"])
        assert sets == [(names[row], expected[row], {"group": row}) for row in range(9)]
    flat = points.reshape(-1, 3)
    np.savez(path, flat=flat, offsets=[0, 30, 30, 36])
    assert [vectors for _, vectors in elements_of(path)] == [
        flat[:30].tolist(),
        [],
        flat[30:].tolist(),
    ]
    np.savez(path, items=[5, 6, 7], offsets=[0, 2, 3])
    assert elements_of(path) == [("1", ["5", "6"]), ("2", ["7"])]
    for arrays, message in (
        ({"flat": flat}, "neither"),
        ({"flat": flat, "offsets": [0, 9, 3, 36]}, "rise"),
        ({"a": points, "b": points}, "--elements"),
        ({"a": np.array([[1], [2, 3]], object)}, "unsafe"),
        ({"a": np.where(points == 50, np.nan, points)}, "set 5: a: vector 0: .*finite"),
    ):
        np.savez(path, **arrays)
        with pytest.raises(InvalidInput, match=message):
            read(path)


def test_rows_in_any_order_are_grouped_across_pieces_and_files(file, small_pieces):
    rng = random.Random(0)
    ids = [rng.randrange(150) for _ in range(900)]
    rows = [[id, f'e"\n{rng.randrange(40)}', f"t{id}", line] for line, id in enumerate(ids)]
    expected = {}
    for id, element, title, line in rows:
        expected.setdefault(id, (str(id), [], {"title": title, "line": []}))[1].append(element)
        expected[id][2]["line"].append(line)
    for _, elements, metadata in expected.values():
        metadata["line"] = metadata["line"] if len(elements) > 1 else metadata["line"][0]
    header = ["id", "e", "title", "line"]
    paths = file(as_csv([header, *rows[:500]])), file(as_csv([header, *rows[500:]]), "b.csv")
    assert read(*paths, elements="e") == list(expected.values())


def test_a_column_that_varies_within_a_set_keeps_each_rows_value(file):
    rows = [[1, "a", 2], [2, "a", 5], [1, "b", ""], [2, "b", ""], [1, "c", 3], [3, "a", ""]]
    found = read(file(as_csv([["id", "e", 'é "n"'], *rows])), elements="e")
    assert [metadata for *_, metadata in found] == [{'é "n"': [2, None, 3]}, {'é "n"': 5}, {}]
    lines = [json.dumps({"id": 1, "e": e, "metadata": {"n": e}}) for e in "ab"]
    [(*_, metadata)] = read(file("\n".join(lines), "a.jsonl"), elements="e", shape="long")
    assert metadata == {"metadata": [{"n": "a"}, {"n": "b"}]}


def test_a_repeated_id_is_found_across_pieces(file, small_pieces):
    lines = [json.dumps({"id": id, "elements": []}) for id in [*range(300), 17, 5]]
    with pytest.raises(InvalidInput, match="line 301: line 18 has the id '17'"):
        read(file("\n".join(lines), "a.jsonl"))


def table(name):
    with (CORPORA / "user_files" / name).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def grouped(pairs):
    sets = {}
    for id, element in pairs:
        sets.setdefault(id, []).extend([element.strip()] if element != "NONE" else [])
    return list(sets.items())


@needs_corpora
def test_real_tables():
    def assert_reads(name, expected, **flags):
        cleaned = [(id, [cell.strip() for cell in cells if cell.strip()]) for id, cells in expected]
        assert elements_of(CORPORA / "user_files" / name, **flags) == cleaned

    name = "BreadBasket_DMS.csv"
    expected = grouped(row[2:] for row in table(name)[1:])
    assert_reads(name, expected, id=["Transaction"], elements="Item", skip=["NONE"])
    name = "Market_Basket_Optimisation.csv"
    assert_reads(name, [(str(id), row) for id, row in enumerate(table(name), 1)])
    name = "indian_food.csv"
    expected = [(row[0].strip(), row[1].split(",")) for row in table(name)[1:]]
    assert_reads(name, expected, id=["name"], elements="ingredients")
    name = "titles.csv"
    expected = [(row[0], ast.literal_eval(row[7])) for row in table(name)[1:]]
    assert_reads(name, expected, id=["id"], elements="genres")
    header, *rows = table(name := "elements-by-episode.csv")
    expected = [(row[0], [header[at] for at in range(2, 69) if row[at] == "1"]) for row in rows]
    assert_reads(name, expected, id=["EPISODE"])


@needs_corpora
def test_the_real_workbook():
    path = CORPORA / "onet" / "Technology Skills.xlsx"
    header, *rows = openpyxl.load_workbook(path, read_only=True).active.values
    expected, own = [], {id: list(some) for id, some in groupby(rows, lambda row: row[0])}
    for id, items in grouped((row[0], row[2]) for row in rows):
        columns = {header[at]: [row[at] for row in own[id]] for at in (1, *range(3, len(header)))}
        fields = {name: cells if len({*cells}) > 1 else cells[0] for name, cells in columns.items()}
        expected.append((id, items, fields))
    assert read(path, id=["O*NET-SOC Code"], elements="Example") == expected


@needs_corpora
def test_real_json_and_lines():
    path = CORPORA / "recipes" / "train.json.zip"
    recipes = json.loads(zipfile.ZipFile(path).read("train.json"))
    assert read(path, id=["id"], elements="ingredients") == [
        (
            str(recipe["id"]),
            [text.strip() for text in recipe["ingredients"]],
            {"cuisine": recipe["cuisine"]},
        )
        for recipe in recipes
    ]
    lines = (path := CORPORA / "retail" / "retail.dat").read_text().splitlines()
    assert elements_of(path) == [(str(id), line.split()) for id, line in enumerate(lines, 1)]
