"""Saved searches, and versions that go on rising when a name passes to another collection."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for name in ("version_offset", "searches_version"):
        op.add_column(
            "collections", sa.Column(name, sa.BigInteger, nullable=False, server_default="0")
        )
    op.create_table(
        "past_names",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("version", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "searches",
        sa.Column("collection_id", sa.Integer, sa.ForeignKey("collections.id"), primary_key=True),
        sa.Column("search_id", sa.Text, primary_key=True),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_index("searches_by_version", "searches", ["collection_id", "version"])
