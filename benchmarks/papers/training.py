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


class Plan(NamedTuple):
    width: int
    hidden: tuple[int, ...]
    pooling: Pooling
    steps: int
    rate: float
    lit: float = 0.1
    margin: float = 0.1
    exam_batches: int = 10


def build(name: str, plan: Plan, sample: Tensor, scalar: bool = False) -> Any:
    hidden, width = max(plan.hidden, default=0), 1 if scalar else plan.width
    baselines: dict[str, Callable[[], Any]] = {
        "DeepSets": lambda: DeepSets(sample, width, hidden, plan.pooling),
        "Set Transformer": lambda: SetTransformer(sample, width, min(hidden, 32)),
        "FlexSubNet": lambda: FlexSubNet(sample, width, hidden),
        "Neural SFE": lambda: NeuralSFE(sample, width, hidden),
    }
    if name in baselines:
        return baselines[name]()
    variant = name.rsplit("-", 1)[1].lower()
    shape = {"hidden": plan.hidden, "pooling": plan.pooling, "outer": (hidden, 1) if scalar else ()}
    net = MASNet(sample.shape[1], plan.width, variant, **shape)
    net.calibrate(sample, plan.lit, rising=plan.lit > 0.5)
    return net


def encode(model: Any, sets: Sets) -> Tensor:
    elements, places, picked = sets
    if places is not None:
        values = torch.nn.functional.embedding(places.clamp_min(0), model.phi(elements))
        codes = model.outer(model.pool(values, places >= 0))
    else:
        if model.pooling == "max" and torch.is_grad_enabled():
            with torch.no_grad():  # Only the elements that win a coordinate have a gradient.
                winners = torch.stack([model.phi(own).max(dim=0).indices for own in elements])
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


def descend(model: Any, plan: Plan, loss: Callable[[], Tensor], merit: Callable[[], float]) -> None:
    """Adam, with a rate that falls to 0. Keeps the best weights of a few checks."""
    optimiser = torch.optim.Adam(model.parameters(), lr=plan.rate, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, plan.rate, plan.steps, pct_start=0.1, cycle_momentum=False
    )
    best, weights = -np.inf, None
    for step in range(1, plan.steps + 1):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
        schedule.step()
        if step % (plan.steps // CHECKS) == 0 and (latest := merit()) >= best:
            best, weights = latest, deepcopy(model.state_dict())
    model.load_state_dict(weights)


def train(name: str, task: Task, plan: Plan, seed: int) -> dict[str, float]:
    torch.manual_seed(seed)
    rng = np.random.default_rng([1, seed])
    sample = task.draw(rng, 1024, LEARNING).outer.elements.reshape(-1, task.dim)
    model = build(name, plan, sample[torch.randperm(len(sample))[:4096]])
    choosing = exam(task, CHOOSING, plan.exam_batches // 2)

    def loss() -> Tensor:
        inner, outer, contained = task.draw(rng, BATCH, LEARNING)
        return hinge(encode(model, inner), encode(model, outer), contained, plan.margin).mean()

    descend(model, plan, loss, lambda: score(*_excesses(model, choosing)).accuracy)
    slack = score(*_excesses(model, choosing)).slack
    tested = _excesses(model, exam(task, TESTING, plan.exam_batches))
    accuracy, _, leakage = score(*tested, slack)
    fixed = score(*tested, PUBLISHED_SLACK).accuracy
    return {"accuracy": accuracy, "leakage": leakage, "accuracy_at_published_slack": fixed}
