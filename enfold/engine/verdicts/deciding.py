"""One point in one document: by words, else by amounts, else by the model."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from enfold.engine.kinds.documents.splitting import Span
from enfold.engine.verdicts.amounts import Amount, amounts_in, comparison_in, in_digits
from enfold.engine.verdicts.documents import Document
from enfold.engine.verdicts.evidence import (
    Clue,
    as_statement,
    clues_for,
    could_contradict,
    premise_of,
)
from enfold.engine.verdicts.judges import Case, Judgement, is_statement
from enfold.engine.verdicts.prose import Sentence
from enfold.engine.verdicts.words import Mention, Wording, has_denial
from enfold.schema.arrays import Array
from enfold.schema.verdicts import Verdict

RULES_VERSION = 2  # Raise it with any change that can alter a verdict, so that none is reused.
FOR_A_PHRASE, FOR_A_STATEMENT = 3, 4  # the most sentences that the model reads of a document
AMOUNTS = 6  # that it is asked about
ABOUT = 0.5  # the least confidence that an amount is about the point's subject
SHOWN_MENTIONS = 3


class Finding(NamedTuple):
    verdict: Verdict
    confidence: float
    by: str
    spans: Sequence[tuple[int, int]] = ()


class Inquiry(NamedTuple):
    """What the judge is asked, and what to make of its rulings."""

    cases: Sequence[Case]
    conclude: Callable[[Sequence[Judgement]], Finding]


def _spans(sentences: Iterable[Sentence]) -> list[Span]:
    return sorted({one.span for sentence in sentences for one in sentence.with_context})


def mentions_in(document: Document, wording: Wording) -> list[Mention]:
    cues = wording.cues(document.stems)
    return list(wording.mentions(document.sentences, cues)) if cues else []


def _needs_reading(sentence: Sentence, wording: Wording) -> bool:
    """Having a phrase's words is not enough beside a denial, in a question, or in a comparison."""
    if has_denial(premise_of(sentence)) or sentence.text[-1] == "?":
        return True
    amounts = amounts_in(in_digits(sentence.text)) if wording.has_number else ()
    return any(amount.least < amount.most for amount in amounts)


def by_words(document: Document, wording: Wording) -> Finding | None:
    """Words alone decide on a name. They decide on a phrase only where they leave no doubt."""
    mentions = mentions_in(document, wording)
    affirmed = [mention.sentence for mention in mentions if not mention.is_denied]
    is_plain = wording.is_name or (mentions and all(one.is_ruled_out for one in mentions))
    doubts = (_needs_reading(one.sentence, wording) for one in mentions)
    if not is_plain and (not affirmed or any(doubts)):
        return None
    if not mentions:
        return Finding("not_stated", 1.0, "words")
    shown = (affirmed or [mention.sentence for mention in mentions])[:SHOWN_MENTIONS]
    return Finding("met" if affirmed else "contradicted", 1.0, "words", _spans(shown))


def _by_model(clues: Sequence[Clue], rulings: Sequence[Judgement]) -> Finding:
    verdict, confidence, premise = rulings[0] if rulings else Judgement("not_stated", 1.0)
    spans = () if premise is None else _spans([clues[premise].sentence])
    return Finding(verdict, round(confidence, 3), "model", spans)


class _Stated(NamedTuple):
    """An amount in the document, and the question whether it is the one that the point means."""

    sentence: Sentence
    verdict: Verdict
    case: Case


def _stated_amounts(point: str, wanted: Amount, clues: Sequence[Clue]) -> Iterable[_Stated]:
    for sentence, _ in clues:
        premise = in_digits(premise_of(sentence))
        for amount in amounts_in(premise):
            if amount.measures_as(wanted):
                put = f"{premise[amount.start : amount.end].strip()} {amount.label}".strip()
                restated = f"{point[: wanted.start]}{put} {point[wanted.end :].strip()}".strip()
                case = Case(restated, [premise], [False])
                yield _Stated(sentence, amount.verdict_on(wanted), case)


def _by_amount(stated: Sequence[_Stated], rulings: Sequence[Judgement]) -> Finding:
    meant: dict[Span, tuple[float, _Stated]] = {}  # Of one sentence's amounts, the likeliest.
    for one, (ruled, confidence, _) in zip(stated, rulings, strict=True):
        if ruled == "met" and confidence > meant.get(one.sentence.span, (ABOUT,))[0]:
            meant[one.sentence.span] = confidence, one
    for wanted in ("met", "contradicted"):
        for confidence, (sentence, verdict, _) in meant.values():
            if verdict == wanted:
                return Finding(verdict, round(confidence, 3), "amount", _spans([sentence]))
    return Finding("not_stated", 1.0, "amount", _spans(one.sentence for _, one in meant.values()))


def inquiry_into(document: Document, point: str, cosines: Array) -> Inquiry:
    """For a point that words have not decided."""
    clues = clues_for(point := as_statement(point) or point, document, cosines)
    wanted = comparison_in(digits := in_digits(point))
    if wanted and (stated := list(islice(_stated_amounts(digits, wanted, clues), AMOUNTS))):
        return Inquiry([one.case for one in stated], partial(_by_amount, stated))
    clues = clues[: FOR_A_STATEMENT if is_statement(point) else FOR_A_PHRASE]
    if wanted:  # The model would guess at numbers that arithmetic could not compare.
        clues = [one for one in clues if not any(amounts_in(in_digits(one.sentence.text)))]
    case = Case(
        point,
        [premise_of(one) for one, _ in clues],
        [could_contradict(one, point) for one in clues],
    )
    return Inquiry([case] if clues else [], partial(_by_model, clues))
