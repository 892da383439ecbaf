"""The tables, as the newest revision in `migrations` leaves them."""

import sqlalchemy as sa

schema = sa.MetaData()


def _part_of_collection(primary_key: bool = True) -> sa.Column[int]:
    return sa.Column(
        "collection_id", sa.ForeignKey("collections.id"), nullable=False, primary_key=primary_key
    )


collections = sa.Table(
    "collections",
    schema,
    sa.Column("id", sa.Integer, primary_key=True),  # never used twice
    sa.Column("uid", sa.Text, nullable=False),  # random: names the cache, and binds cursors
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("settings", sa.Text, nullable=False),  # JSON
    sa.Column("version", sa.BigInteger, nullable=False),  # raised by every write
    sa.Column("term_count", sa.Integer, nullable=False),
    sa.Column("encoder_version", sa.Integer, nullable=False),
    sa.Column("trained_on", sa.BigInteger, nullable=False),  # live sets at the last training
    # The collection's version when that training ended.
    sa.Column("trained_version", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("last_training", sa.Text),  # JSON: its report
    sa.Column("trainings", sa.Integer, nullable=False, server_default="0"),
    sa.Column("model_digest", sa.Text),  # of the text model's weights
    sa.Column("lease_holder", sa.Text),  # who may train
    sa.Column("lease_until", sa.Double),
    # Raised each time that the terms are numbered anew, or their vectors replaced.
    sa.Column("generation", sa.Integer, nullable=False, server_default="0"),
    # Tombstones up to this version may be gone.
    sa.Column("reclaimed_version", sa.BigInteger, nullable=False, server_default="0"),
    # Until then, terms that no set holds may be waiting for the sets of a bulk load.
    sa.Column("loading_until", sa.Double, nullable=False, server_default="0"),
    # Of its row in `lexicons`, or empty. A process reads that row only when this has changed.
    sa.Column("lexicon_digest", sa.Text, nullable=False, server_default=""),
    # Of its newest row in `eras`. Users see `version` raised by this.
    sa.Column("version_offset", sa.BigInteger, nullable=False, server_default="0"),
    # Of the last write to its saved searches.
    sa.Column("searches_version", sa.BigInteger, nullable=False, server_default="0"),
    # Of the last change to its sets, rules or lexicon, and the greatest `id` in use at that time.
    # A collection with an id up to that existed already, and so may have been filled without it.
    sa.Column("changed_version", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("changed_after_id", sa.Integer, nullable=False, server_default="0"),
    sqlite_autoincrement=True,
)

sets = sa.Table(
    "sets",
    schema,
    # The order of insertion. A replaced set keeps its number.
    sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    _part_of_collection(primary_key=False),
    sa.Column("version", sa.BigInteger, nullable=False),  # of the write that last changed it
    sa.Column("set_id", sa.Text),  # this and what follows are null in a tombstone
    sa.Column("metadata", sa.Text),  # JSON
    sa.Column("spellings", sa.Text),  # JSON: [position, spelling] where not the term's
    sa.Column("elements", sa.LargeBinary),  # little-endian int32 terms, or vectors
    sa.Index("sets_by_id", "collection_id", "set_id", unique=True),
    sa.Index("sets_by_version", "collection_id", "version"),
)

terms = sa.Table(
    "terms",
    schema,
    _part_of_collection(),
    sa.Column("term", sa.Integer, primary_key=True),  # from 0, without gaps
    sa.Column("key", sa.Text, nullable=False),  # what is compared
    sa.Column("spelling", sa.Text, nullable=False),  # as first stored
    sa.Column("readable", sa.Boolean),
    sa.Column("vector", sa.LargeBinary),  # little-endian float32
)

encoders = sa.Table(
    "encoders",
    schema,
    _part_of_collection(),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("format", sa.Integer, nullable=False),
    sa.Column("family", sa.Text, nullable=False),
    sa.Column("trained", sa.Boolean, nullable=False),
    sa.Column("weights", sa.LargeBinary, nullable=False),  # safetensors
)

lexicons = sa.Table(
    "lexicons",
    schema,
    _part_of_collection(),
    sa.Column("body", sa.Text, nullable=False),  # JSON, as the API has it
)

searches = sa.Table(
    "searches",
    schema,
    _part_of_collection(),
    sa.Column("search_id", sa.Text, primary_key=True),
    sa.Column("version", sa.BigInteger, nullable=False),  # of the write that saved it
    sa.Column("body", sa.Text, nullable=False),  # JSON
    sa.Index("searches_by_version", "collection_id", "version"),
)

verdicts = sa.Table(
    "verdicts",  # of the judge. Deleting them loses only the time that they took.
    schema,
    sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("key", sa.LargeBinary, nullable=False, unique=True),  # of document, point and judge
    sa.Column("body", sa.Text, nullable=False),  # JSON, with offsets and no text
)

corrections = sa.Table(
    "corrections",
    schema,
    _part_of_collection(),
    sa.Column("set_id", sa.Text, primary_key=True),
    sa.Column("point_digest", sa.Text, primary_key=True),  # A point may be too long for an index.
    sa.Column("point", sa.Text, nullable=False),
    sa.Column("verdict", sa.Text, nullable=False),
    sa.Column("text_digest", sa.Text, nullable=False),  # It holds only for this text.
)

eras = sa.Table(
    "eras",  # runs of versions that users see with one offset; see `versions.py`
    schema,
    _part_of_collection(),
    sa.Column("first_version", sa.BigInteger, primary_key=True),
    sa.Column("version_offset", sa.BigInteger, nullable=False),
)

loads = sa.Table(
    "loads",
    schema,
    _part_of_collection(),
    sa.Column("owner", sa.Text, primary_key=True),  # the digest of a key's filter, or empty
    # JSON: how the files of its last load read. Under "OWNER:receipts", its latest uploads.
    sa.Column("body", sa.Text, nullable=False),
)

keys = sa.Table(
    "keys",
    schema,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False, unique=True),  # SHA-256 of the secret
    sa.Column("body", sa.Text, nullable=False),  # JSON, as the API lists it
)

deleted_keys = sa.Table(
    "deleted_keys",  # When their number has risen, a service forgets the keys that it has read.
    schema,
    sa.Column("digest", sa.Text, primary_key=True),
)

past_names = sa.Table(
    "past_names",
    schema,
    sa.Column("name", sa.Text, primary_key=True),
    # The last that users could see, before the collection was dropped or renamed.
    sa.Column("version", sa.BigInteger, nullable=False),
)
