"""What a load does about the sets that its collection already has. By default it adds to them."""

import re
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, TypeAlias

import xxhash

from enfold.corpus.reading import Preview
from enfold.corpus.staging import Staged
from enfold.engine.collection.bulk import CleanSets
from enfold.schema.collections import RULE_NAMES, Settings
from enfold.schema.errors import InvalidInput
from enfold.schema.lexicons import Lexicon

Mode: TypeAlias = Literal["replace", "append", "prune"]

_NUMBER = re.compile(r"[0-9]{1,18}")
_LONGEST_STEM = 100


class Inheritance(NamedTuple):
    """What a collection leaves to the one that replaces it."""

    settings: dict[str, Any]
    lexicon: Lexicon | None = None
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, name: str, old: dict[str, Any], lexicon: Lexicon, given: dict[str, Any]
    ) -> "Inheritance":
        """Its settings, rules and lexicon, unless a setting that they may rest on is changed."""
        for setting in sorted(given.keys() - RULE_NAMES - {"encoder", "dim"}):
            if given[setting] != old.get(setting):
                lost = f"{name} starts from the default rules and no lexicon, as {setting} is new."
                return cls({}, None, (lost,))
        kept = Settings.model_fields.keys() - {"dim"}
        settings = {key: value for key, value in old.items() if key in kept and value is not None}
        return cls(settings, lexicon if lexicon.concepts else None)


def incoming_name(name: str, mark: str = "") -> str:
    """Under which a replacement is built."""
    if len(name) > _LONGEST_STEM:
        name = name[: _LONGEST_STEM - 8] + xxhash.xxh32_hexdigest(name.encode())
    return f"{name}.enfold-incoming{mark}"


def refuse_if_incomplete(mode: Mode | None, seen: Preview) -> None:
    """A file that went wrong must not empty a collection."""
    if mode in ("replace", "prune") and not seen.sets:
        raise InvalidInput(
            f"--{mode}: the files have no sets; to delete them all, use `enfold drop`"
        )
    if mode == "prune" and seen.bad_rows:
        raise InvalidInput(
            "\n".join([*seen.faults, "--prune: would delete the sets of these rows"])
        )


def last_number(ids: Iterable[str]) -> int:
    return max(map(int, filter(_NUMBER.fullmatch, ids)), default=0)


def numbered_after(last: int, sets: CleanSets) -> CleanSets:
    """Of sets that were numbered from 1."""
    return sets._replace(ids=[str(last + int(id)) for id in sets.ids]) if last else sets


def show_numbered_after(last: int, seen: Preview) -> None:
    for first in seen.first if last else ():
        first.id = str(last + int(first.id))


def lacking(staged: Staged, ids: Iterable[str]) -> list[str]:
    """Those of the ids that the files do not have."""
    left = set(ids)
    for sets in staged.batches():
        left.difference_update(sets.ids)
    return sorted(left)
