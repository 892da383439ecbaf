"""Joining the lines of a PDF's page into paragraphs, headings, items and rows."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from enfold.corpus.documents.pdf_lines import Line

MOST_LINES_OF_CELL = 6  # in a table without tags

BULLET = re.compile(r"[•◦‣▪●■□○·➢►✓✔\ue000-\uf8ff]\s*|[-*–o](?:\s+|$)")
_NUMBER = re.compile(r"(?:\(?(?:\d{1,3}|[a-z]|[ivx]{1,4})[.)]|\d+(?:\.\d+)+\.?)(?:\s+|$)")
_ENDED = re.compile(r"""[.!?:;。]["')\u201d\u2019⁰¹²³⁴⁵⁶⁷⁸⁹]*$""")


@dataclass
class PdfBlock:
    cells: list[list[Line]]  # Only a row has several.
    is_full: bool = False  # Its last line reaches the end of the column.

    @property
    def first(self) -> Line:
        return self.cells[0][0]

    @property
    def last(self) -> Line:
        return self.cells[-1][-1]

    def runs_on_into(self, line: Line) -> bool:
        """In the middle of a sentence, and in another column or on another page."""
        if _ENDED.search(self.last.text) or len(self.cells) > 1 or _starts_item(line):
            return False
        is_set_apart = line.tag.heading or line.tag.row or line.tag.depth or self.last.tag.heading
        is_prose = self.is_full and not is_set_apart
        return _is_same_size(self.last, line) and (line.text[0].islower() or is_prose)


def _is_same_size(one: Line, other: Line) -> bool:
    return abs(one.size - other.size) < 0.07 * one.size


def _starts_item(line: Line) -> bool:
    return bool(BULLET.match(line.text) or _NUMBER.match(line.text))


def usual_size(lines: Iterable[Line]) -> float:
    characters = Counter[float]()
    for line in lines:
        characters[round(line.size, 1)] += len(line.text)
    return max(characters, key=characters.__getitem__, default=1)


def _usual_pitch(lines: list[Line]) -> float:
    """From one line of a paragraph to the next, in font sizes."""
    pitches = sorted(
        pitch
        for above, line in pairwise(lines)
        if _is_same_size(above, line) and 0.9 < (pitch := (above.base - line.base) / line.size) < 3
    )
    return pitches[len(pitches) // 4] if pitches else 1.2


def _is_full(lines: list[Line], place: int, following: str) -> bool:
    """Whether the first word that follows would not have fitted on this line."""
    line = lines[place]
    near = (one for one in lines[max(0, place - 4) : place + 5] if _is_same_size(line, one))
    edge = max(one.right for one in near if one.left <= line.right and one.right >= line.left)
    word = (line.right - line.left) / len(line.text) * (2 + len(following.split()[0]))
    is_long = line.text.count(" ") >= 2 or line.right - line.left > 12 * line.size
    return line.right + 1.2 * word > edge and is_long


def _is_next_cell(block: PdfBlock, line: Line) -> bool:
    last, cell = block.last, block.cells[-1]
    if last.tag.row or line.tag.row:
        return last.tag.row == line.tag.row and last.tag.block != line.tag.block
    if last.is_level_with(line):
        is_marker = BULLET.fullmatch(last.text) or _NUMBER.fullmatch(last.text)
        is_note = last.text.isdigit() and last.size < 0.85 * line.size
        return not (is_marker or is_note) and line.left > last.right
    is_beside = last.base - line.size < line.base < cell[0].base + line.size
    is_apart = all(one.right < line.left for one in cell) and not line.tag.block
    is_column = len(cell) > MOST_LINES_OF_CELL or (len(cell) > 2 and line.text.count(" ") > 2)
    return is_beside and is_apart and not (is_column or line.text[0].islower())


def _is_next_line(block: PdfBlock, line: Line, pitch: float, starts_row: bool) -> bool:
    last = block.last
    if last.is_level_with(line) or line.tag.row:
        return last.tag == line.tag or (last.is_level_with(line) and last.right <= line.left + 1)
    drop = (last.base - line.base) / line.size
    runs_on = block.is_full and line.text[0].islower() and drop < 1.3 * pitch
    if last.tag != line.tag or not (runs_on or _is_same_size(last, line)) or not 0 < drop < 3:
        return False
    if BULLET.match(line.text) or (block.cells[1:] and line.left < block.cells[-1][0].left - 2):
        return False
    if _NUMBER.match(line.text):
        return block.is_full and drop < 1.15 * pitch and not _ENDED.search(last.text)
    if line.text[0].islower() or last.text.endswith("-") or line.tag.heading:
        return drop < 1.15 * pitch or not _ENDED.search(last.text)
    return block.is_full and drop < 1.15 * pitch and not starts_row


def interrupted(blocks: list[PdfBlock], line: Line) -> PdfBlock | None:
    """The block that this line goes on with. A few notes or boxes may lie between them."""
    for block in reversed(blocks[-4:]):
        is_wrapped = block.is_full or len(block.cells[-1]) > 1
        if block.runs_on_into(line) and (is_wrapped or block is blocks[-1]):
            return block
        if _is_same_size(block.last, line) and not line.text[0].islower():
            break
    return None


def blocks_of(lines: list[Line]) -> list[PdfBlock]:
    blocks, pitch = list[PdfBlock](), _usual_pitch(lines)
    for place, line in enumerate(lines):
        block = blocks[-1] if blocks else None
        following = lines[place + 1] if place + 1 < len(lines) else None
        starts_row = bool(following and following.is_level_with(line) and not line.tag.block)
        if block and _is_next_cell(block, line):
            block.cells.append([line])
        elif block and _is_next_line(block, line, pitch, starts_row):
            block.cells[-1].append(line)
        elif (
            block
            and line.base > block.last.base + line.size
            and (block := interrupted(blocks, line))
            and block.last.tag == line.tag
        ):
            block.cells[-1].append(line)
            blocks.append(blocks.pop(blocks.index(block)))
        else:
            blocks.append(PdfBlock([[line]]))
        blocks[-1].is_full = _is_full(lines, place, following.text if following else "following")
    return blocks
