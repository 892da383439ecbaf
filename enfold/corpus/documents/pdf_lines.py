"""The lines of a PDF's page, from PDFium, in the order in which they were written.

Programs write a page in reading order, column after column, so that order is kept.
"""

import ctypes
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import compress, count, groupby, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
import pypdfium2
import pypdfium2.raw as pdfium

from enfold.corpus.documents.converted import mended
from enfold.schema.arrays import Array

WIDEST_SPACE = 0.9  # font sizes. A wider gap may lie between two cells or columns.
WIDEST_JUSTIFIED = 4
THICKEST_STROKE = 2.5  # points, of one that strikes out text

_WORD = re.compile(r"[^\s\x02]+\x02?")  # PDFium marks a hyphen at a line's end so.
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_HEADING = re.compile(r"H([1-6])")
_BLOCKS = {"P", "H", "Title", "Div", "Caption", "Note", "TOCI", "BlockQuote"}


class Tag(NamedTuple):
    """What a tagged PDF says of a line. Browsers and word processors write such PDFs."""

    block: int = 0  # numbered within the page. 0 if the line has no tag.
    row: int = 0  # of a table
    heading: int = 0  # its level
    depth: int = 0  # in lists


class Line(NamedTuple):
    """Or a part of one. In points, along and above the direction of the text."""

    text: str
    left: float
    right: float
    base: float
    size: float
    tag: Tag

    def is_level_with(self, other: "Line") -> bool:
        return abs(self.base - other.base) < 0.6 * max(self.size, other.size)


def _type_of(element: Any) -> str:
    name = ctypes.create_string_buffer(64)
    pdfium.FPDF_StructElement_GetType(element, name, len(name))
    return name.raw.decode("utf-16-le", "replace").rstrip("\0")


def _children(element: Any) -> list[Any]:
    places = range(pdfium.FPDF_StructElement_CountChildren(element))
    return [pdfium.FPDF_StructElement_GetChildAtIndex(element, place) for place in places]


def _is_row_of_data(row: Any) -> bool:
    """In a table that only lays out the page, a cell holds several paragraphs or a list."""
    held = ([*map(_type_of, filter(None, _children(cell)))] for cell in _children(row) if cell)
    return all(
        types.count("P") <= 2 and not {"L", "Table", "H1", "H2"} & {*types} for types in held
    )


def _tags(page: pypdfium2.PdfPage) -> dict[int, Tag]:
    """By the number of the marked content."""
    tags, numbers = dict[int, Tag](), count(1)

    def walk(element: Any, tag: Tag) -> None:
        kind = _type_of(element)
        if kind == "TR" and _is_row_of_data(element):
            tag = Tag(row=next(numbers))
        elif kind == "LI" and not tag.row:
            tag = Tag(next(numbers), depth=tag.depth + 1)
        elif (heading := _HEADING.fullmatch(kind)) and not tag.row:
            tag = Tag(next(numbers), heading=int(heading[1]))
        elif kind in ("TD", "TH") or (kind in _BLOCKS and not (tag.row or tag.depth)):
            tag = tag._replace(block=next(numbers))
        for place, child in enumerate(_children(element)):
            if child:
                walk(child, tag)
            else:
                tags[pdfium.FPDF_StructElement_GetChildMarkedContentID(element, place)] = tag

    if tree := pdfium.FPDF_StructTree_GetForPage(page):
        for place in range(pdfium.FPDF_StructTree_CountChildren(tree)):
            if root := pdfium.FPDF_StructTree_GetChildAtIndex(tree, place):
                walk(root, Tag())
        pdfium.FPDF_StructTree_Close(tree)
    return tags | {-1: Tag()}


def _strokes(page: pypdfium2.PdfPage) -> Array:
    """[strokes, 3]: the left end, the right end and the height of each thin, level one."""
    paths = page.get_objects([pdfium.FPDF_PAGEOBJ_PATH], max_depth=1)
    left, bottom, right, top = np.array([path.get_bounds() for path in paths]).reshape(-1, 4).T
    is_thin = (top - bottom < THICKEST_STROKE) & (right - left > 2 * THICKEST_STROKE)
    return np.stack([left, right, (top + bottom) / 2], axis=1).compress(is_thin, axis=0)


def _struck(strokes: Array, words: list[Line]) -> dict[int, list[tuple[float, float]]]:
    """The strokes through each word, by its place. Tracked deletions are printed so.

    A stroke has to begin and end in text, as a rule behind a heading does not.
    """
    left, right, base, size = np.array([word[1:5] for word in words]).reshape(-1, 4).T
    through = defaultdict[int, list[tuple[float, float]]](list)
    for start, end, height in strokes:
        is_level = (base + 0.15 * size < height) & (height < base + 0.5 * size)
        crossed = np.flatnonzero(is_level & (left < end) & (start < right))
        if (
            len(crossed)
            and (left - size)[crossed].min() < start < end < (right + size)[crossed].max()
        ):
            for place in crossed.tolist():
                through[place].append((start, end))
    return through


