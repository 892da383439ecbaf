"""Whether a file's elements are best matched by meaning, as texts, or exactly, as tokens."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from enfold.corpus.reading import Understood
from enfold.engine.matching.recognising import recognise

PHRASES_IN_TEXTS = 0.3  # Above this share of the distinct elements, they are phrases.
# Whoever words elements freely keeps writing new ones. The share that is in just one set is 0.26
# in 39,774 recipes, and more in fewer; in whole files of shops' baskets it is 0 to 0.14.
MOST_USED_ONCE = 0.2
LEAST_MEAN_USES = 5  # With fewer, the sets are too few to tell.

_TWO_WORDS = re.compile(r"[^\W\d_]{2} +[^\W\d_]{2}")
_PURCHASE = re.compile(
    r"(?i)(?<![a-z])(basket|bill|cart|invoice|order|purchase|receipt|sale|transaction)s?"
    r"(id|no|nr|num|number)?(?![a-z])"
)


def are_from_fixed_list(file: Understood, sets: Sequence[Collection[str]]) -> bool:
    """They are columns, or the lines of purchases; or nearly all of them recur."""
    if file.shape == "one-hot" or (file.shape == "long" and any(map(_PURCHASE.search, file.id))):
        return True
    uses = Counter(element for elements in sets for element in set(elements))
    used_once = sum(count == 1 for count in uses.values())
    return uses.total() >= LEAST_MEAN_USES * len(uses) and used_once <= MOST_USED_ONCE * len(uses)


def are_worded(spellings: Sequence[str]) -> bool:
    """People word a phrase, a food or a skill in many ways, and a code or a tag in one."""
    phrases = sum(bool(_TWO_WORDS.search(spelling)) for spelling in spellings)
    return phrases > PHRASES_IN_TEXTS * len(spellings) or recognise(spellings) is not None
