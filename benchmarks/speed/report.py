"""Checking and timing systems in turns, and the page and the plot that show the result."""

import gc
import os
import platform
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.speed.systems import Cost, Entry, check
from enfold.schema.arrays import Array

TURN = 50  # queries that one system answers before the next has its turn
PACKAGES = ("faiss-cpu", "lancedb", "pyroaring", "qdrant-edge-py", "scipy")

Times = dict[str, Array]


def verify(entries: Mapping[str, Entry], queries: Sequence[Any], truths: Sequence[Array]) -> None:
    """Checks every answer against brute force, which also warms up."""
    for entry in entries.values():
        with (entry.setting or nullcontext)():
            for query, truth in zip(queries, truths, strict=True):
                check(entry.answer(entry.ask(entry.prepared(query))), truth, entry.in_order)


def timed(
    entries: Mapping[str, Entry], queries: Sequence[Any], repeats: int, freezes: bool = True
) -> Times:
    """The seconds of each call. The systems take turns, so that noise treats them alike."""
    seconds: dict[str, list[float]] = {name: [] for name in entries}
    gc.collect()
    if freezes:  # The benchmark's own objects are not the systems' to collect.
        gc.freeze()
    for at in [*range(0, len(queries), TURN)] * repeats:
        for name, entry in entries.items():
            with (entry.setting or nullcontext)():
                for query in list(map(entry.prepared, queries[at : at + TURN])):
                    started = time.perf_counter()
                    entry.ask(query)
                    seconds[name].append(time.perf_counter() - started)
    gc.unfreeze()
    return {name: np.array(timings) for name, timings in seconds.items()}


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def _summary(seconds: Array) -> Array:
    return np.array([np.median(seconds), seconds.mean(), np.quantile(seconds, 0.99)])


class Target(NamedTuple):
    """The page gets the figure. Only the terminal is told how it compares with the bound."""

    work: str
    ratio: float
    bound: float
    at_most: bool
    unit: str

    @property
    def margin(self) -> float:
        return self.bound / self.ratio if self.at_most else self.ratio / self.bound

    def row(self) -> list[str]:
        wanted = f"{'at most' if self.at_most else 'at least'} {self.bound:g}{self.unit}"
        verdict = "met" if self.margin >= 1 else "**missed**"
        return [self.work, figure(self.ratio) + self.unit, wanted, verdict]


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


class Report:
    def __init__(self) -> None:
        self._targets: list[Target] = []
        self._sections: list[str] = []
        self.plotted: dict[str, Times] = {}

    def _add(self, text: str) -> None:
        self._sections.append(text)
        print(text, flush=True)

    def heading(self, title: str) -> None:
        self._add(f"## {title}\n")

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        self._add(_table(header, rows))

    def times(self, title: str, seconds: Times) -> None:
        rows = [[name, *map(figure, 1000 * _summary(taken))] for name, taken in seconds.items()]
        self.table([title, "p50 ms", "mean ms", "p99 ms"], rows)

    def relative(self, title: str, seconds: Times) -> None:
        """As multiples of the first entry's times, which another table already gives."""
        (first, base), *others = seconds.items()
        rows = [
            [name, *(f"{figure(ratio)}×" for ratio in _summary(taken) / _summary(base))]
            for name, taken in others
        ]
        self.table([f"{title}, against {first}", "p50", "mean", "p99"], rows)

    def race(
        self,
        title: str,
        entries: Mapping[str, Entry],
        queries: Sequence[Any],
        truths: Sequence[Array],
        repeats: int = 3,
    ) -> Times:
        verify(entries, queries, truths)
        seconds = timed(entries, queries, repeats)
        self.times(f"{title}; {len(queries):,} queries", seconds)
        return seconds

    def costs(self, costs: Mapping[str, Cost]) -> None:
        rows = [
            [name, figure(cost.seconds), figure(cost.memory / 2**20), figure(cost.disk / 2**20)]
            for name, cost in costs.items()
        ]
        self.table(["cost", "build s", "memory MiB", "disk MiB"], rows)

    def at_most(self, work: str, ratio: float, bound: float, unit: str = "×") -> None:
        self._targets.append(Target(work, ratio, bound, True, unit))
        print(*self._targets[-1].row(), sep=" | ", end="\n\n", flush=True)

    def at_least(self, work: str, ratio: float, bound: float) -> None:
        self._targets.append(Target(work, ratio, bound, False, "×"))
        print(*self._targets[-1].row(), sep=" | ", end="\n\n", flush=True)

    def print_targets(self) -> None:
        rows = [target.row() for target in self._targets]
        print(_table(["work", "measured", "target", ""], rows), flush=True)

    def _plot(self, path: Path) -> None:
        from matplotlib.figure import Figure

        heights = [len(seconds) for seconds in self.plotted.values()]
        plot = Figure(figsize=(8, 0.26 * sum(heights) + 0.5 * len(heights)), layout="constrained")
        panels = plot.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)
        for [axes], (title, seconds) in zip(panels, self.plotted.items(), strict=True):
            means = {
                name.replace("`", ""): 1000 * timings.mean() for name, timings in seconds.items()
            }
            colours = ["#0b7a66" if name.startswith("Enfold") else "#a5abb3" for name in means]
            bars = axes.barh(list(means), list(means.values()), color=colours, log=True)
            axes.bar_label(bars, [figure(mean) for mean in means.values()], padding=3)
            axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
            axes.invert_yaxis()
            axes.spines[["top", "right"]].set_visible(False)
        axes.set_xlabel("mean milliseconds for ten ids and the total (log scale)")
        plot.savefig(path, dpi=110)

    def write(self, page: Path) -> None:
        self._plot(page.with_suffix(".png"))
        [processor, *_] = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
        packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
        opening = (
            "# Speed\n\n`python -m benchmarks.speed` wrote this page in one run. "
            "[Benchmarks](benchmarks.md) has the method.\n\n"
            f"Hardware: {processor}, {os.cpu_count()} cores, {memory:.0f} GiB, no GPU. "
            f"Python {platform.python_version()}, {packages}.\n\n"
            f"![Mean times of Enfold and its peers]({page.stem}.png)\n\n## Ratios\n\n"
            "Each is the first's mean time over the second's, at 1M sets, unless it says "
            "otherwise.\n"
        )
        rows = [[target.work, figure(target.ratio) + target.unit] for target in self._targets]
        ratios = _table(["work", "measured"], rows)
        page.write_text("\n".join([opening, ratios, *self._sections]))
