"""A text file is split where its author split it, or is refused. A stray quote costs one row."""

import itertools
import random

import pytest
from table_files import as_csv, elements_of, read

from enfold import InvalidInput
from enfold.corpus.formats import pieces
from enfold.corpus.load import preview
from enfold.corpus.reading import Reading
from support import CORPORA, needs_corpora

GENRES = ["drama", "sport", "film noir", "war", "comedy"]
MARKS = [pair for pair in itertools.product(",;\t|", "|;") if pair[0] != pair[1]]


@pytest.mark.parametrize(("delimiter", "separator"), MARKS)
@pytest.mark.parametrize("sizes", [[2], [2, 3], [1, 2, 2, 4]])
@pytest.mark.parametrize("title", [[], [["Films"], []]])
def test_a_list_in_a_cell_does_not_split_the_table(file, delimiter, separator, sizes, title):
    rng = random.Random(0)
    genres = [rng.sample(GENRES, size) for size in sizes * 4]
    rows = [[10 + at, f"Rocky, {at}" if at == 1 else f"Up {at}", separator.join(some), "1\xa0204,5"]
            for at, some in enumerate(genres)]  # fmt: skip
    header = ["movieId", "title", "genres", "price"]
    path = file(as_csv([*title, header, *rows], delimiter=delimiter))
    for flags in ({}, {"separator": separator}, {"elements": "genres"}, {"delimiter": delimiter}):
        assert read(path, **flags) == [
            (str(at), some, {"movieId": row[0], "title": row[1], "price": 1204.5})
            for at, (row, some) in enumerate(zip(rows, genres, strict=True), 1)
        ]
    assert elements_of(path, id=["movieId"])[0] == ("10", genres[0])


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("1,a|b\n2,c|d\n", {}, "either bar or comma .* --delimiter bar, or pass --delimiter comma"),
        ("1;2,5\n2;3,5\n", {"header": False, "elements": "2"}, "semicolon or comma .* --delimiter"),
        ("Doe, J;Roe, K\nDoe, J\nPoe, E;Roe, K;Loe, M\n", {}, "semicolon or comma .* --separator"),
        ("id,title,genres\n1,Up,a|b|c\n2,Rocky, II,a|b\n3,Go,c|a|b|d\n", {}, "bar or comma"),
        ("1,Heat,crime\n2,Rocky,drama|sport\n3,Up,a|b\n", {}, "looks like a table"),
        ("Heat,crime\nRocky,crime|sport\nUp,a|b|c\n", {}, "looks like a table"),
        ('n,parts,tags\nx,"a, b",c|d\ny,"b, c",d|e|f\n', {}, "looks like a table"),
        ('n,town\nx,"Ely, UK"\ny,"Rye, UK"\n', {}, "looks like a table"),
    ],
)
def test_where_two_readings_fit_none_is_chosen(file, content, flags, message):
    with pytest.raises(InvalidInput, match=message):
        read(file(content), **flags)


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        ("1,a|b\n2,c|d\n", {"delimiter": "comma", "header": False, "elements": "2"}, "a/b c/d"),
        ("1,a|b\n2,c|d\n", {"separator": "bar", "shape": "rows"}, "1,a/b 2,c/d"),
        ("a|b\nc|d, x\ne|a|d, y\n", {"separator": "bar"}, "a/b c/d, x e/a/d, y"),
        ("k:e\n1:a,b\n2:b,c\n", {"delimiter": ":", "elements": "e"}, "a/b b/c"),
        ("sep=;\na,b;c\nc\n", {"delimiter": ","}, "a/b;c c"),
        ("elements\na|b\nb|c\n", {}, "a/b b/c"),
        ("id,Main e\n1,a\n", {"elements": "Main e"}, "a"),
        ("a,b\n" * 30 + "a,b;c,d\n", {"shape": "rows"}, "a/b " * 30 + "a/b;c/d"),
    ],
)
def test_the_dialect_can_be_stated(file, content, flags, expected):
    assert " ".join("/".join(some) for _, some in elements_of(file(content), **flags)) == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2 leeks\n1 lb beef, cubed\nsalt", "salt\njam"], ["2 leeks", "1 lb beef, cubed", "salt"]),
        (["a, b\r\nc, d; e", "f, g\nh"], ["a, b", "c, d; e"]),
        (["a, b,\nc", "c,\nd"], ["a", "b", "c"]),
        (["Go, AWS (EC2, S3), SQL", "Go, R"], ["Go", "AWS (EC2, S3)", "SQL"]),
        (["jam [fruit (fig; date); salt]; tea", "a; b"], ["jam [fruit (fig; date); salt]", "tea"]),
        (['"a, b", AWS (EC2, S3)', "c, d"], ["a, b", "AWS (EC2, S3)"]),
        (["[Go, AWS (EC2, S3)]", "[]"], ["Go", "AWS (EC2, S3)"]),
        (["AWS (EC2, S3)", "SQL (T, PL)"], ["AWS (EC2, S3)"]),
        ([":(,:),a (b,c", "a,b"], [":(", ":)", "a (b", "c"]),
    ],
)
def test_an_element_may_hold_commas(file, cells, expected):
    assert elements_of(file(as_csv([["id", "elements"], *enumerate(cells)])))[0][1] == expected


