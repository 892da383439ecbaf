"""Every collection gets a value for each of its rules, and `mirror_within` goes."""

import json
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic import op

from enfold.migrations.rules import with_added_rules, without_removed_rules

revision = "0005"
down_revision = "0004"


def _rewrite(
    name: str, keys: list[str], column: str, change: Callable[[dict[str, Any]], dict[str, Any]]
) -> None:
    """Applies `change` to a column of JSON objects."""
    table, connection = sa.table(name, *map(sa.column, [*keys, column])), op.get_bind()
    for row in connection.execute(table.select()).mappings().all():
        stored = json.loads(row[column])
        if (changed := change(stored)) != stored:
            this_row = (table.c[key] == row[key] for key in keys)
            connection.execute(
                table.update().where(*this_row).values({column: json.dumps(changed)})
            )


def upgrade() -> None:
    _rewrite("collections", ["id"], "settings", with_added_rules)
    _rewrite("collections", ["id"], "settings", without_removed_rules)
    _rewrite("searches", ["collection_id", "search_id"], "body", without_removed_rules)
