"""Alembic revisions of the database. `enfold.engine.storage.store` applies them on opening."""

TABLE = "enfold_format"
"""Holds the revision of a database. It is not Alembic's usual name, which others may use."""

HEAD = "0008"
"""The newest revision. Knowing it saves loading Alembic when there is nothing to do."""