def test_a_set_on_each_row_is_not_split_inside_brackets(file):
    sets = elements_of(file("Go, AWS (EC2, S3), SQL\nSQL\nGo, SQL\nGo\n"))
    assert sets[0] == ("1", ["Go", "AWS (EC2, S3)", "SQL"])


@pytest.mark.parametrize("piece_bytes", [60, 1 << 20])
@pytest.mark.parametrize("later", ["tea", '"salt, coarse"', '"two\nlines"', 'pizza 12"', '"jam'])
def test_a_stray_quote_costs_only_its_row(file, monkeypatch, later, piece_bytes):
    monkeypatch.setattr(pieces, "PIECE_BYTES", piece_bytes)
    items = ["tea"] * 30
    items[4], items[20] = '"jam', later
    path = file("id,shop,e\n" + "".join(f"{at},N,{item}\n" for at, item in enumerate(items)))
    with pytest.raises(InvalidInput, match=r"line 6: .*quote"):
        read(path, elements="e", shape="long")
    flags = {"elements": "e", "shape": "long", "skip_bad_rows": True}
    kept = [(str(at), [item.strip('"') if item[0] == '"' else item])
            for at, item in enumerate(items) if item != '"jam']  # fmt: skip
    assert elements_of(path, **flags) == kept
    assert preview([path], Reading(**flags)).bad_rows == 30 - len(kept)


@pytest.mark.parametrize(
    "cell", ["a\nb", "a,b\nc,d", "a, b\nc, d", "a\nb, c, d, e, f\ng, h, i, j, k"]
)
@pytest.mark.parametrize("place", range(5))
def test_a_cell_of_several_lines_is_no_stray_quote(file, cell, place):
    header, row = ["id", "elements", "x", "y"], ["1", "p|q", "r", "s"]
    header.insert(place, "v")
    row.insert(place, cell)
    assert read(file(as_csv([header, row])))[0][2]["v"] == cell


def test_a_stray_quote_in_the_header_makes_no_row_the_header(file):
    with pytest.raises(InvalidInput, match="line 1: a quote is never closed"):
        read(file('"A,B,C\nno,yes,y\nyes,no,n\nno,no,y\n'), shape="one-hot", skip_bad_rows=True)


def test_stray_quotes_do_not_join_sets(file):
    path = file('a,b\nb\nb,"c\nd,a,b\nb,12"\na\n')
    sets = [some for _, some in elements_of(path, shape="rows", skip_bad_rows=True)]
    assert sets == [["a", "b"], ["b"], ["d", "a", "b"], ["b", '12"'], ["a"]]


@needs_corpora
def test_a_stray_quote_in_a_real_table(file):
    lines = (CORPORA / "user_files" / "BreadBasket_DMS.csv").read_text().splitlines(keepends=True)
    flags = {"id": ["Transaction"], "elements": "Item"}
    expected = read(file("".join(lines[:100] + lines[101:])), **flags)
    lines[100] = ',"'.join(lines[100].rsplit(",", 1))
    assert read(file("".join(lines)), **flags, skip_bad_rows=True) == expected
    assert len(expected) == 9530  # That row was a basket by itself.
