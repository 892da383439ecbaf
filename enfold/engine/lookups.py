"""How often this process finds what it looks for in its caches."""

from collections.abc import Callable
from typing import Literal, TypeAlias

CacheName: TypeAlias = Literal["stand_ins", "text_vectors", "segments", "verdicts"]

listeners: list[Callable[[CacheName, int, int], None]] = []


def looked_up(cache: CacheName, hits: int, misses: int) -> None:
    for listener in listeners:
        listener(cache, hits, misses)
