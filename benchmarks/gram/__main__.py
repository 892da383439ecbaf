"""Runs what is not remembered yet, and rewrites the tables and plots of docs/gram.md."""

from functools import partial
from itertools import product

import numpy as np
import torch
from matplotlib.figure import Figure

from benchmarks import corpora
from benchmarks.gram import margins, tasks
from benchmarks.gram.margins import ALLOWED, PRECISIONS, SETS, K, N, S
from benchmarks.papers.runs import DOCS, Result, markdown, publish, remembered
from benchmarks.timing import verdict
from enfold.model.gram import ClosedForm

PAGE = DOCS / "gram.md"
RATES, MARGINS = (0.003, 0.02, 0.1), (0.01, 0.1)
FRAMES = {"random": 40, "trained": 5}
RETAIL = [(300, 4, None), (300, 8, None), (None, 4, 1024), (None, 4, 8192), (None, 4, 65_536)]


def _best(name: str) -> Result:
    """The setting that fits the training pairs best, and of several the quickest to."""
    arm = tasks.ARMS[name]
    rates = RATES if arm.own_loss or arm.task_loss else RATES[:1]
    results = [
        remembered(("gram", name, tasks.STEPS, *choice), partial(tasks.trained, name, *choice))
        for choice in product(rates, MARGINS if arm.own_loss else [None])
    ]
    return max(results, key=lambda result: (result["fit"], result["taught"]))


def first_experiment() -> None:
    results = {name: _best(name) for name in tasks.ARMS}
    steps = range(tasks.EXAM_EVERY, tasks.STEPS + 1, tasks.EXAM_EVERY)
    plot, rows = Figure(figsize=(8, 3.4), layout="constrained"), []
    axes = plot.subplots()
    for name, result in results.items():
        curve = np.array([result[f"pairs at {step}"] for step in steps])
        axes.plot(steps, (1 - curve).clip(min=1e-5), label=name)
        reached = next((step for step, at in zip(steps, curve, strict=True) if at >= 0.99), "never")
        rows.append(
            [
                name,
                *(f"{result[figure]:,}" for figure in ("width", "parameters")),
                *(f"{result[figure]:.4f}" for figure in ("retrieval", "pairs", "bags")),
                str(reached),
                *(f"{result[at]:.2g}" for at in ("forbidden_similarity", "allowed_magnitude")),
                str(result["effective_rank"]),
            ]
        )
    axes.set(xlabel="steps", ylabel="held-out pairs wrong (none: 1e-5)", yscale="log")
    plot.legend(loc="outside right center", fontsize="small", frameon=False)
    header = ["embedding", "width", "parameters", "retrieval", "pairs", "bags", "steps to 0.99"]
    header += ["largest forbidden", "smallest allowed", "rank"]
    publish("gram-tasks", markdown(header, rows), plot, PAGE)
    baseline = results["incidence"]
    for name, result in results.items():
        if name != "incidence" and result["retrieval"] >= baseline["retrieval"]:
            saving = baseline["width"] / result["width"]
            verdict(f"{name}: less memory at equal retrieval accuracy", saving, at_least=2)


def _frame(kind: str, seed: int) -> ClosedForm:
    return margins.widened(seed) if kind == "trained" else ClosedForm(N, K, S, seed=seed)


def _magnitudes() -> Figure:
    plot = Figure(figsize=(8, 2.8), layout="constrained")
    bins, distinct = np.geomspace(1e-11, 1, 90), torch.ones_like(ALLOWED).triu(1)
    for axes, kind in zip(plot.subplots(1, 2, sharey=True), FRAMES, strict=True):
        embeddings = _frame(kind, 0)(SETS).detach().float()
        magnitudes = (embeddings @ embeddings.T).abs().clamp(min=bins[0] * 1.01)
        for label, pairs in {"forbidden": ~ALLOWED, "allowed": ALLOWED}.items():
            axes.hist(magnitudes[pairs & distinct].numpy(), bins, log=True, label=label)
        axes.set(title=f"{kind} frame", xlabel="|K| in float32", xscale="log")
    plot.axes[0].set_ylabel("pairs")
    plot.axes[1].legend(frameon=False)
    return plot


def precisions() -> None:
    def measured(kind: str, seed: int) -> Result:
        return margins.in_precisions(_frame(kind, seed))

    rows = []
    for kind, count in FRAMES.items():
        frames = [
            remembered(("gram", kind, seed, margins.FRAME_STEPS), partial(measured, kind, seed))
            for seed in range(count)
        ]
        for name in PRECISIONS:
            forbidden = np.array([frame[f"{name} forbidden_similarity"] for frame in frames])
            allowed = np.array([frame[f"{name} allowed_magnitude"] for frame in frames])
            spread = " / ".join(
                f"{magnitude:.1e}" for magnitude in np.quantile(allowed, [0, 0.5, 1])
            )
            kept = f"{(allowed > forbidden).sum()} of {count}"
            rows.append([kind, name, f"{forbidden.max():.1e}", spread, kept])
    header = ["frame", "precision", "largest forbidden", "smallest allowed: least / median / most"]
    publish("gram-margins", markdown([*header, "separated"], rows), _magnitudes(), PAGE)


def real_baskets() -> None:
    rows = []
    for items, k, width in RETAIL:
        run = partial(margins.on_retail, items, k, width)
        result = remembered(("gram", "retail", items, k, width, margins.BASKETS), run)
        features = f"{result['width']:,}, {'sampled' if width else 'exact'}"
        figures = [
            f"{result[at]:.1e}" for at in ("forbidden_similarity", "float32", "allowed_magnitude")
        ]
        rows.append([f"{result['n']:,}", str(k), features, *figures, f"{result['precision']:.4f}"])
    header = ["n", "k", "width", "largest forbidden", "in float32", "smallest allowed", "retrieval"]
    publish("gram-retail", markdown(header, rows), None, PAGE)


if __name__ == "__main__":
    torch.set_num_threads(1)
    first_experiment()
    precisions()
    if corpora.FOLDER.is_dir():
        real_baskets()
    else:
        print("The table of real baskets needs the public corpora; set ENFOLD_CORPORA.")
