"""Where the time of a search went."""

from time import perf_counter

STAGES = ("stand_ins", "filter", "floor", "dominance", "verification", "reply")


class Stopwatch:
    def __init__(self) -> None:
        self.started = perf_counter()
        self._laps: list[tuple[str, float]] = []

    def lap(self, stage: str) -> None:
        """The time since the last lap was spent in this stage."""
        self._laps.append((stage, perf_counter()))

    def seconds(self) -> dict[str, float]:
        """Of each stage that was gone through."""
        seconds: dict[str, float] = {}
        before = self.started
        for stage, ended in self._laps:
            seconds[stage], before = seconds.get(stage, 0.0) + ended - before, ended
        return seconds
