"""Cutting a text into passages: first blocks, then sentences, then the parts of those."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import regex
import sentencex

from enfold.engine.kinds.documents.markup import (
    CELL_END,
    FILLER,
    HARD_BREAK,
    HIDDEN,
    Boundary,
    Role,
    rendered,
)
from enfold.schema.collections import Split

MOST_CHARACTERS = 2000  # of a passage, however many the model would read
WRAPPED_FROM = 50  # characters. A shorter line was ended on purpose, if a capital follows.
WRAPPED_UP_TO = 200  # characters. Where a line is longer, no editor has wrapped the lines.
LONG_WORD = 5  # letters. Most shorter words in lower case only join the others.
MOST_WORDS = 5  # of a phrase

_LINE = regex.compile(rf"[^\n{HARD_BREAK}]++")
_LINE_OF_CODE = regex.compile(rf"[^\n\r{HARD_BREAK}]++")
# The lists of plain text. Markdown knows none of these bullets, nor a list that starts at 2.
_BULLET = regex.compile(
    r"[\s\0]*+(?:[•◦‣▪●■□○·➢►✓✔\uf0a7\uf0b7]|(?:[-*+–]|\d{1,3}[.)])(?=\s))[\s\0]*+"
)
_HEADING = regex.compile(r"\p{Lu}[^.!?;,]{0,48}")  # if it follows a list, and is not indented
_BREAKS_OFF = regex.compile(r"(?:[,&/(-]|\b(?:\p{Ll}{1,2}|and|the|for|with|from|like|\p{Ll}+ing))$")
_MARKUP_IN_WORD = regex.compile(r"(?<=[^\s\0])\0++(?=[.,;:!?)\]'\u2019%])|(?<=\p{L})\0++(?=\p{Ll})")
_WORD_WITH_FILLER = regex.compile(r"(?<!\S)[^\s\x01]*+\x01\S*+")
_RUN_TOGETHER = regex.compile(r"\p{Ll}{2}\.(?!Net\b)\p{Lu}\p{Ll}")
_NOTE_MARK = regex.compile(r"[⁰¹²³⁴⁵⁶⁷⁸⁹]++\s++")
_SPOONS = {"tbsp.", "tbs.", "tsp."}  # A name may follow these: "2 tsp. Dijon mustard".
_ABBREVIATION = regex.compile(
    r"(?i)[(\d]*(?:approx|ca|cf|excl|incl|max|min|resp|ref|tel|art|para|sect?|cl|exp"
    r"|appt|assoc|dept|esp|govt|misc|temp|tbsp?|tsp|oz|lbs?|pkg|qt|pt|doz|hrs?|yrs?|mos|wks?)\."
)
_WITHOUT_VOWELS = regex.compile(r"[(\d]*[b-df-hj-np-tv-xz]{1,5}\.")
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
_WORD = regex.compile(rf"{_UNSPACED}{{1,3}}|\w(?:(?:(?!{_UNSPACED})\S)*[\w+#{FILLER}])?")
_CLAUSE_END = regex.compile(
    rf"[,;:]{FILLER}*+(?=\s)|[()|{CELL_END}\uff0c、\uff1b\uff1a—]|\s[-–]\s|\s(?:and|or|but)\s"
)
_SAYS_SOMETHING = regex.compile(r"[\p{L}\p{N}\p{So}]")
_AS_SPACES = str.maketrans(dict.fromkeys(f"{HIDDEN}{HARD_BREAK}\n\r\t", " "))
_PLAIN = str.maketrans(dict.fromkeys(FILLER + CELL_END, " "))


class Span(NamedTuple):
    """`text[start:end]`"""

    start: int
    end: int


class Passage(NamedTuple):
    """A passage that the model reads by itself."""

    span: Span
    read: str  # as long as the span, with spaces in place of markup
    phrases: list[Span]  # in `read`. They are passages too, whose vectors come from this reading.


class Block(NamedTuple):
    start: int
    end: int
    role: Role
    level: int  # of a heading, or the depth of an item; both from 1. Otherwise 0.


class Outline(NamedTuple):
    """`visible` is as long as the text, with spaces in place of all that a reader does not see.

    Markup within a word does not divide it: `R&amp;D` gives "R&D" and then four spaces.
    """

    visible: str
    blocks: list[Block]


def _lines_apart(seen: str, boundary: Boundary, end: int) -> Iterator[Boundary]:
    """The blocks within one of the markup's: lines of code, and lines that were not wrapped."""
    if boundary.role in ("heading", "row"):
        yield boundary
        return
    is_code = boundary.role == "code"
    lines = list((_LINE_OF_CODE if is_code else _LINE).finditer(seen, boundary.start, end))
    contents = [line[0].replace(HIDDEN, "").strip() for line in lines]
    is_wrapped = max(map(len, contents), default=0) <= WRAPPED_UP_TO
    is_in_list = boundary.role == "item"
    for place, (line, content) in enumerate(zip(lines, contents, strict=True)):
        is_heading = is_in_list and _HEADING.fullmatch(line[0].rstrip(f" {HIDDEN}"))
        is_ended = (
            not is_wrapped
            or (is_heading and not _BREAKS_OFF.search(contents[place - 1][-30:]))
            or len(lines[place - 1][0].strip()) < WRAPPED_FROM
            or seen[line.start() - 1] == HARD_BREAK
        )
        if not is_code and (bullet := _BULLET.match(seen, *line.span())):
            is_in_list = True
            yield Boundary(line.start(), "item", -1)
            yield Boundary(bullet.end(), "item", boundary.level)
        elif not place or is_code or (is_ended and not content[:1].islower()):
            is_after_list = place and boundary.role == "item" and not boundary.level
            role = "paragraph" if is_after_list else boundary.role
            yield Boundary(line.start(), role, boundary.level)