def _words(page: pypdfium2.PdfPage) -> Iterator[Line]:
    characters, tags = page.get_textpage(), _tags(page)
    handle, matrix = characters.raw, pdfium.FS_MATRIX()
    points = (pdfium.FPDFText_GetUnicode(handle, at) for at in range(characters.count_chars()))
    text = "".join(chr(point) if point <= 0x10FFFF else "\ufffd" for point in points)

    @cache
    def placed(at: int) -> Line:
        pdfium.FPDFText_GetMatrix(handle, at, matrix)
        size = abs(pdfium.FPDFText_GetFontSize(handle, at)) * math.hypot(matrix.c, matrix.d)
        turn = complex(matrix.a, -matrix.b) / (math.hypot(matrix.a, matrix.b) or 1)
        x, y = ctypes.c_double(), ctypes.c_double()
        pdfium.FPDFText_GetCharOrigin(handle, at, x, y)
        left, bottom, right, top = characters.get_charbox(at, loose=True)
        ends = sorted(((complex(left, bottom) * turn).real, (complex(right, top) * turn).real))
        mark = pdfium.FPDFPageObj_GetMarkedContentID(pdfium.FPDFText_GetTextObject(handle, at))
        base = (complex(x.value, y.value) * turn).imag
        return Line("", ends[0], ends[1], base, size or 1, tags.get(mark, Tag()))

    def whole(start: int, end: int) -> Line:
        first, last = placed(start), placed(end - 1)
        return first._replace(left=min(first.left, last.left), right=max(first.right, last.right))

    spans = [word.span() for word in _WORD.finditer(text)]
    words = list(starmap(whole, spans))
    struck = _struck(_strokes(page), words)
    for place, (word, (start, end)) in enumerate(zip(words, spans, strict=True)):
        first, raised = placed(start), end
        # A note's mark must not become a digit of an amount.
        while raised > start and text[raised - 1].isdigit():
            digit = placed(raised - 1)
            if digit.size > 0.85 * first.size or digit.base < first.base + 0.15 * first.size:
                break
            raised -= 1
        spelt = text[start:raised] + text[raised:end].translate(_SUPERSCRIPTS)
        if place in struck:
            middles = ((one.left + one.right) / 2 for one in map(placed, range(start, end)))
            kept = (not any(low < at < high for low, high in struck[place]) for at in middles)
            spelt = "".join(compress(spelt, kept))
        spelt = spelt.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        yield word._replace(text=mended(re.sub("[\x02\xad]$", "-", spelt)))


def _lines(words: Iterator[Line]) -> list[Line]:
    runs: list[list[Line]] = []
    for word in words:
        if runs and (last := runs[-1][-1]).tag == word.tag and last.is_level_with(word):
            gap = max(word.left - last.right, last.left - word.right)  # in either direction
            if gap < WIDEST_SPACE * max(word.size, last.size):
                runs[-1].append(word)
                continue
        runs.append([word])
    return [
        max(run, key=lambda word: (len(word.text) > 1, word.size))._replace(  # not a mark, nor code
            text=" ".join(word.text for word in run if word.text),
            left=min(word.left for word in run),
            right=max(word.right for word in run),
        )
        for run in runs
        if any(word.text for word in run)
    ]


def _without_justified_gaps(lines: list[Line]) -> list[Line]:
    """A gap is only a wide space if prose runs across it in the line above or below."""
    joined = lines[:1]
    for place, (last, line) in enumerate(pairwise(lines), 1):
        is_narrow = 0 < line.left - last.right < WIDEST_JUSTIFIED * line.size
        crossing = (
            one.left < last.right and line.left < one.right and one.text.count(" ") >= 2
            for one in lines[max(0, place - 5) : place + 5]
            if abs(one.base - line.base) < 1.5 * line.size
        )
        if last.is_level_with(line) and last.tag == line.tag and is_narrow and any(crossing):
            joined[-1] = joined[-1]._replace(
                text=f"{joined[-1].text} {line.text}", right=line.right
            )
        else:
            joined.append(line)
    return joined


def _is_prose(column: list[Line]) -> bool:
    words = sum(len(line.text.split()) for line in column)
    running_on = sum(line.text[0].islower() for line in column)
    return len(column) >= 3 and words >= 4 * len(column) and 3 * running_on >= len(column)


def _column_by_column(lines: list[Line]) -> Iterator[Line]:
    """A few programs write two columns of prose across the page, as if they were a table."""
    rows: list[list[Line]] = []
    for line in lines:
        if rows and rows[-1][-1].is_level_with(line):
            rows[-1].append(line)
        else:
            rows.append([line])
    for gutter, run in groupby(rows, lambda row: len(row) == 2 and round(row[1].left)):
        across = [line for row in run for line in row]
        is_two = gutter and _is_prose(across[::2]) and _is_prose(across[1::2])
        yield from across[::2] + across[1::2] if is_two else across


def lines_of(page: pypdfium2.PdfPage) -> list[Line]:
    return list(_column_by_column(_without_justified_gaps(_lines(_words(page)))))
