"""Matching one element against another, stored or not, and saying why."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from enfold.engine import budget
from enfold.engine.kinds.terms.text_vocabulary import TextVocabulary
from enfold.engine.matching.criteria import Criteria, criteria_of, purpose_of
from enfold.engine.matching.pairs import Ruling
from enfold.engine.matching.rulebook import OF_TOKENS, Likeness, judge
from enfold.engine.matching.text.reading import ReadText
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.vocabulary import RefusedKey, Vocabulary
from enfold.index.geometry import cosines
from enfold.schema.base import shown
from enfold.schema.comparing import CompareRequest, Comparison
from enfold.schema.errors import InvalidInput

_BY = {
    "equal": "they are equal",
    "alias": "an alias joins them",
    "similarity": "the model finds them similar",
    "words": "{had} holds the words of {wanted}",
    "spelling": "they differ in spelling",
    "synonym": "a lexicon has them as names of one thing",
    "narrower": "a lexicon has {had} as a kind of {wanted}",
}
_VETO = {
    "never_match": "never_match lists this pair",
    "numbers": "{had} lacks a number of {wanted}, or has it in another unit",
    "negation": "one negates what the other says",
    "other_concept": "a lexicon has {had} and {wanted} as different things",
    "other_thing": "{modified}",
    "contrast": "they name opposite forms, such as fresh and dried",
    "signs": "their words differ in a sign or a mark",
    "indistinct": "the model cannot tell them apart",
}


class KeyPair(NamedTuple):
    asked: str
    stored: str


def likenesses(
    vocabulary: Vocabulary, pairs: Sequence[KeyPair], threshold: float | None
) -> list[Likeness]:
    """Texts that are not stored are embedded, in one batch."""
    if not isinstance(vocabulary, TextVocabulary) or threshold is None:
        return [OF_TOKENS] * len(pairs)
    try:
        meanings = vocabulary.meanings([key for pair in pairs for key in pair])
    except RefusedKey as error:
        raise InvalidInput(f"{shown(error.key)} {error}") from None
    found = []
    for asked, stored in zip(meanings[::2], meanings[1::2], strict=True):
        budget.current().check_time()
        [cosine] = cosines(asked.vector, stored.vector[None], np.zeros(1, np.int64)).tolist()
        is_similar = asked.readable and stored.readable and cosine >= threshold
        found.append(Likeness(cosine, bool(is_similar)))
    return found


def _modified(wanted: ReadText, had: ReadText) -> str:
    """Says what the text names in which the other's thing is only a modifier."""
    thing, phrase = wanted, had
    if wanted.stems[wanted.heads[0]] not in had.stems and had.stems[had.heads[0]] in wanted.stems:
        thing, phrase = had, wanted
    named, other = (text.words[text.heads[0]].form for text in (phrase, thing))
    return f"{shown(phrase.key)} is a kind of {named}, not of {other}"


def _reason(ruling: Ruling, pair: KeyPair, criteria: Criteria, likeness: Likeness) -> str:
    if ruling.by is None:
        if not criteria.is_text:
            return "No match: they differ, and no alias or lexicon joins them."
        if criteria.purpose == "staples":
            return "No match: a staple must name the same thing, however similar it is."
        return (
            "No match: no rule joins their words, and their similarity "
            f"({likeness.cosine:.2f}) is too low or rests on words that the model cannot read."
        )
    grounds = _BY[ruling.by]
    if ruling.by == "narrower" and criteria.purpose == "exclusion":
        grounds += ", or as made from it"
    reason = (
        f"No match: {grounds}, but {_VETO[ruling.veto]}." if ruling.veto else f"Match: {grounds}."
    )
    wanted, had = pair[::-1] if criteria.stored_wants else pair
    read = criteria.reader.read
    modified = _modified(read(wanted), read(had)) if ruling.veto == "other_thing" else ""
    return reason.format(wanted=shown(wanted), had=shown(had), modified=modified)


def comparison(pair: KeyPair, criteria: Criteria, likeness: Likeness) -> Comparison:
    ruling = judge(*pair, criteria, likeness)
    if ruling.by is None and criteria.match_words == "head":
        # The words may all be there, and only name another thing.
        by = judge(*pair, criteria._replace(match_words="any"), likeness).by
        ruling = Ruling(matches=False, by=by, veto="other_thing" if by else None)
    return Comparison(
        match=ruling.matches,
        by=ruling.by if ruling.matches else None,
        veto=ruling.veto,
        similarity=likeness.cosine if criteria.is_text else None,
        distance=ruling.distance if ruling.matches else None,
        reason=_reason(ruling, pair, criteria, likeness),
    )


def refuse_vectors(snapshot: Snapshot) -> None:
    if snapshot.head.settings.metric:
        name, kind = snapshot.head.name, snapshot.head.settings.kind
        raise InvalidInput(f"collection: {name} holds {kind}s, not tokens or texts")


def compare(request: CompareRequest, snapshot: Snapshot) -> Comparison:
    refuse_vectors(snapshot)
    rules, vocabulary = snapshot.head.settings.with_rules(request), snapshot.kind.vocabulary
    within = request.relation == "within" or request.field == "assume"
    criteria = criteria_of(rules, snapshot.lexicon, within, purpose_of(request.field))
    pair = KeyPair(vocabulary.key(request.asked), vocabulary.key(request.stored))
    [likeness] = likenesses(vocabulary, [pair], rules.min_similarity)
    return comparison(pair, criteria, likeness)
