"""What processes must know once tombstones and unused terms have been reclaimed."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for column in (
        sa.Column("generation", sa.Integer, nullable=False, server_default="0"),
        sa.Column("reclaimed_version", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("loading_until", sa.Double, nullable=False, server_default="0"),
    ):
        op.add_column("collections", column)
