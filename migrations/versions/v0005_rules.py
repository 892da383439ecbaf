"""Every collection gets a value for each of its rules, and `mirror_within` goes.

Collections also gain eras of versions, and a record of their last change and their last load.
"""

import sqlalchemy as sa
from alembic import op

from enfold.migrations.rewriting import rewrite
from enfold.migrations.rules import with_added_rules, without_removed_rules

revision = "0005"
down_revision = "0004"


def _add_eras() -> None:
    op.create_table(
        "eras",
        sa.Column("collection_id", sa.Integer, sa.ForeignKey("collections.id"), primary_key=True),
        sa.Column("first_version", sa.BigInteger, primary_key=True),
        sa.Column("version_offset", sa.BigInteger, nullable=False),
    )
    op.execute("INSERT INTO eras SELECT id, 0, version_offset FROM collections")


def _add_last_changes() -> None:
    for name, sort in (("changed_version", sa.BigInteger), ("changed_after_id", sa.Integer)):
        op.add_column("collections", sa.Column(name, sort, nullable=False, server_default="0"))
    op.add_column("collections", sa.Column("last_load", sa.Text))
    op.execute("UPDATE collections SET changed_version = version")


def upgrade() -> None:
    _add_eras()
    _add_last_changes()
    rewrite("collections", ["id"], "settings", with_added_rules)
    rewrite("collections", ["id"], "settings", without_removed_rules)
    rewrite("searches", ["collection_id", "search_id"], "body", without_removed_rules)
