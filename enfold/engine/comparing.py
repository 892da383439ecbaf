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
from enfold.engine.search.asking import read_request, with_food
from enfold.engine.segments.snapshot import Snapshot
from enfold.engine.vocabulary import RefusedKey, Vocabulary
from enfold.index.geometry import cosines
from enfold.schema.base import shown
from enfold.schema.comparing import CompareRequest, Comparison
from enfold.schema.errors import InvalidInput
from enfold.schema.search import SearchRequest

_BY = {
    "equal": "they are equal",
    "alias": "an alias joins them",
    "similarity": "they look alike to the model",
    "words": "{had} has the words of {wanted}",
    "spelling": "they differ only in spelling",
    "synonym": "they name the same thing",
    "narrower": "{had} is a kind of {wanted}",
}
_VETO = {
    "never_match": "never_match keeps them apart",
    "never_exclude": "never_exclude lets {had} stay",
    "numbers": "{had} has another number, size or version",
    "other_concept": "{had} is a different thing",
    "part_of_a_word": "there it only starts a longer word",
    "signs": "a sign or a mark makes one of them another word",
    "indistinct": "that is only because it cannot read them",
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


def _negated(wanted: ReadText, had: ReadText) -> str:
    if had.has_negation or had.free_of:
        return f"{shown(had.key)} says that it is without it"
    return f"{shown(wanted.key)} rules out what {shown(had.key)} is or has"


def _contrasted(wanted: ReadText, had: ReadText) -> str:
    word, opposite = next(
        (wanted.words[wanted.stems.index(stem)], other)
        for stem, opposites in wanted.contrasts
        for other in had.words
        if other.stem in opposites
    )
    return f"{shown(had.key)} is {opposite.form}, not {word.form}"


_DETAILS = {"other_thing": _modified, "negation": _negated, "contrast": _contrasted}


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
        grounds = "{had} is a kind of {wanted}, or is usually made with some"
    wanted, had = pair[::-1] if criteria.stored_wants else pair
    names = {"wanted": shown(wanted), "had": shown(had)}
    if ruling.veto is None:
        return f"Match: {grounds.format(**names)}."
    if detail := _DETAILS.get(ruling.veto):
        why = detail(criteria.reader.read(wanted), criteria.reader.read(had))
    else:
        why = _VETO[ruling.veto].format(**names)
    return f"No match: {grounds.format(**names)}, but {why}."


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
    asked = [request.asked]
    if request.field == "exclude":  # It is read as a search reads it, and any part may match.
        search = SearchRequest.model_construct(elements=(), exclude=asked)
        asking = read_request(search, rules, snapshot.lexicon)
        assert asking
        asked = [*asking.exclude, *asking.also_excluded]
        rules = with_food(rules) if asking.diet else rules
    criteria = criteria_of(rules, snapshot.lexicon, within, purpose_of(request.field))
    pairs = [KeyPair(vocabulary.key(one), vocabulary.key(request.stored)) for one in asked]
    alike = likenesses(vocabulary, pairs, rules.min_similarity)
    found = map(comparison, pairs, [criteria] * len(pairs), alike)
    return max(found, key=lambda one: (one.match, one.veto is not None))
