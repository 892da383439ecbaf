"""The few sentences of a document that are most likely to speak of a point."""

import math
from typing import NamedTuple

import numpy as np
import regex

from enfold.engine.verdicts.documents import Document
from enfold.engine.verdicts.prose import Sentence, stems_in
from enfold.engine.verdicts.words import has_denial
from enfold.schema.arrays import Array

# Cosines of a sentence's nearest passage with the point:
FAR = 0.3  # Below it, a sentence is read only if it is the likeliest, and contradicts nothing.
SAME_MATTER = 0.6  # Below it, only a denial contradicts. Models take any other topic for one.
WORD_WEIGHT = 0.5  # of having all of the point's words, beside a cosine
LONG_LIST = 12  # items in one sentence
ITEM_WORDS = 4  # on average, at most
ROOT_LETTERS = 6  # that "disclose" and "disclosure" share

_INVERTED = regex.compile(
    r"""(?ix)(?P<verb>do|does|did|is|are|was|were|has|have|can|could|will|would|may|must)\s+
    (?:(?P<pronoun>i|you|he|she|it|we|they|there)|(?P<noun>(?:(?:the|this|your|an?)\s+)?\S+))
    \s+(?P<rest>.+)"""
)
_NONE_OF = regex.compile(r"(?i)\b(\p{L}+) \((?:none|no)\)")  # Models miss it in "German (none)".
_SAYS_NOTHING = frozenset({"do", "does", "is", "are"})


class Clue(NamedTuple):
    sentence: Sentence
    cosine: float  # of its nearest passage


def _roots(text: str) -> set[str]:
    return {stem[:ROOT_LETTERS] for stem in stems_in(text)}


def _shortened(sentence: Sentence, focus: str) -> Sentence:
    """A long list keeps its ends, which say what it lists, and the items that are in focus."""
    items = sentence.text.split(", ")
    if len(items) < LONG_LIST or len(sentence.text.split()) > ITEM_WORDS * len(items):
        return sentence
    roots = _roots(focus)
    kept = [item for item in items[1:-1] if roots & _roots(item) or has_denial(item)]
    return sentence._replace(text=", ".join([items[0], *kept, items[-1]]))


def clues_for(point: str, document: Document, cosines: Array) -> list[Clue]:
    """The likeliest first. A word counts for more, the fewer of these sentences have it."""
    wanted, sentences = _roots(point), document.sentences
    shared = [wanted & _roots(f"{one.lead} {one.text}") for one in sentences]
    having = {root: count for root in wanted if (count := sum(root in some for some in shared))}
    weights = {root: math.log((len(shared) + 1) / (count + 0.5)) for root, count in having.items()}
    scale, ranked = WORD_WEIGHT / (math.fsum(weights.values()) or 1), []
    headings = {one.heading.span for one in sentences if one.heading}
    for sentence, roots in zip(sentences, shared, strict=True):
        nearest = sentence.passages.start + int(np.argmax(cosines[sentence.passages]))
        whole, best = cosines[sentence.passages.start], float(cosines[nearest])
        # An introduction is read with each item of its list, and says nothing without one.
        if not (sentence.span in headings and sentence.text.endswith(":")):
            score = (whole + best) / 2 + scale * math.fsum(map(weights.__getitem__, roots))
            read = _shortened(sentence, f"{point} {document.passages.at(nearest)}")
            ranked.append((-round(score, 4), sentence.span, Clue(read, best)))
    return [clue for at, (*_, clue) in enumerate(sorted(ranked)) if not at or clue.cosine >= FAR]


def could_contradict(clue: Clue, point: str) -> bool:
    if not FAR <= clue.cosine < SAME_MATTER:
        return clue.cosine >= SAME_MATTER
    return has_denial(point) or has_denial(premise_of(clue.sentence))


def _stated(question: str, is_yes: bool) -> str:
    """Models read a statement well, and a question with its answer badly."""
    if parts := _INVERTED.fullmatch(question):
        verb, subject = parts["verb"].lower(), parts["pronoun"] or parts["noun"]
        if parts["pronoun"] or verb not in _SAYS_NOTHING:
            return f"{subject} {verb} {'' if is_yes else 'not '}{parts['rest']}."
        question = f"{subject} {parts['rest']}"  # Nothing shows where a noun's phrase ends.
    return f"{question}." if is_yes else f"Not {question[:1].lower()}{question[1:]}."


def as_statement(point: str) -> str:
    """A checklist may ask its points: "Does the lease allow pets?", "Who speaks German?"."""
    if not point.endswith("?"):
        return point
    return _stated(regex.sub(r"(?i)^who\b", "Someone", point.rstrip("? ")), True).rstrip(".")


def premise_of(sentence: Sentence) -> str:
    """What the model reads of it."""
    if said := sentence.yes_or_no:
        answer = sentence.answer.text if sentence.answer else ""
        text = _stated(*said) + (f" {answer}" if " " in answer else "")
    else:
        text = f"{sentence.text} {sentence.answer.text}" if sentence.answer else sentence.text
    text = _NONE_OF.sub(r"no \1", text)
    return f"{sentence.lead}: {text}" if sentence.heading else text
