"""Keys, and a record of the last load for each filter that keys have."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "keys",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False, unique=True),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table("deleted_keys", sa.Column("digest", sa.Text, primary_key=True))
    op.create_table(
        "loads",
        sa.Column("collection_id", sa.Integer, sa.ForeignKey("collections.id"), primary_key=True),
        sa.Column("owner", sa.Text, primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.execute(
        "INSERT INTO loads SELECT id, '', last_load FROM collections WHERE last_load IS NOT NULL"
    )
    op.execute("ALTER TABLE collections DROP COLUMN last_load")
