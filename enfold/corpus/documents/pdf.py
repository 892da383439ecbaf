"""A PDF as Markdown, in which each page ends with a form feed and no page ends a sentence."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import groupby, pairwise

import pypdfium2
import pypdfium2.raw as pdfium
from spellchecker import SpellChecker

from enfold.corpus.documents.converted import Converted, Unreadable, mended
from enfold.corpus.documents.pdf_blocks import BULLET, PdfBlock, blocks_of, interrupted, usual_size
from enfold.corpus.documents.pdf_lines import Line, lines_of

MOST_CHARACTERS_OF_SCAN = 50  # on a page that a picture fills: a stamp, or the page's number
OCR = "run it through OCR, such as ocrmypdf"

_PAGE_NUMBER = re.compile(r"(?i)\W*(page|seite|side)?\W*\d{1,3}(\s*(/|of|von|af)\s*\d+)?\W*")
_NO_LETTER = re.compile("[\ufffd\ue000-\uf8ff\x7f-\x9f]")  # from a font with no table of letters
_MARKUP = re.compile(r"[`*]|\\(?=[^\w\s])|~(?=~)|<(?=[a-zA-Z/!?])|\](?=[(:\[])|&(?=#?\w+;)|^[#>]")
_LAST_SENTENCE = re.compile(r"(?s)(.*\w\w\w[.!?]) ([A-Z].*)")
_WORD = re.compile(r"\w+(?:-\w+)*")


def _is_scan(page: pypdfium2.PdfPage, lines: list[Line]) -> bool:
    text = "".join(line.text for line in lines)
    if len(text) > MOST_CHARACTERS_OF_SCAN:
        return 2 * len(_NO_LETTER.findall(text)) > len(text)
    bounds = (one.get_bounds() for one in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(covered > (0.5 if text else 0) * page.get_width() * page.get_height())


def _outermost(lines: list[Line]) -> Iterator[Line]:
    """Those of the first and last row, and of the next one if a gap sets it off from the rest."""
    bases = sorted({round(line.base) for line in lines})
    for rows in (bases[:3], bases[::-1][:3]):
        gap = abs(rows[1] - rows[2]) if rows[2:] else 0
        yield from (one for one in lines if round(one.base) in rows[: 1 + (gap > 2 * one.size)])


def _without_margins(pages: list[list[Line]]) -> Iterator[tuple[list[Line], list[Line]]]:
    """Each page's body, and those of its headers and footers that no earlier page had."""

    def place(line: Line) -> tuple[str, int]:
        return re.sub(r"\d+", "0", line.text), round(line.base / 3)

    outermost = [dict.fromkeys(_outermost(lines)) for lines in pages]
    repeats, seen = Counter(key for lines in outermost for key in {*map(place, lines)}), set[str]()
    for lines, outer in zip(pages, outermost, strict=True):
        is_tagged = any(line.tag.block for line in lines)
        alone = [one for one in outer if sum(map(one.is_level_with, outer)) == 1]
        margins = [
            line
            for line in outer
            if not line.tag.block
            and (is_tagged or repeats[place(line)] > 1 or line in filter(_is_page_number, alone))
        ]
        new = [one for one in margins if one.text not in seen and not _is_page_number(one)]
        seen.update(line.text for line in margins)
        yield [line for line in lines if line not in margins], new


def _is_page_number(line: Line) -> bool:
    return bool(_PAGE_NUMBER.fullmatch(line.text))


@cache
def _english() -> SpellChecker:
    return SpellChecker()


