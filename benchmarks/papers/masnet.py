"""Reproduces the MASNet paper's results, and writes them into docs/papers.md.

Finished runs are kept in .papers_cache, so a command goes on where it stopped.
"""

import argparse
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from matplotlib.figure import Figure

from benchmarks.papers import tasks
from benchmarks.papers.assignment import approximate
from benchmarks.papers.encoders import encoders
from benchmarks.papers.runs import (
    Cell,
    Result,
    accuracies,
    at_published_slack,
    bars,
    markdown,
    publish,
    remembered,
)
from benchmarks.papers.serving import serve, serve_tokens
from benchmarks.papers.training import Regimen, train
from enfold.model.nn.masnet import Pooling

SERVING, WIDER, AS_TOKENS = "`masnet`", "`masnet`, wider", "`masnet`, as tokens"
CORPORA = ("Bedding", "Feeding", "MSWEB", "MSNBC")

TABLE_3 = {
    "DeepSets": (0.98, 0.59, 0.89, 0.54),
    "Set Transformer": (0.98, 0.59, 0.80, 0.57),
    "MASNet-ReLU": (0.99, 0.99, 1.00, 0.98),
    "MASNet-Hat": (0.99, 0.99, 1.00, 0.99),
}
TABLE_5 = {
    "DeepSets": (0.51, 0.50, 0.88, 0.67),
    "Set Transformer": (0.77, 0.79, 0.90, 0.94),
    "FlexSubNet": (0.88, 0.85, 0.92, 0.91),
    "Neural SFE": (0.52, 0.53, 0.88, 0.66),
    "MASNet-ReLU": (0.98, 0.98, 0.99, 0.97),
    "MASNet-Hat": (0.94, 0.93, 0.97, 0.95),
}
TABLE_6 = {
    "DeepSets": (0.52, 0.51, 0.50),
    "Set Transformer": (0.62, 0.51, 0.50),
    "FlexSubNet": (0.84, 0.75, 0.60),
    "Neural SFE": (0.52, 0.51, 0.50),
    "MASNet-ReLU": (0.98, 0.94, 0.72),
    "MASNet-Hat": (0.87, 0.81, 0.65),
}
TABLE_7 = {
    "DeepSets": 0.01024,
    "Set Transformer": 0.01026,
    "MASNet-ReLU": 0.01023,
    "MASNet-Hat": 0.00959,
}
TABLE_10 = {
    "DeepSets": (0.91, 0.90, 0.93, 0.97),
    "Set Transformer": (0.91, 0.90, 0.94, 0.96),
    "FlexSubNet": (0.90, 0.91, 0.94, 0.94),
    "Neural SFE": (0.91, 0.91, 0.91, 0.93),
    "MASNet-ReLU": (0.95, 0.93, 0.97, 0.97),
    "MASNet-Hat": (0.91, 0.92, 0.95, 0.97),
}
TABLE_11 = {
    "shallow MASNet-ReLU": (0.69, 0.36, 0.92, 0.93),
    "shallow MASNet-TRI": (0.83, 0.76, 0.94, 0.95),
    "shallow MASNet-Hat": (0.89, 0.77, 0.97, 0.96),
    "shallow MASNet-INT": (0.90, 0.91, 0.92, 0.95),
    "MASNet-ReLU": TABLE_10["MASNet-ReLU"],
    "MASNet-TRI": (0.92, 0.93, 0.98, 0.96),
    "MASNet-Hat": TABLE_10["MASNet-Hat"],
    "MASNet-INT": (0.93, 0.92, 0.96, 0.97),
}

Recipe = tuple[Any, ...]  # the name of a function in `tasks`, and its arguments


def _gaussian_regimen(name: str, task: Recipe) -> Regimen:
    """A coordinate starts with about one element of T in it."""
    lit = min(0.25, 1 / task[2])
    if name.endswith("Hat"):
        return Regimen(256, (32,), "sum", 100, 1e-3, lit)
    return Regimen(256, (32,), "sum", 400, 1e-2 if "MASNet" in name else 3e-3, lit)


def _text_regimen(name: str, task: Recipe) -> Regimen:
    """MSNBC's sessions are multisets, whose repeats a maximum would not see."""
    pooling: Pooling = "sum" if task[1] == "MSNBC" else "max"
    rate = 1.5e-3 if name.endswith(("Hat", "TRI", "INT")) else 3e-3
    return Regimen(50, (50,), pooling, 300 if name == "Set Transformer" else 600, rate, 0.9, 0.2)


def _noisy_text_regimen(name: str, task: Recipe) -> Regimen:
    return _text_regimen(name, task)._replace(steps=800 if "MASNet" in name else 300)


