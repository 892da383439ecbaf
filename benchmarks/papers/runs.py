"""Runs that are made once and remembered, and the tables and plots that are made of them."""

import json
import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import xxhash
from matplotlib.figure import Figure

from benchmarks.papers.tasks import CACHE
from enfold.schema.files import replacing

DOCS = Path(__file__).parents[2] / "docs"
PAGE = DOCS / "papers.md"
ALLOWED_GAP = 0.02

Result: TypeAlias = dict[str, float]


def remembered(identity: tuple[object, ...], run: Callable[[], Result]) -> Result:
    """`identity` holds all that the result depends on, besides the code."""
    path = CACHE / f"{xxhash.xxh3_64_hexdigest(repr(identity).encode())}.json"
    if not path.exists():
        started = time.process_time()
        result = run() | {"seconds": round(time.process_time() - started, 1)}
        print(*identity, result, file=sys.stderr, flush=True)
        CACHE.mkdir(exist_ok=True)
        with replacing(path) as file:
            file.write(json.dumps(result).encode())
    return json.loads(path.read_text())


class Cell(NamedTuple):
    results: list[Result]  # one for each seed
    published: float | None

    def mean(self, figure: str) -> float:
        return float(np.mean([result[figure] for result in self.results]))

    def spread(self, figure: str) -> float:
        return float(np.std([result[figure] for result in self.results]))


Grid: TypeAlias = Mapping[str, Sequence[Cell]]


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def accuracies(columns: Sequence[str], grid: Grid) -> str:
    """Accuracy (published) / leakage at recall 1. A miss of the target is told on the terminal."""
    best = np.max([[cell.published or 0 for cell in row] for row in grid.values()], axis=0)
    rows = []
    for name, cells in grid.items():
        shown = []
        for column, cell, bar in zip(columns, cells, best, strict=True):
            accuracy = cell.mean("accuracy")
            text = f"{accuracy:.3f}"
            if len(cell.results) > 1:
                text += f" ± {cell.spread('accuracy'):.3f}"
            if cell.published is None:
                missed = accuracy <= bar and accuracy < 0.99
            else:
                missed = "MASNet" in name and accuracy < cell.published - ALLOWED_GAP
                text += f" ({cell.published:.2f})"
            if "masnet" in name.lower():
                text += f" / {cell.mean('leakage'):.3f}"
            if "width" in cell.results[0]:
                text += f", {cell.mean('width'):,.0f} wide"
            if missed:
                print(f"missed: {name}, {column}: {text}", file=sys.stderr)
            shown.append(text)
        rows.append([name, *shown])
    return markdown(["", *columns], rows)


def at_published_slack(columns: Sequence[str], grid: Grid) -> str:
    rows = [
        [name, *(f"{cell.mean('accuracy_at_published_slack'):.3f}" for cell in cells)]
        for name, cells in grid.items()
        if cells[0].published
    ]
    return markdown(["", *columns], rows)


def bars(columns: Sequence[str], grid: Grid, figure: str) -> Figure:
    plot = Figure(figsize=(8, 3.2), layout="constrained")
    axes, step = plot.subplots(), 0.85 / len(grid)
    for number, (name, cells) in enumerate(grid.items()):
        places = np.arange(len(columns)) + step * (number - (len(grid) - 1) / 2)
        heights = [cell.mean(figure) for cell in cells]
        errors = [cell.spread(figure) for cell in cells]
        axes.bar(places, heights, step, yerr=errors, label=name.replace("`", ""))
        published = [cell.published or np.nan for cell in cells]
        label = "published" if number == 0 else None
        axes.plot(places, published, "kD", markerfacecolor="white", markersize=4, label=label)
    axes.set_xticks(range(len(columns)), columns)
    axes.set_ylabel(figure)
    if figure == "accuracy":
        axes.set_ylim(0.3, 1.02)
    plot.legend(loc="outside right center", fontsize="small", frameon=False)
    return plot


def publish(name: str, table: str, plot: Figure | None = None, page: Path = PAGE) -> None:
    """Prints the table, and puts it and the plot in their places in the docs."""
    print(f"{name}\n\n{table}\n", flush=True)
    if plot:
        (DOCS / "figures").mkdir(exist_ok=True)
        plot.savefig(DOCS / "figures" / f"{name}.png", dpi=100)
    place = re.compile(f"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    page.write_text(place.sub(lambda found: f"{found[1]}\n{table}\n\n{found[2]}", page.read_text()))
