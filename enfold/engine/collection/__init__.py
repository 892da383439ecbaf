"""All that can be done with one collection. Each job has its own file."""

from enfold.engine.collection.reviews import Reviews
from enfold.engine.collection.saved_searches import SavedSearches
from enfold.engine.collection.writes import Writes


class LocalCollection(Writes, Reviews, SavedSearches):
    """The engine's `CollectionBackend`."""
