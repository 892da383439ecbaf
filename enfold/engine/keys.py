"""Making, listing and deleting keys. Only their hashes are stored."""

import hashlib
import secrets
import time
from datetime import UTC, datetime
from operator import attrgetter

from enfold.engine.storage.store import Store
from enfold.schema.base import shown
from enfold.schema.errors import Conflict, NotFound
from enfold.schema.keys import KeyInfo, KeyRequest, NewKey

PREFIX = "enfold_"  # by which people and secret scanners know a key
LEASE_SECONDS = 0.25  # for which a service may trust the keys that it has read


def digest_of(secret: bytes) -> str:
    """A key has 256 random bits, so a fast hash without salt is safe."""
    return hashlib.sha256(secret).hexdigest()


class Keys:
    """The part of a database that keeps them."""

    store: Store

    def create_key(self, request: KeyRequest) -> NewKey:
        secret, id = PREFIX + secrets.token_hex(32), request.id or secrets.token_hex(6)
        key = KeyInfo.model_validate(vars(request) | {"id": id, "created": datetime.now(UTC)})
        with self.store.write() as transaction:
            transaction.lock(f"key {id}")
            if transaction.keys().where(id=id):
                raise Conflict(
                    f"id: there is a key {shown(id)} already; give another, or delete that"
                )
            transaction.keys().add(digest_of(secret.encode()), key)
        return NewKey(**vars(key), key=secret)

    def keys(self) -> list[KeyInfo]:
        with self.store.read() as transaction:
            return sorted(transaction.keys().where(), key=attrgetter("created"))

    def delete_key(self, id: str) -> None:
        """It returns once every service's lease has run out, so none takes the key afterwards."""
        with self.store.write() as transaction:
            if not transaction.keys().delete(id):
                raise NotFound(f"id: there is no key {shown(id)}; give the id that the list shows")
        time.sleep(LEASE_SECONDS)
