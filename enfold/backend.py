"""The engine, or a connection to a service in its place. The two have the same methods."""

from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:  # A connection never loads the engine.
    from enfold.engine.collection import LocalCollection
    from enfold.engine.database import LocalDatabase
    from enfold.remote import RemoteCollection, RemoteDatabase

Backend: TypeAlias = "LocalDatabase | RemoteDatabase"
CollectionBackend: TypeAlias = "LocalCollection | RemoteCollection"
