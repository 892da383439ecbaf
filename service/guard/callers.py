"""Who is asking, by the key that a request bears."""

import asyncio
import math
import time
from hmac import compare_digest
from typing import Literal, NamedTuple, Self

from cachetools import LRUCache

from enfold.engine.access import EVERYTHING, Access
from enfold.engine.keys import LEASE_SECONDS, PREFIX, digest_of
from enfold.engine.storage.store import Store
from enfold.schema.errors import Unauthorized
from enfold.schema.filters import long_form
from enfold.schema.keys import KeyInfo
from enfold.service.guard.policy import Policy

CACHED_KEYS = 100_000
_PREFIX = PREFIX.encode()


class Caller(NamedTuple):
    kind: Literal["keyless", "operator", "read", "stored"]
    key: KeyInfo | None = None
    access: Access = EVERYTHING
    expires: float = math.inf

    @classmethod
    def of(cls, key: KeyInfo) -> Self:
        access = Access(key.collections, key.filter and long_form(key.filter))
        return cls("stored", key, access, key.expires.timestamp() if key.expires else math.inf)

    @property
    def is_operator(self) -> bool:
        return self.kind in ("keyless", "operator")

    @property
    def writes(self) -> bool:
        return self.key.access == "write" if self.key else self.is_operator


KEYLESS, OPERATOR, READER = Caller("keyless"), Caller("operator"), Caller("read")


class Callers:
    """It runs on the event loop alone, so its cache needs no lock.

    Stored keys are trusted for a short lease, and then one query tells whether any was deleted. A
    deletion waits out that lease, so a search seldom asks SQL, and never takes a deleted key.
    """

    def __init__(self, policy: Policy, store: Store) -> None:
        self._store, self._keyless = store, policy.keyless
        given = ((policy.api_key, OPERATOR), (policy.read_key, READER))
        self._fixed = [(key.get_secret_value().encode(), caller) for key, caller in given if key]
        self._known: LRUCache[str, Caller] = LRUCache(CACHED_KEYS)  # by digest
        self._deleted, self._trusted_until = 0, -math.inf

    def _read(self, digest: str) -> Caller | None:
        with self._store.read() as transaction:
            return next(map(Caller.of, transaction.keys().where(digest=digest)), None)

    async def _stored(self, digest: str) -> Caller | None:
        if (now := time.monotonic()) >= self._trusted_until:
            count = self._store.deleted_keys
            deleted = count() if self._store.is_local else await asyncio.to_thread(count)
            if deleted != self._deleted:
                self._deleted, self._known = deleted, LRUCache(CACHED_KEYS)
            self._trusted_until = now + LEASE_SECONDS
        known = self._known  # If it is replaced meanwhile, what is read below goes with it.
        if caller := known.get(digest):
            return caller
        if caller := await asyncio.to_thread(self._read, digest):
            known[digest] = caller
        return caller

    async def find(self, authorization: bytes) -> Caller:
        scheme, _, secret = authorization.partition(b" ")
        secret = secret.strip() if scheme.lower() == b"bearer" else b""
        for key, fixed in self._fixed:
            if compare_digest(secret, key):
                return fixed
        if secret.startswith(_PREFIX):  # It keeps its scope in a service without keys, too.
            if caller := await self._stored(digest_of(secret)):
                if time.time() >= caller.expires:
                    raise Unauthorized("Authorization: this key has expired; ask for a new one")
                return caller
        elif self._keyless:
            return KEYLESS
        raise Unauthorized("Authorization: send a valid key, as `Authorization: Bearer KEY`")