def _indent(text: str, offset: int) -> int:
    """Of the line that holds this offset. Only a list's marker can lie before it on that line."""
    before = text[max(0, offset - 100) : offset] + "."
    line = before.splitlines()[-1].expandtabs(4)
    return len(line) - len(line.lstrip(" >"))


def _closed_up(word: regex.Match[str]) -> str:
    return word[0].replace(FILLER, "").ljust(len(word[0]), FILLER)


def _outline(text: str) -> Outline:
    """Fillers and the ends of cells are still in it, so that passages can end at them."""
    seen, boundaries = rendered(text)
    ends = [*(boundary.start for boundary in boundaries[1:]), len(text)]
    found = [
        Boundary(0),
        *(
            inner
            for boundary, end in zip(boundaries, ends, strict=True)
            for inner in (boundary, *_lines_apart(seen, boundary, end))
        ),
        Boundary(len(text)),
    ]
    pieces, blocks, indents = list[str](), list[Block](), list[int]()
    for (start, role, level), (end, *_) in pairwise(found):
        piece = " " * (end - start) if level < 0 else seen[start:end]  # A bullet has no level.
        piece = _MARKUP_IN_WORD.sub(lambda markup: FILLER * len(markup[0]), piece)
        piece = _WORD_WITH_FILLER.sub(_closed_up, piece.translate(_AS_SPACES))
        pieces.append(piece)
        for span in _trimmed(piece, Span(0, len(piece))):
            if role == "item" and not level:
                indent = _indent(text, start + span.start)
                indents = [*(outer for outer in indents if outer < indent), indent]
            elif role != "paragraph" or not _indent(text, start + span.start):
                indents = []
            depth = level or (role == "item") * len(indents)
            blocks.append(Block(start + span.start, start + span.end, role, depth))
    return Outline("".join(pieces), blocks)


def outline(text: str) -> Outline:
    """Headings, paragraphs, the items of lists, and the lines of tables and of code."""
    read, blocks = _outline(text)
    return Outline(read.translate(_PLAIN), blocks)


def _trimmed(read: str, span: Span) -> Iterator[Span]:
    """The span without the spaces around it, unless it says nothing."""
    piece = read[span.start : span.end]
    if _SAYS_SOMETHING.search(piece):
        yield Span(span.end - len(piece.lstrip()), span.start + len(piece.rstrip()))


