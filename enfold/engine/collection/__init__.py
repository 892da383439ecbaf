"""All that can be done with one collection. Each job has its own file."""

from enfold.engine.collection.reads import Reads
from enfold.engine.collection.saved_searches import SavedSearches
from enfold.engine.collection.writes import Writes


class LocalCollection(Writes, Reads, SavedSearches):
    """The engine's `CollectionBackend`."""
