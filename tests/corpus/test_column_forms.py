"""However a table spells its numbers and dates, it gets the same values or a warning."""

import datetime
import json
import re

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_files import as_csv, as_workbook

from enfold import InvalidInput
from enfold.corpus import shapes
from enfold.corpus.formats import delimited, pieces
from enfold.corpus.load import staged_files
from enfold.corpus.reading import Reading


def read_column(path, **flags):
    """The values of the column v, and all the warnings."""
    with staged_files([path], Reading(**flags), {}) as (_, staged):
        values = [fields["metadata"].get("v") for fields in staged.sets()]
        return values, "\n".join(staged.preview().warnings)


@pytest.fixture
def column(tmp_path):
    def read(cells, delimiter=",", beside="", **flags):
        rows = [[id, "a|b", cell, beside] for id, cell in enumerate(cells)]
        path = tmp_path / "a.csv"
        path.write_text(as_csv([["id", "elements", "v", "other"], *rows], delimiter=delimiter))
        return read_column(path, **flags)

    return read


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "cells",
    [
        ["1234567.5", "-1200", "7"],
        ["1234567,5", "−1200", "+7"],
        ["1,234,567.50", "-1,200.00", "7.00"],
        ["1.234.567,5", "-1.200", "7"],
        ["12,34,567.5", "-1,200", "7"],
        ["1 234 567,5", "-1\xa0200", "7"],
        ["1\u202f234\u202f567.5", "-1 200", "7"],
        ["1'234'567.5", "-1\u2019200", "7"],
        ["1.2345675E+06", "-1.2e3", "7.0"],
    ],
)
def test_numbers_read_alike(column, cells, delimiter):
    assert column(cells, delimiter)[0] == [1234567.5, -1200, 7]


@pytest.mark.parametrize(
    ("cells", "how", "values", "warning"),
    [
        (["1,234", "987"], {}, [1234, 987], "'1,234' is read as 1234; .*--decimal comma"),
        (["1,234", "9"], {"decimal": "comma"}, [1.234, 9], "^$"),
        (["1,234", "9"], {"delimiter": ";"}, ["1,234", "9"], "decimals or thousands.*--decimal"),
        (["1,234", "9"], {"delimiter": ";", "beside": "0,5"}, [1.234, 9], "is read as 1.234"),
        (["1.234", "9"], {"delimiter": ";", "beside": "0,5"}, [1234, 9], "is read as 1234"),
        (["1.234", "9"], {"delimiter": ";", "decimal": "point"}, [1.234, 9], "^$"),
        (["1.234", "9"], {}, [1.234, 9], "^$"),
        (["612 345 678"], {}, ["612 345 678"], "looks like a code.*--decimal"),
        (["+4930123456", "+1 234 567 890"], {}, ["+4930123456", "+1 234 567 890"], "a code"),
        (["612 345 678"], {"decimal": "comma"}, [612345678], "--as-text 'v'"),
        (["612 345 678", "1 200"], {}, [612345678, 1200], "--as-text 'v'"),
        (["612 345 678", "1 200"], {"as_text": ["V"]}, ["612 345 678", "1 200"], "^$"),
        (["1,2,3", "12,34,5"], {}, ["1,2,3", "12,34,5"], "no plain number"),
        (["5%", "12 €", "(3)"], {}, ["5%", "12 €", "(3)"], "no plain number"),
        (["007", "12"], {}, ["007", "12"], "'007' would lose its leading zero"),
        (["NA", "-", "#VALUE!", "NULL", "3"], {}, ["NA", "-", "#VALUE!", "NULL", 3], "line 2"),
        (["k.A."] * 5 + ["3", "4"], {}, ["k.A."] * 5 + [3, 4], "'k.A.' stays a text"),
        (["soon", "tbd", "3"], {}, ["soon", "tbd", "3"], "only some of its cells are numbers"),
        (["01/02/2024"], {}, ["01/02/2024"], "the day or the month; pass --dates dmy"),
        (["01/02/2024"], {"dates": "mdy"}, ["2024-01-02"], "^$"),
        (["01/02/2024"], {"beside": "31/01/2024"}, ["2024-02-01"], "is read as 2024-02-01"),
        (["01.02.2024"], {}, ["2024-02-01"], "is read as 2024-02-01"),
        (["24/01/31"], {"dates": "ymd"}, ["2024-01-31"], "write years in full"),
        (["13/1/2024", "14/1/2024", "1/15/2024"], {}, ["2024-01-13", "2024-01-14", "1/15/2024"],
         "line 4: '1/15/2024' stays a text among the dates"),
        (["31 janv. 2024"], {}, ["31 janv. 2024"], "no date that can be read"),
        (["2024-01-31 10:00 EST"], {}, ["2024-01-31 10:00 EST"], "no date that can be read"),
        (["32 Jan 24", "30 Feb 24"], {}, ["32 Jan 24", "30 Feb 24"], "no date that can be read"),
        (["1 Jan 68", "2nd Sept 69", "31/01/68", "31/01/69"], {},
         ["2068-01-01", "1969-09-02", "2068-01-31", "1969-01-31"], "write years in full"),
        (["24-Jan-31", "3 May 2024"], {"dates": "ymd"}, ["2024-01-31", "2024-05-03"], "in full"),
        (["true", "FALSE", "True", "n/a"], {}, [True, False, True, "n/a"], "among the booleans"),
        (["true"], {"as_text": ["v"]}, ["true"], "^$"),
        (["true", "crime", "lies"], {}, ["true", "crime", "lies"], "^$"),
        (["1.2.10", "3.10.12"], {}, ["1.2.10", "3.10.12"], ""),
        (["9:58:11", "1:05 PM"], {}, ["09:58:11", "13:05:00"], "^$"),
        (["45322", "45400.5"], {}, [45322, 45400.5], "a spreadsheet's count of days"),
        (["20240131", "20240302"], {}, [20240131, 20240302], "without their dashes"),
        (["3:45"], {}, ["3:45"], "^$"),
        (["sea\xa0salt\u200b"], {}, ["sea salt"], "^$"),
    ],
)  # fmt: skip
def test_what_could_be_read_otherwise_is_told(column, cells, how, values, warning):
    found, warnings = column(cells, **how)
    assert found == values and re.search(warning, warnings), warnings


