"""How long work reports on itself."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, float, float | None], None]
"""Called with a task's name, the work done, and the total if it is known. May raise to stop."""


def silent(task: str, done: float, total: float | None) -> None:
    pass
