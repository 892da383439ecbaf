"""Edits of stored sets: new metadata, or the whole sets that take their places."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from enfold.engine import budget, replies
from enfold.engine.kinds.documents.editing import edited_text
from enfold.engine.kinds.documents.embedding import Revision
from enfold.engine.kinds.documents.passages import EmbeddedDocument, Passages
from enfold.engine.kinds.vectors.packer import read_points
from enfold.engine.progress import silent
from enfold.engine.protocols import Kind
from enfold.engine.storage.transaction import Head, Transaction
from enfold.engine.writing.batch import Batch, checked_batch, checked_set, in_request
from enfold.schema.base import as_text, each, shown
from enfold.schema.changes import SetEdit
from enfold.schema.collections import Settings
from enfold.schema.errors import InvalidInput, NotFound


def merge_patch(target: Any, patch: Any) -> Any:
    """RFC 7396: objects merge, null removes a key, and anything else replaces what was there."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged


def element_keys(elements: Any, kind: Kind, settings: Settings, field: str) -> Sequence[Hashable]:
    """Equal for the elements that a set would store only once. Matching rules play no part."""
    if settings.kind != "vector":
        return each(elements, kind.vocabulary.key_of, field)
    points = read_points(elements, settings, settings.dim, f"{field}[{{}}]".format)
    return list(map(tuple, points.tolist()))


def _edited_elements(
    stored: Sequence[Any], edit: SetEdit, kind: Kind, settings: Settings, where: str
) -> tuple[list[Any], bool]:
    """The new ones, which end with those added, and whether they differ from the old."""
    old_keys = element_keys(stored, kind, settings, f"{where}id")
    unwanted = Counter(element_keys(edit.remove, kind, settings, f"{where}remove"))
    kept, kept_keys = [], set()
    for element, key in zip(stored, old_keys, strict=True):
        if unwanted[key]:
            unwanted[key] -= 1
        else:
            kept.append(element)
            kept_keys.add(key)
    added_keys = element_keys(edit.add, kind, settings, f"{where}add")
    gains = bool(added_keys) if settings.multiset else not kept_keys.issuperset(added_keys)
    return [*kept, *edit.add], gains or len(kept) < len(old_keys)


def _edited_content(
    row: Any, edit: SetEdit, kind: Kind, settings: Settings, where: str
) -> dict[str, Any]:
    """The new elements or text. Empty if they would be the old ones."""
    if not _has_content(edit):
        return {}
    elements, spellings = kind.unpack([row.elements], settings).values, row.spellings or ""
    if settings.kind != "document":
        stored = replies.elements_of(kind, elements, spellings)
        edited, differs = _edited_elements(stored, edit, kind, settings, where)
        return {"elements": edited} if differs else {}
    add = each(edit.add, as_text, f"{where}add")
    remove = each(edit.remove, as_text, f"{where}remove")
    passages = Passages.read(spellings)
    try:
        text = edited_text(passages, add, remove, bool(settings.multiset))
    except ValueError as error:
        raise InvalidInput(f"{where}{error}") from None
    return (
        {"text": Revision(text, EmbeddedDocument(passages, elements))}
        if text != passages.text
        else {}
    )


def _has_content(edit: SetEdit) -> bool:
    return len(edit.add) + len(edit.remove) > 0


def rows_to_edit(transaction: Transaction, head: Head, edits: Sequence[SetEdit]) -> dict[str, Any]:
    """By id. For an edit of metadata alone, nothing else is read."""
    whole = [edit.id for edit in edits if _has_content(edit)]
    others = [edit.id for edit in edits if not _has_content(edit)]
    return transaction.get_sets(head, whole) | transaction.get_sets(head, others, whole=False)


@dataclass
class Edited:
    """The sets that edits change."""

    batch: Batch
    metadata: dict[str, str | None]  # by id, of those in which nothing else changes

    def __len__(self) -> int:
        return len(self.batch) + len(self.metadata)

    def write(self, transaction: Transaction, head: Head) -> None:
        if len(self.batch):
            self.batch.write(transaction, head)
        if self.metadata:
            transaction.put_metadata(head, self.metadata)


def edited_sets(
    edits: Sequence[SetEdit], stored: Mapping[str, Any], kind: Kind, settings: Settings
) -> Edited:
    """`stored` is what `rows_to_edit` gave."""
    changed, relabelled = dict[int, dict[str, Any]](), dict[str, str | None]()
    for place, edit in enumerate(edits):
        budget.current().check_time()
        if edit.id not in stored:
            raise NotFound(f"{in_request(place)}id: there is no set {shown(edit.id)} to edit")
        old = replies.metadata_of(stored[edit.id].metadata or "{}")
        new = {"id": edit.id, "metadata": merge_patch(old, edit.metadata or {})}
        if content := _edited_content(stored[edit.id], edit, kind, settings, in_request(place)):
            changed[place] = new | content
            continue
        try:
            _, written = checked_set(new)
        except ValueError as error:
            raise InvalidInput(f"{in_request(place)}{error}") from None
        if (written or "{}") != to_json(old).decode():  # As JSON, since in Python True == 1.
            relabelled[edit.id] = written
    places = list(changed)

    def among_added(fault: re.Match[str]) -> str:
        place = int(fault[1])
        kept = len(changed[place]["elements"]) - len(edits[place].add)
        return f"{in_request(place)}add[{int(fault[2]) - kept}]"

    try:
        packer = kind.packer(settings)
        batch = checked_batch(changed.values(), packer, lambda at: in_request(places[at]), silent)
    except InvalidInput as error:
        message = re.sub(r"^sets\[(\d+)\]\.elements\[(\d+)\]", among_added, str(error))
        raise InvalidInput(message) from None
    return Edited(batch, relabelled)