DAYS = [datetime.datetime(2024, 1, 31), datetime.datetime(1999, 3, 2)]
TIMES = [datetime.datetime(2024, 1, 31, 21, 5), datetime.datetime(1999, 3, 2)]
SPELLINGS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%Y/%m/%d", "%d-%b-%y"]
SPELLINGS += ["%B %d, %Y", "%a, %d %b %Y"]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_dates_read_alike(column, spelling):
    for padding in ("", " 00:00:00", " 12:00 AM"):
        cells = [day.strftime(spelling + padding) for day in DAYS]
        assert column(cells)[0] == ["2024-01-31", "1999-03-02"]
    for clock, zone in ((" %H:%M", ""), (" %I:%M:%S %p", ""), (" %H:%M:%S +0100", "+01:00")):
        cells = [time.strftime(spelling + clock) for time in TIMES]
        assert column(cells)[0] == [f"2024-01-31T21:05:00{zone}", f"1999-03-02T00:00:00{zone}"]


@pytest.mark.parametrize(("moments", "length"), [(DAYS, 10), (TIMES, 19)])
def test_dates_read_alike_in_every_format(tmp_path, moments, length):
    rows = [{"id": id, "elements": "a|b", "v": moment} for id, moment in enumerate(moments)]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    sheet = [list(rows[0]), *(list(row.values()) for row in rows)]
    (tmp_path / "a.xlsx").write_bytes(as_workbook(Data=sheet))
    (tmp_path / "a.json").write_text(json.dumps(rows, default=lambda v: f"{v:%d/%m/%Y %H:%M}"))
    for path in tmp_path.iterdir():
        assert read_column(path) == ([moment.isoformat()[:length] for moment in moments], "")


def test_json_keeps_its_types_and_its_rfc_3339_times(tmp_path):
    for value, warning in (("2024-01-31T00:00:00Z", ""), ("12", "the file has '12' as a text")):
        (tmp_path / "a.json").write_text(json.dumps([{"elements": ["a", "b"], "v": value}]))
        values, warnings = read_column(tmp_path / "a.json")
        assert values == [value] and warning in warnings


@pytest.mark.parametrize(
    ("values", "warning"),
    [([1706659200000, 1709337600000], "milliseconds since 1970"), ([1, "2"], "'2' stays a text")],
)
def test_numbers_in_json_that_filters_would_miss(tmp_path, values, warning):
    (tmp_path / "a.json").write_text(json.dumps([{"elements": ["a"], "v": v} for v in values]))
    found, warnings = read_column(tmp_path / "a.json")
    assert found == values and warning in warnings


@pytest.mark.parametrize(
    ("cell", "beside", "value", "warning"),
    [
        (1.234, "", 1.234, ""),
        (1.234, "0,5", "1.234", "decimals or thousands"),
        ("25.000", "", "25.000", "decimals or thousands"),
        ("25.000", "0,5", 25000, "is read as 25000"),
    ],
)
def test_a_workbook_may_have_numbers_as_texts(tmp_path, cell, beside, value, warning):
    rows = [["id", "elements", "v", "other"], [1, "a|b", cell, beside]]
    (tmp_path / "a.xlsx").write_bytes(as_workbook(Notes=[["Read me"]], Data=rows))
    values, warnings = read_column(tmp_path / "a.xlsx")
    assert values == [value] and warning in warnings


def test_later_rows_settle_a_column_or_are_reported(column, monkeypatch):
    monkeypatch.setattr(delimited, "SAMPLE_ROWS", 3)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 50)
    assert column([""] * 9 + ["1,5"])[0][-1] == 1.5
    assert column(["01/02/2024"] * 9 + ["01/31/2024"])[0][::9] == ["2024-01-02", "2024-01-31"]
    values, warnings = column(["1"] * 9 + ["1,5", "1.234"], ";")
    assert values[-2:] == [1.5, "1.234"] and "line 12: '1.234' stays a text" in warnings
    monkeypatch.setattr(shapes, "FURTHER_PIECES", 1)
    values, warnings = column([""] * 9 + ["2", "31/01/2024"])
    assert values[-2:] == [2, "31/01/2024"] and "line 12" in warnings


def test_a_column_to_keep_as_text_must_exist(column):
    with pytest.raises(InvalidInput, match="--as-text: there is no column 'zip'"):
        column(["1"], as_text=["zip"])


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("00000", "01234"),
        ("000", "1234"),
        ("00000\\-0000", "00000-1234"),
        ('"A"000000;@', "A001234"),
        ("#,##0.00", "1234"),
    ],
)
def test_a_workbook_keeps_the_zeros_that_it_shows(tmp_path, code, shown):
    book = openpyxl.Workbook()
    for row in ([], [None, "id", "elements", "v"], [None, 1234, 1234, 1234], [None, 5, 6, "007"]):
        book.active.append(row)
    for cell in book.active[3]:
        cell.number_format = code
    book.save(tmp_path / "a.xlsx")
    with staged_files([tmp_path / "a.xlsx"], Reading(), {}) as (_, staged):
        assert next(staged.sets()) == {"id": shown, "elements": [shown], "metadata": {"v": shown}}
