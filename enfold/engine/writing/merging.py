"""Applying the difference between two states of a set to the stored one, which others may change.

The parts of a set are its elements or text, and each field of its metadata. A part that has its new
value already is no conflict, so the same change can be sent twice.
"""

from collections import Counter
from typing import Any

from pydantic_core import to_json

from enfold.engine.protocols import Kind
from enfold.engine.writing.edits import element_keys
from enfold.schema.base import shown
from enfold.schema.collections import Settings
from enfold.schema.errors import Conflict
from enfold.schema.sets import NewSet, StoredSet, content_of


def _fields(one: NewSet | StoredSet) -> dict[str, bytes]:
    """As JSON, since in Python True == 1."""
    return {name: to_json(value) for name, value in (one.metadata or {}).items()}


class Merger:
    def __init__(self, kind: Kind, settings: Settings) -> None:
        self._kind, self._settings = kind, settings
        self._field = "text" if settings.kind == "document" else "elements"

    def _content(self, one: NewSet | StoredSet) -> object:
        """Equal for contents that are stored alike."""
        if self._field == "text":
            return one.text
        keys = element_keys(one.elements or [], self._kind, self._settings, "elements")
        return Counter(keys) if self._settings.multiset else set(keys)

    def _is_as(self, stored: StoredSet, one: NewSet) -> bool:
        return (self._content(stored), _fields(stored)) == (self._content(one), _fields(one))

    def merged(
        self, stored: StoredSet | None, old: NewSet | None, new: NewSet | None
    ) -> dict[str, Any] | None:
        """The set to store. As in the arguments, None stands for no set."""
        if old and new:
            if stored is None:
                raise Conflict(f"Someone has deleted the set {shown(old.id)} meanwhile.")
            content = self._merged_content(stored, old, new)
            return {"id": new.id, self._field: content, "metadata": _metadata(stored, old, new)}
        if stored and not any(one and self._is_as(stored, one) for one in (old, new)):
            verb = "changed the" if old else "stored a newer"
            raise Conflict(f"Someone has {verb} set {shown(stored.id)} meanwhile.")
        return {name: getattr(new, name) for name in new.model_fields_set} if new else None

    def _merged_content(self, stored: StoredSet, old: NewSet, new: NewSet) -> Any:
        if content_of(old, self._field) == (content := content_of(new, self._field)):
            return getattr(stored, self._field)
        if self._content(stored) not in (self._content(old), self._content(new)):
            raise Conflict(f"Someone has changed its {self._field} meanwhile.")
        return content


def _metadata(stored: StoredSet, old: NewSet, new: NewSet) -> dict[str, Any]:
    now, before, after = _fields(stored), _fields(old), _fields(new)
    merged = dict(stored.metadata)
    for name in before | after:
        if before.get(name) == after.get(name):
            continue
        if now.get(name) not in (before.get(name), after.get(name)):
            raise Conflict(f"Someone has changed its field {shown(name)} meanwhile.")
        if new.metadata and name in new.metadata:
            merged[name] = new.metadata[name]
        else:
            merged.pop(name, None)
    return merged