class _Writer:
    def __init__(self, lines: Sequence[Line]) -> None:
        self._words = {word.lower() for line in lines for word in _WORD.findall(line.text)}
        usual = usual_size(lines)
        sizes = {round(line.size) for line in lines if line.size > 1.15 * usual}
        self._levels = {size: level for level, size in enumerate(sorted(sizes, reverse=True), 1)}

    def _keeps_hyphen(self, head: str, tail: str) -> bool:
        """The document's own spelling decides, and then a dictionary: "long-term", "confi-ne"."""
        if not (head.isalpha() and tail.isalpha()) or (tail[0].isupper() and not head.isupper()):
            return True
        head, tail = head.lower(), tail.lower()
        if (is_written := f"{head}-{tail}" in self._words) or head + tail in self._words:
            return is_written
        return head + tail not in _english() and head in _english() and tail in _english()

    def joined(self, before: str, after: str, space: str = " ") -> tuple[str, str]:
        """`before` with what joins it to the next line. A broken word moves into it whole."""
        if {*map(unicodedata.east_asian_width, before[-1:] + after[:1])} <= {"W", "F"}:
            return before + space.lstrip(" "), after  # Chinese and Japanese have no spaces.
        head, tail = re.search(r"(\w{1,40})-$", before[-41:]), re.match(r"(\w+)\S*\s*", after)
        if not (head and tail) or tail[1] in ("and", "or", "und", "oder", "og"):  # "pre- and post-"
            return before + space, after
        kept = before if self._keeps_hyphen(head[1], tail[1]) else before[:-1]
        return kept + tail[0].rstrip() + space, after[tail.end() :]

    def text(self, lines: Sequence[Line]) -> str:
        pieces = [""]
        for line in lines:
            pieces[-1:] = self.joined(pieces[-1], line.text) if pieces[-1] else [line.text]
        return _MARKUP.sub(r"\\\g<0>", "".join(pieces).strip())

    def _block(self, block: PdfBlock) -> str:
        cells, tag = [*map(self.text, block.cells)], block.first.tag
        if bullet := BULLET.match(text := " | ".join(cells).replace("\\* ", "* ", 1)):
            return "  " * max(0, tag.depth - 1) + "- " + text[bullet.end() :]
        level = tag.heading or self._levels.get(round(block.first.size), 0) * (len(text) < 150)
        if level:
            return "#" * min(level, 6) + " " + text
        marker = "" if re.match(r"\d+[.)] ", text) else "- "
        return "  " * (tag.depth - 1) + marker + text if tag.depth else text

    def _table(self, rows: list[PdfBlock]) -> str:
        width = max(len(row.cells) for row in rows)
        cells = [[self.text(cell).replace("|", "\\|") for cell in row.cells] for row in rows]
        cells[:1] = cells[0] + [""] * (width - len(cells[0])), ["---"] * width
        return "\n".join(f"| {' | '.join(row)} |" for row in cells)

    def blocks(self, blocks: Sequence[PdfBlock]) -> Iterator[str]:
        for are_rows, run in groupby(blocks, lambda block: len(block.cells) > 1):
            alike = list(run)
            yield from [self._table(alike)] if are_rows and alike[1:] else map(self._block, alike)


def _markdown(pages: list[list[Line]]) -> str:
    writer = _Writer([line for lines in pages for line in lines])
    split = [(blocks_of(body), margins) for body, margins in _without_margins(pages)]
    written, unfinished, waiting = list[str](), "", list[str]()
    for (blocks, margins), (following, _) in pairwise([*split, ([], [])]):
        is_prose = following and len(following[0].cells) == 1
        goes_on = interrupted(blocks, following[0].first) if is_prose else None
        place = blocks.index(goes_on) + 1 if goes_on else len(blocks)
        body = list(writer.blocks(blocks[:place]))
        asides = [
            *waiting,
            *writer.blocks(blocks[place:]),
            *(writer.text([one]) for one in margins),
        ]
        if is_continued := bool(unfinished):
            ended, body[0] = writer.joined(unfinished, re.sub(r"^\s*- ", "", body[0]), " \f")
            written.append(ended)
        unfinished, waiting = body.pop() if goes_on else "", []
        # Notes and headers stay on their page, and so go before the sentence that leaves it.
        if asides and (cut := _LAST_SENTENCE.fullmatch(unfinished)):
            body.append(cut[1])
            unfinished = cut[2]
        elif goes_on and is_continued and not body:
            asides, waiting = [], asides  # One sentence fills the page.
        written += (f"{block}\n\n" for block in (*body, *asides))
        if not unfinished:
            written.append("\f")
    return "".join(written)


def _opened(content: bytes) -> pypdfium2.PdfDocument:
    try:
        return pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise Unreadable("is locked with a password; save a copy without one") from None
        raise


def _page(document: pypdfium2.PdfDocument, number: int) -> list[Line] | None:
    """None for a scan."""
    page = document[number]
    if document.get_formtype():  # What was typed into a form's fields becomes text of the page.
        pdfium.FPDFPage_Flatten(page, pdfium.FLAT_NORMALDISPLAY)
        page.close()
        page = document[number]
    lines = lines_of(page)
    is_scan = _is_scan(page, lines)
    page.close()
    return None if is_scan else lines


def read_pdf(content: bytes) -> Converted:
    document = _opened(content)
    pages = list(map(partial(_page, document), range(len(document))))
    if not any(pages):
        raise Unreadable(f"has no text that can be read, and may be a scan; {OCR}")
    warnings = []
    if scans := [str(number) for number, lines in enumerate(pages, 1) if lines is None]:
        named = f"page{'s' * (len(scans) > 1)} {', '.join(scans[:10])}{', ...' * (len(scans) > 10)}"
        warnings.append(f"has no text that can be read on {named}; if it is a scan, {OCR}")
    text = _markdown([lines or [] for lines in pages])
    return Converted(text, mended(document.get_metadata_value("Title")), warnings)
