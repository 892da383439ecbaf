"""A lexicon for each collection that has its own."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    digest = sa.Column("lexicon_digest", sa.Text, nullable=False, server_default="")
    op.add_column("collections", digest)
    op.create_table(
        "lexicons",
        sa.Column("collection_id", sa.Integer, sa.ForeignKey("collections.id"), primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
    )
