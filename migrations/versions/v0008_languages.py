"""Collections of tokens or texts get a `language`, and a `never_exclude` that spares nothing."""

from typing import Any

from enfold.migrations.rewriting import rewrite

revision = "0008"
down_revision = "0007"


def _with_language(settings: dict[str, Any]) -> dict[str, Any]:
    has_names = settings["kind"] in ("token", "text")
    return {"language": "en", "never_exclude": []} | settings if has_names else settings


def upgrade() -> None:
    rewrite("collections", ["id"], "settings", _with_language)
