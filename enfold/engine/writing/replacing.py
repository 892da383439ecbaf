"""When one collection may take the place of another."""

from pydantic_core import from_json

from enfold.engine.storage.transaction import Head, Transaction
from enfold.schema.changes import RenameRequest
from enfold.schema.errors import Conflict


def _has_changed(transaction: Transaction, old: Head, new: Head, since: int | None) -> bool:
    if since is None:
        return old.changed_after_id >= new.id  # The new one had been made when the old one changed.
    if (version := transaction.version_seen_as(old, since)) is None:
        return True
    # Saved searches pass to the new collection, but any of its own may hide a change to them.
    hides_searches = old.searches_version > version and transaction.searches(new).count() > 0
    return hides_searches or old.changed_version > version


def _synonym_sources(head: Head) -> set[str]:
    rules = head.settings
    sources = {"lexicon": head.lexicon_digest, "lexicons": rules.lexicons, "aliases": rules.aliases}
    return {name for name, source in sources.items() if source}


def check_swap(transaction: Transaction, old: Head, new: Head, request: RenameRequest) -> None:
    """Raises Conflict unless `new` may take the place of `old`."""
    if not request.replace:
        raise Conflict(f"to: the collection {old.name} exists; set replace to swap it out")
    searches, before, after = transaction.searches(old), old.settings, new.settings
    is_alike = before.holds == after.holds and len({before.dim, after.dim} - {None}) < 2
    if searches.count() and not is_alike and (before.kind, after.kind) != ("token", "text"):
        raise Conflict(
            f"to: {old.name} has {searches.count():,} saved searches, which do not fit the "
            f"elements of {new.name}; delete them, or drop {old.name} first"
        )
    if request.force:
        return
    if _has_changed(transaction, old, new, request.unchanged_since):
        raise Conflict(
            f"to: {old.name} was written to while its replacement was built, and a swap would "
            "lose those writes; build it again while writes pause, or rename it with force"
        )
    lacking = sorted(_synonym_sources(old) - _synonym_sources(new))
    lacking += ["language"] if before.language != after.language else []
    saved = map(from_json, searches.saved_since(0).values() if lacking else ())
    if any(fields.get(name) for fields in saved for name in ("exclude", "ask", "diet")):
        raise Conflict(
            f"to: saved searches of {old.name} exclude by its {' and '.join(lacking)}, which the "
            "replacement lacks; give it the same, or rename it with force"
        )