def _shape_regimen(name: str, task: Recipe) -> Regimen:
    return Regimen(50, (32, 32), "max", 200 if "MASNet" in name else 60, 3e-3, 0.9, exam_batches=6)


def _run(name: str, task: Recipe, regimen: Regimen, seed: int) -> Result:
    def made(*recipe: Any) -> tasks.Task:
        return getattr(tasks, recipe[0])(*recipe[1:])

    if name in (SERVING, WIDER):
        identity, width = (name, task, regimen.exam_batches, seed), 1024 if name == WIDER else None
        return remembered(identity, lambda: serve(made(*task), regimen.exam_batches, seed, width))
    if name == AS_TOKENS:
        identity = (name, task, regimen.exam_batches, seed)
        return remembered(identity, lambda: serve_tokens(made(*task[:-1], 0), identity[2], seed))
    regimen = regimen._replace(hidden=()) if name.startswith("shallow") else regimen
    return remembered((name, task, regimen, seed), lambda: train(name, made(*task), regimen, seed))


def _table(
    number: int,
    published: Mapping[str, Sequence[float]],
    columns: Mapping[str, Recipe],
    regimen: Callable[[str, Recipe], Regimen],
    served: Sequence[str],
    seeds: int = 1,
) -> None:
    rows = {**published, **dict.fromkeys(served, [None] * len(columns))}
    grid = {
        name: [
            Cell([_run(name, task, regimen(name, task), seed) for seed in range(seeds)], figure)
            for task, figure in zip(columns.values(), figures, strict=True)
        ]
        for name, figures in rows.items()
    }
    names = list(columns)
    publish(f"table-{number}", accuracies(names, grid), bars(names, grid, "accuracy"))
    publish(f"table-{number}-fixed", at_published_slack(names, grid))


def synthetic() -> None:
    """Table 3 and Figure 4."""
    sizes = [(1, 2), (1, 10), (10, 30), (10, 100)]
    columns = {f"{inner} in {outer}": ("gaussian", inner, outer) for inner, outer in sizes}
    _table(3, TABLE_3, columns, _gaussian_regimen, [SERVING, WIDER], seeds=3)

    plot, outers, rows = Figure(figsize=(6, 3.2), layout="constrained"), (2, 10, 30, 100, 300), []
    axes = plot.subplots()
    for name in ("shallow MASNet-ReLU", "shallow MASNet-Hat"):
        recipes = [("gaussian", 1, outer) for outer in outers]
        results = [_run(name, task, _gaussian_regimen(name, task), 0) for task in recipes]
        axes.plot(outers, [result["accuracy"] for result in results], "o-", label=name)
        rows.append(
            [name, *(f"{result['accuracy']:.3f} / {result['leakage']:.3f}" for result in results)]
        )
    axes.set(xscale="log", xlabel="elements of T", ylabel="accuracy")
    axes.legend(frameon=False)
    publish("figure-4", markdown(["", *(f"1 in {outer}" for outer in outers)], rows), plot)


def texts() -> None:
    """Tables 5, 10 and 11."""
    even = {name: ("texts", name, 0.5, 0.01) for name in CORPORA}
    uneven = {name: ("texts", name, 0.1, 0.1) for name in CORPORA}
    _table(5, TABLE_5, even, _text_regimen, [SERVING, AS_TOKENS], seeds=3)
    _table(10, TABLE_10, uneven, _noisy_text_regimen, [SERVING, AS_TOKENS])
    _table(11, TABLE_11, uneven, _noisy_text_regimen, [SERVING])


def shapes() -> None:
    """Table 6."""
    columns = {f"{size} in 1,024": ("shapes", size) for size in (128, 256, 512)}
    _table(6, TABLE_6, columns, _shape_regimen, [SERVING])


def assignment() -> None:
    """Table 7."""
    regimen, rows, grid = Regimen(64, (64,), "sum", 3000, 5e-3, 0.3), [], {}
    for name, published in {"The mean": None, **TABLE_7}.items():
        result = remembered((name, "assignment", regimen), partial(approximate, name, regimen, 0))
        grid[name], error = [Cell([result], published)], result["error"]
        change = [f"{published:.5f}", f"{error / published - 1:+.0%}"] if published else ["", ""]
        rows.append([name, f"{error:.5f}", *change])
    table = markdown(["", "mean absolute error", "published", "difference"], rows)
    publish("table-7", table, bars(["linear assignment"], grid, "error"))


EXPERIMENTS = {run.__name__: run for run in (synthetic, texts, shapes, assignment, encoders)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="+", choices=EXPERIMENTS)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    for name in parser.parse_args().experiments:
        EXPERIMENTS[name]()


if __name__ == "__main__":
    main()
