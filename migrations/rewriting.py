"""Changing the JSON that a column holds."""

import json
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic import op


def rewrite(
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
