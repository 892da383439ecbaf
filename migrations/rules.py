"""Brings stored rules up to date, for revision 0005 and for dumps of formats 1 and 2."""

from typing import Any

# The first format lacked these rules. At these values its collections answer as they did.
_ADDED: dict[str, dict[str, Any]] = {
    "token": {"lexicons": []},
    "text": {"typos": False, "lexicons": [], "ignore_amounts": False},
}


def with_added_rules(settings: dict[str, Any]) -> dict[str, Any]:
    return _ADDED.get(settings["kind"], {}) | settings


def without_removed_rules(fields: dict[str, Any]) -> dict[str, Any]:
    """`fields` are a collection's settings, or a saved search."""
    return {name: value for name, value in fields.items() if name != "mirror_within"}
