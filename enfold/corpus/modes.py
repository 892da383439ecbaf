"""What a load does to the sets that its collection has, and when it stops so as not to lose them.

The command line, with or without a service, and the page all decide that here.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, Literal, NamedTuple, TypeAlias

import xxhash

from enfold.backend import Backend, CollectionBackend, pages
from enfold.corpus.plans import FilePlan
from enfold.corpus.reading import Preview, Understood, spelt
from enfold.corpus.staging import Staged
from enfold.engine.database import LocalDatabase, refuse_other_settings
from enfold.engine.matching.recognising import recognise
from enfold.schema.base import parse
from enfold.schema.changes import RenameRequest
from enfold.schema.collections import PRESETS, Settings
from enfold.schema.errors import Conflict, InvalidInput, NotFound, TooLarge
from enfold.schema.lexicons import Lexicon
from enfold.schema.loads import LastLoad

Mode: TypeAlias = Literal["replace", "append", "prune"]

_NUMBER = re.compile(r"[0-9]{1,18}")
_LONGEST_STEM = 100


def incoming_name(name: str, mark: str) -> str:
    """Under which a replacement is built."""
    if len(name) > _LONGEST_STEM:
        name = name[: _LONGEST_STEM - 8] + xxhash.xxh32_hexdigest(name.encode())
    return f"{name}.enfold-incoming-{mark}"


def _shape_of(file: Understood) -> str:
    """Collections store these words, so other wording would make every next load doubtful."""
    ids = "/".join(file.id).lower()
    return (
        f"{file.shape}, with {f'ids in {ids!r}' if ids else 'no ids'}"
        + (f", elements in {file.elements.lower()!r}" if file.elements else "")
        + (f", split by {spelt(file.separator)}" if file.separator else "")
    )


def _ends_its_line(plan: FilePlan) -> bool:
    """A cut in any other format is an error when the file is read."""
    if plan.source.format not in (None, "csv", "tsv"):
        return True
    with plan.source.path.open("rb") as file:
        file.seek(-min(4, plan.source.size), os.SEEK_END)
        return file.read().rstrip(b"\0").endswith((b"\n", b"\r"))  # UTF-16 pads it.


def record_of(plans: Sequence[FilePlan], fingerprint: Callable[[], str]) -> LastLoad:
    return LastLoad(
        shapes=tuple(sorted({_shape_of(plan.understood) for plan in plans})),
        ended_lines=all(map(_ends_its_line, plans)),
        numbered=None if plans[0].shape.ids else fingerprint(),
        folders=plans[0].folders,
    )


def _inherited(old: Settings, new: Settings, given: dict[str, Any]) -> dict[str, Any]:
    """Those given, and all the old ones that apply and did not just follow from a changed one."""
    kept, dropped = old.model_dump(exclude_none=True), {"dim"}
    if new.holds != old.holds:
        usual = Settings.model_construct(kind=old.kind, metric=old.metric).completed()
        dropped |= {name for name in kept if getattr(old, name) == getattr(usual, name)}
        dropped |= {"encoder", "min_similarity"}
    if old.one_to_one == old.multiset:
        dropped.add("one_to_one")
    if given.get("language", old.language) != old.language and "text_model" not in given:
        usual = Settings.model_construct(kind=old.kind, language=old.language).completed()
        if old.text_model == usual.text_model:
            dropped |= {"text_model", "text_revision", "text_prompt"}
    if given.get("text_model", old.text_model) != old.text_model:
        dropped |= {"text_revision", "text_prompt"}
    kept = {name: kept[name] for name in kept.keys() - dropped if new.takes(name)}
    encoder = kept.get("encoder", {})
    if "encoder" in given and given["encoder"].get("name") in (None, encoder.get("name")):
        given = given | {"encoder": encoder | given["encoder"]}  # It may be given in part.
    for name in kept.keys() & {"aliases", "never_match", "never_exclude"}:
        if added := given.get(name):  # A nightly job's flags must not undo what was added since.
            given = given | {name: [one for one in kept[name] if one not in added] + added}
    return kept | {"kind": new.kind} | given


def _refuse_if_incomplete(staged: Staged, stored: set[str]) -> None:
    """A file that cannot be read has a known id, and so does no harm unless that is stored."""
    if not staged.count:
        raise InvalidInput("the files have no sets; to delete them all, drop the collection")
    if staged.bad_rows > len(staged.unreadable.keys() - stored):
        advice = "The stored sets of these rows would be deleted; mend the rows."
        raise InvalidInput("\n".join([*staged.faults, advice]))


def _is_unread(id: str, unread: frozenset[str]) -> bool:
    """Its file has another or a further ending now, or its folder has become a link."""
    paths = (path := PurePosixPath(id)), *path.parents
    return id in unread or any(str(one.parent / one.stem) in unread for one in paths)


def delete_all(collection: CollectionBackend, ids: list[str], since: int | None) -> int:
    """Those not written after `since`: in one step, if a service's limits allow that."""
    try:
        return collection.delete(ids, since)
    except TooLarge:
        if (half := len(ids) // 2) == 0:
            raise
        return delete_all(collection, ids[:half], since) + delete_all(collection, ids[half:], since)


class Numbering(NamedTuple):
    after: int = 0  # Sets without ids are numbered after this.
    overwrites: bool = True  # They may replace stored sets.


class Effects(NamedTuple):
    """What a load will do besides storing its sets."""

    preview: Preview
    record: LastLoad  # for the next load to compare its files with
    numbering: Numbering
    stale: list[str]  # the ids that it deletes
    doubts: list[str]  # signs that it would lose what the user means to keep

    def refuse_doubts(self, remedy: str = "If that is what you mean, pass --force.") -> None:
        if self.doubts:
            raise InvalidInput("\n".join([*self.doubts, remedy]))

    @contextmanager
    def storing(self, collection: CollectionBackend) -> Iterator[None]:
        """The record comes first, so that a load that is stopped may be sent again."""
        collection.note_load(self.record)
        try:
            yield
        except Conflict as error:
            if self.numbering.overwrites:
                raise
            collection.note_load(self.record.model_copy(update={"numbered": None}))
            raise Conflict(
                f"{error}.\nSomeone else has numbered sets during this load; give those other ids."
            ) from None


class Target:
    """A collection as it is when a load begins. Its `version` is None if there is none."""

    def __init__(
        self, database: "Backend | None", name: str, given: dict[str, Any], mode: Mode | None = None
    ) -> None:
        """Without a `database`, the load is to make a new collection."""
        self._database, self._name, self._mode = database, name, mode
        self.version: int | None = None
        self.settings = given  # that it has, or is to have
        self.lexicon: Lexicon | None = None  # for its replacement
        self._last, self._lost_rules = LastLoad(), list[str]()
        if database is None:
            return
        try:
            state = database.collection(name).load_state()
        except NotFound:
            return
        settings = parse(Settings, state.settings)
        self.version, self._last = state.version, state.last_load
        if mode == "replace":
            self._inherit(settings, database.collection(name).lexicon(), given)
        else:
            refuse_other_settings(name, settings, given)
            self.settings = settings.model_dump()

    def _inherit(self, old: Settings, lexicon: Lexicon, given: dict[str, Any]) -> None:
        kind = given.get("kind", old.kind)
        metric = given.get("metric", old.metric if kind == old.kind else None)
        new = Settings.model_construct(kind=kind, metric=metric)
        self.settings = _inherited(old, new, given)
        if new.takes("lexicons"):
            self.lexicon = lexicon if lexicon.concepts else None
        else:
            lists = old.model_dump(include={"lexicons", "aliases", "never_match", "never_exclude"})
            lists["lexicon"] = lexicon.concepts
            self._lost_rules = [name for name, held in lists.items() if held]

    def stored_ids(self) -> set[str]:
        if self._database is None or self.version is None:
            return set()
        if isinstance(self._database, LocalDatabase):
            with self._database.store.read() as transaction:
                return transaction.set_ids(transaction.head(self._name))
        listing = pages(self._database.collection(self._name).list_sets)
        return {stored.id for page in listing for stored in page.sets}

    def effects(
        self, record: LastLoad | None, staged: Staged, numbering: Numbering | None = None
    ) -> Effects:
        """Also numbers the sets. A dump has no `record`; a resumed load gives its `numbering`."""
        stale, doubts = set[str](), list[str]()
        chosen = self._choose_preset(staged.spellings) if record else {}
        record = record and record.model_copy(update={"mean_size": staged.mean_size})
        if self._mode in ("replace", "prune"):
            stored = len(stale := self.stored_ids())
            _refuse_if_incomplete(staged, stale)
            for sets in staged.batches() if stored else ():
                stale.difference_update(sets.ids)
            if 2 * len(stale) > stored:
                doubts.append(f"{len(stale):,} of the {stored:,} sets of {self._name} would go.")
            if staged.unread and (left := [id for id in stale if _is_unread(id, staged.unread)]):
                doubts.append(
                    f"{len(left):,} of the documents that would go, such as {min(left)!r}, are "
                    "still in the folder, in a form that is not read."
                )
            doubts += self._doubts(record, stored > 0) if record else ()
        elif record:
            if record.numbered and not numbering:
                numbering = self._numbering(record, staged.count)
            record, doubts = self._beside_other_folders(record, staged)
            if (last := self._last).shapes:  # A few sets by day say little of the night's export.
                shapes = tuple(dict.fromkeys(last.shapes + record.shapes))
                usual = last.model_dump(include={"ended_lines", "mean_size"})
                record = record.model_copy(update=usual | {"shapes": shapes})
        numbering = numbering or Numbering()
        if record is None or numbering.after:
            # A dump is not what the next load will look like, and neither numbers its sets from 1.
            record = (record or self._last).model_copy(update={"numbered": None})
        staged.numbered_after = numbering.after
        preview = staged.preview().model_copy(update=chosen)
        return Effects(preview, record, numbering, sorted(stale), doubts)

    def _choose_preset(self, spellings: Sequence[str]) -> dict[str, str]:
        """For a new collection of texts, unless it is given a rule that a preset would fill in."""
        given = {name for name, value in self.settings.items() if value is not None}
        is_open = given.isdisjoint({"preset", *PRESETS["ingredients"]})
        if self.version is not None or self.settings.get("kind") != "text" or not is_open:
            return {}
        if (found := recognise(spellings, self.settings.get("language"))) is None:
            return {}
        chosen = {"preset": found.preset}
        if "language" not in given and found.language != "en":
            chosen["language"] = found.language
        self.settings = self.settings | chosen
        return chosen

    def _beside_other_folders(self, record: LastLoad, staged: Staged) -> tuple[LastLoad, list[str]]:
        """A document must not replace one of the same name that came from another folder."""
        known, own, doubts = set(self._last.folders), set(record.folders), []
        if own and (rivals := known - own):
            taken = {id for sets in staged.batches() for id in sets.ids} & self.stored_ids()
            if own <= known:  # Most are then its own, from an earlier load.
                taken = {
                    id for id in taken if any(os.access(Path(at, id), os.F_OK) for at in rivals)
                }
            if taken:
                known -= rivals
                doubts.append(
                    f"{len(taken):,} of the files, such as {min(taken)!r}, would replace documents "
                    f"that came from another folder than this, such as {min(rivals)}. To keep "
                    "both, index their common folder."
                )
        return record.model_copy(update={"folders": tuple(sorted(known | own))}), doubts

    def _numbering(self, record: LastLoad, count: int) -> Numbering:
        """Sets without ids replace only those that the very same files brought."""
        if self._mode is None and record.numbered == self._last.numbered:
            return Numbering()
        numbers = map(int, filter(_NUMBER.fullmatch, self.stored_ids()))
        if self._mode == "append":
            return Numbering(max(numbers, default=0), overwrites=False)
        if any(1 <= number <= count for number in numbers):
            raise InvalidInput(
                f"the files have no ids, so their sets would replace those of {self._name} that "
                f"are numbered 1 to {count:,}; pass --append to number them after the last, or "
                "--replace to keep only these"
            )
        return Numbering(overwrites=False)

    def _doubts(self, new: LastLoad, has_sets: bool) -> Iterator[str]:
        last = self._last if has_sets else LastLoad()
        if last.shapes and (others := sorted(set(new.shapes) - set(last.shapes))):
            yield (
                f"The files read in another shape ({others[0]}) than the last load of "
                f"{self._name} did ({last.shapes[0]})."
            )
        if last.ended_lines and not new.ended_lines:
            yield "A file ends in the middle of a line, as if cut short; the last load's did not."
        if 2 * new.mean_size < last.mean_size:
            yield "The sets are less than half as large as those of the last load, on average."
        if self._lost_rules:
            yield f"{self._name} would lose its {', '.join(self._lost_rules)}: vectors have none."

    def swap_in(self, incoming: str, version: int | None) -> None:
        """Unless it has been written to since that version. `incoming` is then dropped."""
        assert self._database
        request = RenameRequest(to=self._name, replace=version is not None, unchanged_since=version)
        try:
            self._database.rename(incoming, request)
        except Conflict as error:
            self._database.drop(incoming)
            cause = str(error).removeprefix("to: ").partition("; ")[0]
            raise InvalidInput(
                f"--replace: {cause}. Settle that and run it again, or use --prune, which lets "
                "others write meanwhile"
            ) from None
