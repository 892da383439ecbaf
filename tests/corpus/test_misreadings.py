"""Files from R, pandas and data mining tools, and files that are broken or no table at all."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_files import as_csv, elements_of

from enfold import InvalidInput
from enfold.corpus.load import preview
from enfold.corpus.reading import Reading


def sets_of(path, **flags):
    return [elements for _, elements in elements_of(path, **flags)]


@pytest.mark.parametrize(
    ("cells", "flags", "expected"),
    [
        (['c("a, x", NA, \n"b \\"c\\"")', "d, y", '"e"', "character(0)", "NA"], {},
         [["a, x", 'b "c"'], ["d, y"], ["e"], [], []]),
        (["c(1L, 20L)", "3", "integer(0)"], {}, [["1", "20"], ["3"], []]),
        (['list(x = "a", y = "b")'], {}, [["a", "b"]]),
        (["frozenset({'a', 'b'})", "set()"], {}, [["a", "b"], []]),
        (["array(['a', 'b'], dtype=object)", "WrappedArray(c, d)"], {}, [["a", "b"], ["c", "d"]]),
        (["[{'id': 1, 'Name': \"a's\"}, {'Name': None}]", "[]"], {}, [["a's"], []]),
        (['[{"tag": "a"}, {"tag": "b"}]'], {}, [["a", "b"]]),
        (['[{"id": 1, "name": "a"}]'], {"element_field": "id"}, [["1"]]),
        (["a\xa0b|\u200bc\xa0|\xa0", "a\u202fb|\ufeffc"], {}, [["a b", "c"]] * 2),
    ],
)  # fmt: skip
def test_lists_in_cells(file, cells, flags, expected):
    assert sets_of(file(as_csv([["id", "elements"], *enumerate(cells)])), **flags) == expected


def test_objects_in_json_and_parquet(file, tmp_path):
    rows = [{"id": 1, "tags": [{"n": 5, "name": "a"}, {"n": 6, "name": "b"}]}]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "b")
    assert sets_of(file(json.dumps(rows), "a.json")) == sets_of(tmp_path / "b") == [["a", "b"]]


@pytest.mark.parametrize(
    ("parts", "field"),
    [
        ([{"n": 1, "food": {"id": "f", "name": "a"}}, {"n": 2, "food": {"name": "b"}}], "food"),
        ([{"food": {"id": "a", "name": "x"}}, {"food": None}, {"food": {"id": "b"}}], "food.id"),
        ([{"step": 1, "foods": ["a"]}, {"step": 2, "foods": ["b"]}], "foods"),
        ([{"step": 1, "foods": [{"id": "a", "n": 1}, {"id": "b", "n": 2}]}], "foods.id"),
        ([[{"id": "a", "n": 1}], [{"id": "b", "n": 2}]], "id"),
        ({"n": 2, "foods": ["a", "b"]}, "foods"),
        ([{"food.id": "a", "n": 1}, {"food.id": "b", "n": 2}], "food.id"),
    ],
)
def test_the_field_of_an_element_may_be_nested(file, tmp_path, parts, field):
    rows = [{"id": 1, "elements": parts}]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "b")
    table = as_csv([["id", "elements"], [1, json.dumps(parts)]])
    paths = [file(json.dumps(rows), "a.json"), tmp_path / "b", file(table)]
    for path in paths if isinstance(parts, list) else paths[:2]:
        assert sets_of(path, element_field=field) == [["a", "b"]]


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        ("0,1,2\na,b,c\nc,,\n", {}, [("1", ["a", "b", "c"]), ("2", ["c"])]),
        (",0,1\n0,a,b\n1,b,\n", {}, [("0", ["a", "b"]), ("1", ["b"])]),
        ("V1,V2\n7,8\n9,\n", {}, [("1", ["7", "8"]), ("2", ["9"])]),
        ("0,1\na,b\nc,d\n", {"shape": "rows"}, [("1", ["a", "b"]), ("2", ["c", "d"])]),
        ("0,1\nTrue,False\nFalse,True\n", {}, [("1", ["0"]), ("2", ["1"])]),
        ("1,2,3\n2,3,\n1,,\n", {}, [("1", ["1", "2", "3"]), ("2", ["2", "3"]), ("3", ["1"])]),
        ("0,1,2\n2,3\n", {}, [("1", ["0", "1", "2"]), ("2", ["2", "3"])]),
        ("1 2:3:1 2\n", {"shape": "rows", "separator": " "}, [("1", ["1", "2:3:1", "2"])]),
        ("BMW,a\x01\na\n", {}, [("1", ["BMW", "a\x01"]), ("2", ["a"])]),
    ],
)
def test_rows_that_look_like_something_else(file, content, flags, expected):
    assert elements_of(file(content), **flags) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0,1,2\n5,6,7\n5,,\n", "line 1: counts from 0.*--skip-lines 1"),
        ("@ITEM=1=tea\n1 2:7:3 4\n2:5:5\n", "line 2: .* SPMF's utilities"),
        ("1 -1 2 3 -1 -2\n", "marks of a sequence"),
        ("1 2 #SUP: 4\n", "counts of a pattern"),
        ("1 3:0.5 9:1\n0 2:1\n", "LIBSVM"),
        ('id,elements\n1,"c(1, 5)"\n2,1:3\n', "line 3: .*R's range"),
        ('id,elements\n1,"c(1, 5)"\n2,c(1\n', "line 3: .*never closed"),
        ("id,elements\n1,\"[{'a': 1, 'b': 2}]\"\n", "--element-field: 'a', 'b'"),
        ("id,elements\n1,\"[{'a': 1, 'b': {'c': 2}}]\"\n", "--element-field: 'a', 'b.c'"),
        ("id,elements\n1,[{'name': 'x'}]\n2,\"[{'a': 1, 'b': 2}]\"\n", "line 3: .*no field 'name'"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(99), "is a picture"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF\0" + bytes(99), "is a picture"),
        (b"BM6" + bytes(99), "is a picture"),
        (b"%PDF-1.4\n1 0 obj\n", "is not text.*Portable Document"),
        ('<?xml version="1.0"?>\n<svg/>', "is markup"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(file, content, message):
    with pytest.raises(InvalidInput, match=message) as caught:
        sets_of(file(content))
    assert "--encoding" not in str(caught.value)


@pytest.mark.parametrize("broken", ["x,p,q,r,s,veg", "x,p,q,veg", "x,p"])
@pytest.mark.parametrize("rows", [2, 3, 4, 30])
@pytest.mark.parametrize("flags", [{}, {"id": ["name"], "elements": "parts"}])
def test_a_broken_row_is_blamed_wherever_it_is(file, broken, rows, flags):
    for place in {1, 2, rows}:
        lines = ["name,parts,diet", *(f'dish{row},"a, b{row}",veg' for row in range(rows))]
        lines[place] = broken
        with pytest.raises(InvalidInput, match=f"line {place + 1}: has . cells"):
            sets_of(file("\n".join(lines)), **flags)


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("id,elements\n1,\"Seq('a', 'b')\"\n2,\"Seq('c', 'b')\"\n", "parts of lists"),
        ("1,2.0\n2\n", "'2' and '2.0' are different"),
    ],
)
def test_doubtful_elements_are_pointed_out(file, content, warning):
    assert warning in "".join(preview([file(content)], Reading()).warnings)
