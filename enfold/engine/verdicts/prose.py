"""A document as sentences, each with the heading or the answer that it needs to be understood."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import regex

from enfold.engine.kinds.documents.passages import Passages
from enfold.engine.kinds.documents.splitting import Block, Span, outline
from enfold.engine.matching.text.words import stems_of

HEADING_WORDS = 6  # at most, of a line that is taken for a heading without being marked as one
FRAGMENT_WORDS = 3  # at most, of a sentence that is read as one more item under its heading
AROUND = 200  # characters
LEAD_WORDS = 30  # that are kept of the end of a long introduction to a list

_NUMBERED = regex.compile(r"\(?(?:\p{L}|[ivx]{1,4}|\d{1,2})\)|(?:[a-z]|[ivx]{1,4})\.\s")
_ENDS_A_SENTENCE = regex.compile(r"[.!?。][\"'\u201d\u2019)]*$")
_YES_OR_NO = regex.compile(
    r"""(?ix)(?:a:|answer:)?\s*
    (?:(?:sorry|unfortunately|sadly|absolutely|certainly|definitely|of\ course),?\ )?
    (?: (?P<yes>yes) | no | nope | never | none
      | not(?:\ (?:at\ all|yet|really|currently|at\ (?:present|this\ time)))?
      | (?:i|we|you|he|she|it|they|there)\ (?:\w+n['\u2019]t|cannot|\w+\ (?:not|never))
    )\b(?!\s+\w|-)"""
)
_ANSWER = r"(?P<answer>(?P<yes>yes|true|[✓✔✅])|no|none|nil|false|n/a|(?<=:\ )n|[✗✘❌])"
_FIELD = regex.compile(rf"(?i)(?P<name>.+?)(?:\s*[:|=–]\s*|\s-\s?|\s(?=[✗✘❌])){_ANSWER}\W*")
_ANSWER_CELL = regex.compile(rf"(?i){_ANSWER}")
_CELL_END = regex.compile(r"(?i)\||</t[dh]")
_BARE_ANSWER = regex.compile(r"(?i)yes|no|none")
_TICKED, _UNTICKED = r"(?:[☒☑]|\[[xX]\])", r"(?:☐|\[\ \])"
_TICKED_ANSWER = regex.compile(
    rf"(?i)[:?]?\s*(?:{_UNTICKED}\ ?(?:yes|no)\ )?{_TICKED}\ ?(yes|no)"
    rf"(?:\ {_UNTICKED}\ ?(?:yes|no))?$"
)
_AFTER_EMPTY_BOX = regex.compile(rf"(?<={_UNTICKED}[\ *_]{{0,4}})|{_UNTICKED}(?!.*{_TICKED})")


class Sentence(NamedTuple):
    span: Span  # in the text
    text: str  # as a reader sees it
    passages: slice  # itself and its parts
    heading: "Sentence | None" = None  # what introduces its list
    answer: "Sentence | None" = None  # if it is a question

    @property
    def yes_or_no(self) -> tuple[str, bool] | None:
        """What a question or a form's field asks, and whether the answer is yes."""
        if self.answer and (said := _YES_OR_NO.match(self.answer.text)):
            return self.text.rstrip("?: "), bool(said["yes"])
        field = _FIELD.fullmatch(self.text)
        return (field["name"], bool(field["yes"])) if field else None

    @property
    def lead(self) -> str:
        return " ".join(self.heading.text.rstrip(":").split()[-LEAD_WORDS:]) if self.heading else ""

    @property
    def with_context(self) -> list["Sentence"]:
        return [one for one in (self.heading, self, self.answer) if one]


_stems_of_short = lru_cache(1 << 17)(stems_of)


def stems_in(text: str) -> set[str]:
    """Of all its words. Most recur, so this is far quicker than reading it."""
    pieces = set(text.split())
    return set[str]().union(
        *(_stems_of_short(at) if len(at) < 40 else stems_of(at) for at in pieces)
    )


_outline_of_part = lru_cache(4096)(outline)


def plain(text: str, start: int, end: int) -> str:
    """What a reader sees of a span. Its markup may begin or end a little outside it."""
    first, last = max(0, start - AROUND), end + AROUND
    first = max(first, text.rfind("\n", first, start) + 1)
    return " ".join(_outline_of_part(text[first:last]).visible[start - first : end - first].split())


def _plain_sentences(passages: Passages, visible: str) -> Iterator[Sentence]:
    for first, after in pairwise([*passages.sentences(), len(passages.ends)]):
        start, end = passages.starts[first], passages.ends[first]
        if text := " ".join(visible[start:end].split()):
            yield Sentence(Span(start, end), text, slice(first, after))


def _as_field(sentence: Sentence, block: Block, source: str, visible: str) -> Sentence:
    """Writes out the answer that a form gives by a box, or a table in a row's second cell."""
    (start, end), text = sentence.span, _TICKED_ANSWER.sub(r": \1", sentence.text)
    if _AFTER_EMPTY_BOX.match(source, start) and not _FIELD.fullmatch(text):
        text = f"{text.lstrip('☐[] ').rstrip('.')}: no"
    elif block.role == "row":
        cuts = [start, *(cut.start() for cut in _CELL_END.finditer(source, start, end)), end]
        name, *cells = (" ".join(visible[at:to].split()) for at, to in pairwise(cuts))
        if cells and _ANSWER_CELL.fullmatch(answer := cells.pop(0)):
            text = " ".join([name, f"({answer})", *cells]) if cells else f"{name}: {answer}"
    return sentence._replace(text=text)


def _is_listed(block: Block, text: str) -> bool:
    """Plain text marks few lists, but their lines are seldom whole sentences."""
    is_part = _NUMBERED.match(text) or text[:1].islower() or not _ENDS_A_SENTENCE.search(text)
    return block.role in ("item", "row") or bool(is_part)


def _introduces(block: Block, text: str, following: Block | None) -> bool:
    if block.role == "heading" or text.endswith(":"):
        return True
    is_label = len(text.split()) <= HEADING_WORDS and not _ENDS_A_SENTENCE.search(text)
    return is_label and block.role == "paragraph" and bool(following and following.role == "item")


def _headings(
    blocks: Sequence[Block], lasts: dict[int, Sentence], visible: str
) -> Iterator[Sentence | None]:
    """Of each block. `lasts` has the last sentence of each."""
    leads: list[tuple[int, Sentence]] = []  # each with its own depth in a list
    follows_lead = False
    for number, block in enumerate(blocks):
        text = visible[block.start : block.end].strip()
        depth = block.level if block.role == "item" else 0
        following = blocks[number + 1] if number + 1 < len(blocks) else None
        is_lead = number in lasts and _introduces(block, text, following)
        while leads and leads[-1][0] >= depth and (leads[-1][0] or is_lead):
            leads.pop()
        if not (follows_lead or _is_listed(block, text)):
            leads.clear()
        yield leads[-1][1] if leads else None
        if follows_lead := is_lead:
            leads.append((depth, lasts[number]))


def sentences_of(passages: Passages) -> list[Sentence]:
    """A bare yes or no is no sentence of its own, but the answer of the one before it."""
    visible, blocks = outline(passages.text)
    plain, starts = list(_plain_sentences(passages, visible)), [block.start for block in blocks]
    numbers = [max(0, bisect_right(starts, one.span.end - 1) - 1) for one in plain]
    headings = list(_headings(blocks, dict(zip(numbers, plain, strict=True)), visible))
    found: list[Sentence] = []
    for place, sentence in enumerate(plain):
        sentence = _as_field(sentence, blocks[numbers[place]], passages.text, visible)
        is_bare = len(sentence.text.split()) <= 2 and _YES_OR_NO.match(sentence.text)
        asked = found[-1].text[-1] if found and not found[-1].answer else ""
        is_label = asked == ":" or (asked.isalnum() and _BARE_ANSWER.fullmatch(sentence.text))
        if (asked == "?" and sentence.text[-1] != "?") or (is_label and is_bare):
            found[-1] = found[-1]._replace(answer=sentence)
            if is_bare:
                continue
        opens_block = not place or numbers[place - 1] != numbers[place]
        is_headed = opens_block or len(sentence.text.split()) <= FRAGMENT_WORDS
        found.append(sentence._replace(heading=headings[numbers[place]] if is_headed else None))
    return found
