"""Cutting a text into passages: first blocks, then sentences, then the parts of those."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import regex
import sentencex

from enfold.schema.collections import Split

MOST_CHARACTERS = 2000  # of a passage, however many the model would read
WRAPPED_FROM = 50  # characters. A shorter line was ended on purpose, if a capital follows.
LONG_WORD = 5  # letters. Most shorter words in lower case only join the others.
MOST_WORDS = 5  # of a phrase

_LINE = regex.compile(r"[^\n\r\f\v\x85\u2028\u2029]*+(?:\r\n|.|\Z)", regex.DOTALL)
_MARKER = regex.compile(
    r"[\s>\ufeff]*+(?P<item>(?P<heading>#{1,6}\s++)|(?:[•◦‣▪●·]\s*+|(?:[-*+–]|\d{1,3}[.)])\s++)++"
    r"(?:\[[ xX]\]\s++)?)?"
)
_FENCE = regex.compile(r"\s*+(?:```|~~~)")
# The targets of links, HTML tags, and marks of emphasis. They say nothing to the model.
_TAG = "a|b|br|code|div|em|h[1-6]|hr|i|img|li|ol|p|pre|span|strong|table|td|th|tr|ul"
_MARKUP = regex.compile(
    r"\]\([^()\s]{0,2000}+\)|!?\[(?=[^\[\]]{0,500}+\]\()|\*\*|`|\p{Cc}"
    rf"|</?(?:{_TAG})(?: [^<>=]{{1,99}}+=[^<>]{{0,500}}+)? ?/?>"
)
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
_WORD = regex.compile(rf"{_UNSPACED}{{1,3}}|\w(?:(?:(?!{_UNSPACED})\S)*[\w+#])?")
_CLAUSE_END = regex.compile(r"[,;:](?=\s)|[()|\uff0c、\uff1b\uff1a—]|\s[-–]\s|\s(?:and|or|but)\s")
_SAYS_SOMETHING = regex.compile(r"[\p{L}\p{N}\p{So}]")


class Span(NamedTuple):
    """`text[start:end]`"""

    start: int
    end: int


class Passage(NamedTuple):
    """A passage that the model reads by itself."""

    span: Span
    read: str  # as long as the span, with spaces in place of markup
    phrases: list[Span]  # in `read`. They are passages too, whose vectors come from this reading.


def _blocks(text: str) -> Iterator[Span]:
    """Paragraphs, headings, the items of lists, and the lines of tables and of code."""
    block, in_code, runs_on, is_short = None, False, False, False
    for line in _LINE.finditer(text):
        marker = _MARKER.match(line[0])
        assert marker is not None  # It may be empty.
        content, is_fence = line[0][marker.end() :].strip(), bool(_FENCE.match(line[0]))
        in_code ^= is_fence
        has_text = bool(_SAYS_SOMETHING.search(content)) and not is_fence
        is_alone = in_code or marker["heading"] or content.startswith("|")
        starts_anew = is_alone or marker["item"] or (is_short and not content[:1].islower())
        if block and has_text and runs_on and not starts_anew:
            block = Span(block.start, line.end())
        else:
            if block:
                yield block
            block = Span(line.start() + marker.end(), line.end()) if has_text else None
        runs_on, is_short = not is_alone, len(content) < WRAPPED_FROM
    if block:
        yield block


def _trimmed(read: str, span: Span) -> Iterator[Span]:
    """The span without the spaces around it, unless it says nothing."""
    piece = read[span.start : span.end]
    if _SAYS_SOMETHING.search(piece):
        yield Span(span.end - len(piece.lstrip()), span.start + len(piece.rstrip()))


def _sentences(read: str, block: Span) -> Iterator[Span]:
    # English has the longest list of abbreviations, and every script's full stops.
    found = sentencex.get_sentence_boundaries("en", read[block.start : block.end])
    ends = [block.start + sentence["end_index"] for sentence in found[:-1]]
    return map(Span._make, pairwise([block.start, *ends, block.end]))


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
    read = _MARKUP.sub(lambda markup: " " * len(markup[0]), text)
    for block in _blocks(text):
        for whole in [block] if split == "paragraphs" else _sentences(read, block):
            for span in _fitting(read, whole, fits):
                passage = read[span.start : span.end]
                yield Passage(span, passage, _phrases(passage) if split == "phrases" else [])
                for clause in _clauses(read, span) if split == "clauses" else ():
                    yield Passage(clause, read[clause.start : clause.end], [])
