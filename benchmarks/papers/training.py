"""Training any of the models on a task, and scoring it on pairs that it has not seen."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from benchmarks.papers.baselines import DeepSets, FlexSubNet, NeuralSFE, SetTransformer
from benchmarks.papers.tasks import CHOOSING, LEARNING, TESTING, Pairs, Sets, Task
from enfold.model.nn.masnet import MASNet, Pooling
from enfold.model.nn.pairs import excess, hinge, score

BATCH = 64
CHECKS = 4
PUBLISHED_SLACK = 0.01
EXAM_BATCH = 200


class Regimen(NamedTuple):
    width: int
    hidden: tuple[int, ...]
    pooling: Pooling
    steps: int
    rate: float
    lit: float = 0.1
    margin: float = 0.1
    exam_batches: int = 10


def build(name: str, regimen: Regimen, sample: Tensor, scalar: bool = False) -> Any:
    hidden, width = max(regimen.hidden, default=0), 1 if scalar else regimen.width
    baselines: dict[str, Callable[[], Any]] = {
        "DeepSets": lambda: DeepSets(sample, width, hidden, regimen.pooling),
        "Set Transformer": lambda: SetTransformer(sample, width, min(hidden, 32)),
        "FlexSubNet": lambda: FlexSubNet(sample, width, hidden),
        "Neural SFE": lambda: NeuralSFE(sample, width, hidden),
    }
    if name in baselines:
        return baselines[name]()
    variant = name.rsplit("-", 1)[1].lower()
    shape = {
        "hidden": regimen.hidden,
        "pooling": regimen.pooling,
        "outer": (hidden, 1) if scalar else (),
    }
    net = MASNet(sample.shape[1], regimen.width, variant, **shape)
    net.calibrate(sample, regimen.lit, rising=regimen.lit > 0.5)
    return net


def encode(model: Any, sets: Sets) -> Tensor:
    elements, places, picked = sets
    if places is not None:
        values = torch.nn.functional.embedding(places.clamp_min(0), model.phi(elements))
        codes = model.outer(model.pool(values, places >= 0))
    else:
        if model.pooling == "max" and torch.is_grad_enabled():
            with torch.no_grad():  # Only the elements that win a coordinate have a gradient.
                winners = torch.stack([model.phi(points).max(dim=0).indices for points in elements])
            elements = torch.take_along_dim(elements, winners[..., None], dim=1)
        codes = model(elements)
    return codes if picked is None else codes[picked]


def exam(task: Task, fold: int, batches: int) -> list[Pairs]:
    """The same pairs for every model and seed."""
    rng = np.random.default_rng([0, fold])
    return [task.draw(rng, EXAM_BATCH, fold) for _ in range(batches)]


@torch.no_grad()
def _excesses(model: Any, batches: list[Pairs]) -> tuple[Tensor, Tensor]:
    excesses = [excess(encode(model, inner), encode(model, outer)) for inner, outer, _ in batches]
    return torch.cat(excesses), torch.cat([pairs.contained for pairs in batches])


def descend(
    model: Any, regimen: Regimen, loss: Callable[[], Tensor], merit: Callable[[], float]
) -> None:
    """Adam, with a rate that falls to 0. Keeps the best weights of a few checks."""
    optimiser = torch.optim.Adam(model.parameters(), lr=regimen.rate, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, regimen.rate, regimen.steps, pct_start=0.1, cycle_momentum=False
    )
    best, weights = -np.inf, None
    for step in range(1, regimen.steps + 1):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
        schedule.step()
        if step % (regimen.steps // CHECKS) == 0 and (latest := merit()) >= best:
            best, weights = latest, deepcopy(model.state_dict())
    model.load_state_dict(weights)


def train(name: str, task: Task, regimen: Regimen, seed: int) -> dict[str, float]:
    torch.manual_seed(seed)
    rng = np.random.default_rng([1, seed])
    sample = task.draw(rng, 1024, LEARNING).outer.elements.reshape(-1, task.dim)
    model = build(name, regimen, sample[torch.randperm(len(sample))[:4096]])
    choosing = exam(task, CHOOSING, regimen.exam_batches // 2)

    def loss() -> Tensor:
        inner, outer, contained = task.draw(rng, BATCH, LEARNING)
        return hinge(encode(model, inner), encode(model, outer), contained, regimen.margin).mean()

    descend(model, regimen, loss, lambda: score(*_excesses(model, choosing)).accuracy)
    slack = score(*_excesses(model, choosing)).slack
    tested = _excesses(model, exam(task, TESTING, regimen.exam_batches))
    accuracy, _, leakage = score(*tested, slack)
    fixed = score(*tested, PUBLISHED_SLACK).accuracy
    return {"accuracy": accuracy, "leakage": leakage, "accuracy_at_published_slack": fixed}
