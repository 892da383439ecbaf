"""Edits and saved searches, by brute force."""

import json
from dataclasses import replace


def _patched(target, patch):
    if not isinstance(patch, dict):
        return patch
    target = target if isinstance(target, dict) else {}
    merged = target | {key: _patched(target.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if patch.get(key, "kept") is not None}


def edit(oracle, id, add=(), remove=(), metadata=None):
    """Whether it changed the set."""
    before, old_metadata = oracle.sets[id]
    elements = list(before)
    for unwanted in remove:
        keys = list(map(oracle.key, elements))
        if oracle.key(unwanted) in keys:
            del elements[keys.index(oracle.key(unwanted))]
    held = set() if oracle.settings["multiset"] else set(map(oracle.key, elements))
    new_metadata = _patched(old_metadata, metadata or {})
    changed = (
        len(elements) < len(before)
        or any(oracle.key(element) not in held for element in add)
        or json.dumps(new_metadata) != json.dumps(old_metadata)
    )
    if changed:
        oracle.insert([{"id": id, "elements": [*elements, *add], "metadata": new_metadata}])
    return changed


def savable(elements, options):
    unsaved = ("closest", "verify", "changed_since")
    return {"elements": elements} | {name: options[name] for name in options if name not in unsaved}


def assert_matches(collection, oracle, saved, elements, metadata):
    """`match` names the searches that find the set when it is alone in a collection."""
    alone = replace(oracle, sets={}, written_since={})
    alone.insert([{"id": "new", "elements": elements, "metadata": metadata}])
    expected = sorted(id for id, fields in saved.items() if alone.search(**fields))
    assert [found.id for found in collection.match(elements, metadata).searches] == expected
    return expected
