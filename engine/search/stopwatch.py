"""Where the time of a search went."""

from time import perf_counter

STAGES = ("stand_ins", "filter", "floor", "dominance", "verification", "reply")


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}  # of the stages that were gone through
        self._started = self._last_lap = perf_counter()

    def lap(self, stage: str) -> None:
        """The time since the last lap was spent in this stage."""
        now = perf_counter()
        self.seconds[stage] = self.seconds.get(stage, 0.0) + now - self._last_lap
        self._last_lap = now

    @property
    def elapsed(self) -> float:
        return perf_counter() - self._started
