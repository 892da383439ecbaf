"""Where the size is limited, a small file that unpacks to a huge one is refused."""

import gzip
import io
import json
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_files import as_workbook, read, zipped

from enfold import InvalidInput

LIMIT = 64 << 20
LONG = "x" * 30_000


def parquet(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, compression="zstd", **options)
    return file.getvalue()


def repeated(times):
    return pa.DictionaryArray.from_arrays(np.zeros(times, np.int32), [LONG])


def one_row(values):
    return pa.ListArray.from_arrays([0, len(values)], values)


def deflated(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def workbook(rows):
    """`rows` is the XML of its sheet's rows. Its one shared string is long."""
    with zipfile.ZipFile(io.BytesIO(as_workbook(Data=[["a"]]))) as plain:
        members = {name: plain.read(name) for name in plain.namelist()}
    members["xl/sharedStrings.xml"] = f"<sst><si><t>{LONG}</t></si></sst>"
    members["xl/worksheets/sheet1.xml"] = f"<worksheet><sheetData>{rows}</sheetData></worksheet>"
    return deflated(members)


def array_that_claims(shape):
    file = io.BytesIO()
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue()


SHARED = '<c t="s"><v>0</v></c>'
BOMBS = {
    "dictionary.parquet": lambda: parquet({"elements": repeated(200_000)}),
    "dictionary-in-a-row.parquet": lambda: parquet(
        {"elements": one_row(repeated(200_000))}, store_schema=False
    ),
    "runs.parquet": lambda: parquet({"elements": one_row(np.zeros(5_000_000, np.int8))}),
    "prefixes.parquet": lambda: parquet(
        {"elements": [LONG] * 500}, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"
    ),
    "names.parquet": lambda: parquet(
        {"elements": [["a"]], "v": one_row(pa.StructArray.from_arrays([[1] * 99_000], [LONG]))}
    ),
    "shared-strings.xlsx": lambda: workbook(f"<row>{SHARED}</row>" * 150_000),
    "far-corner.xlsx": lambda: workbook(
        '<row><c r="A1"><v>1</v></c></row><row r="1048576"><c r="CC1048576"><v>1</v></c></row>'
    ),
    "one-line.txt.gz": lambda: gzip.compress(b"a " * 3_000_000),
    "nested.jsonl.gz": lambda: gzip.compress(b"[" + b"[[[[[[[[[]]]]]]]]]," * 300_000 + b"1]"),
    "members.zip": lambda: deflated({f"{number}.txt": "a b" for number in range(700)}),
    "empty-rows.npy": lambda: array_that_claims((10**10, 0, 3)),
    "long-name.csv": lambda: f"elements,{LONG}\n".encode() + b"a|b,1\n" * 20_000,
    "long-flag.csv": lambda: f"a,{LONG}\n".encode() + b"0,1\n" * 20_000,
    "many-fields.jsonl": lambda: (
        json.dumps({"elements": []} | dict.fromkeys(range(1900), 1)).encode() + b"\n[]" * 50_000
    ),
}


@pytest.mark.parametrize("name", BOMBS)
def test_it_is_refused(tmp_path, name):
    assert (tmp_path / name).write_bytes(BOMBS[name]()) < 200_000
    with pytest.raises(InvalidInput, match=r"unpacks to more than [\d,]+ bytes"):
        read(tmp_path / name, most_bytes=LIMIT)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (deflated({"a.txt": "a b"}, zipfile.ZIP_BZIP2), "zipped in an unusual way"),
        (zipped(dict.fromkeys("abcde", b"PAR1")), "holds many files"),
        (b"PAR1 and no more", "cannot be read as Parquet .*magic bytes"),
        (b"id,elements" + b",a" * 9000, "has over 5,000 columns"),
        (b'id,elements\n1,"[' + b"'a',1," * 60_000 + b']"', "so long a list"),
    ],
    ids=["bzip2", "many", "damaged", "wide", "Python"],
)
def test_what_cannot_be_weighed_is_refused(tmp_path, content, message):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(InvalidInput, match=message):
        read(tmp_path / "a", most_bytes=LIMIT)


def test_ordinary_files_pass(tmp_path):
    tags = pa.array(["a", "b"] * 9).dictionary_encode()
    (tmp_path / "a").write_bytes(parquet({"id": [1], "elements": one_row(tags), "v": [{"n": 1}]}))
    assert read(tmp_path / "a", most_bytes=LIMIT) == [("1", ["a", "b"] * 9, {"v": {"n": 1}})]
    (tmp_path / "a").write_bytes(as_workbook(Data=[["id", "elements"], [1, "a|b"]]))
    assert read(tmp_path / "a", most_bytes=LIMIT) == [("1", ["a", "b"], {})]