def _runs_on(read: str, start: int, end: int) -> bool:
    """Whether a dot that seems to end this sentence belongs to a name or an abbreviation."""
    if read[end - 1] == "." and read[end].isalnum():  # ".NET", but not "is done.Next"
        return not _RUN_TOGETHER.match(read, max(0, end - 3))
    *_, last = "", *read[max(start, end - 20) : end].split()
    following = read[end : end + 20].split(" ")[0]
    if not last.endswith("."):
        return False
    is_listed = bool(_ABBREVIATION.fullmatch(last))
    if following.islower():
        return is_listed or bool(_WITHOUT_VOWELS.fullmatch(last))
    return is_listed and (following[:1] in "0123456789$€£" or last.lower() in _SPOONS)


def _sentences(read: str, block: Span) -> Iterator[Span]:
    # English has the longest list of abbreviations, and every script's full stops.
    found = sentencex.get_sentence_boundaries("en", read[block.start : block.end].translate(_PLAIN))
    start = block.start
    for sentence in found[:-1]:
        end = block.start + sentence["end_index"]
        end -= read[end - 2 : end] in (' "', " '")  # That quote opens the next sentence.
        if mark := _NOTE_MARK.match(read, end, block.end):
            end = mark.end()
        if start < end < block.end and not _runs_on(read, start, end):
            yield Span(start, end)
            start = end
    yield Span(start, block.end)


def _fitting(read: str, whole: Span, fits: Callable[[str], bool]) -> Iterator[Span]:
    """What is too long is halved, at the end of a sentence or clause if one is near."""
    for start, end in _trimmed(read, whole):
        if end - start == 1 or (end - start <= MOST_CHARACTERS and fits(read[start:end])):
            yield Span(start, end)
            continue
        middle, third = (start + end) // 2, (end - start) // 3
        gaps = (read.rfind(gap, start + third, end - third) for gap in (". ", "; ", ", ", " "))
        cut = next((gap + 1 for gap in gaps if start < gap < end - 1), middle)
        yield from _fitting(read, Span(start, cut), fits)
        yield from _fitting(read, Span(cut, end), fits)


def _clauses(read: str, sentence: Span) -> list[Span]:
    ends = list(_CLAUSE_END.finditer(read, *sentence))
    starts = [sentence.start, *(end.end() for end in ends)]
    pieces = map(Span, starts, [*(end.start() for end in ends), sentence.end])
    return [clause for piece in pieces for clause in _trimmed(read, piece)] if ends else []


def _phrases(read: str) -> list[Span]:
    """Each runs from one long or capitalised word to the next, so together they hold all words."""
    words, ends = list(_WORD.finditer(read)), [0]
    for place, word in enumerate(words[1:], 1):
        is_key = len(word[0]) >= LONG_WORD or not word[0].islower()
        if is_key or place == len(words) - 1 or place - ends[-1] == MOST_WORDS - 1:
            ends.append(place)
    if len(ends) < 3:  # The one phrase would be the sentence.
        return []
    return [Span(words[first].start(), words[last].end()) for first, last in pairwise(ends)]


def units_of(text: str, split: Split, fits: Callable[[str], bool]) -> Iterator[Passage]:
    """In the order of the text. `fits` says whether the model reads all of a passage."""
    read, blocks = _outline(text)

    def plain(span: Span) -> str:
        return read[span.start : span.end].translate(_PLAIN)

    for block in (Span(block.start, block.end) for block in blocks):
        for whole in [block] if split == "paragraphs" else _sentences(read, block):
            for span in _fitting(read, whole, lambda passage: fits(passage.translate(_PLAIN))):
                phrases = _phrases(read[span.start : span.end]) if split == "phrases" else []
                yield Passage(span, plain(span), phrases)
                for clause in _clauses(read, span) if split == "clauses" else ():
                    yield Passage(clause, plain(clause), [])
