"""Table 7's task: the best mean pay of 10 workers, as a function of a set of 20 jobs."""

from functools import cache

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from benchmarks.papers.tasks import CHOOSING, LEARNING, TESTING
from benchmarks.papers.training import BATCH, Regimen, build, descend

WORKERS, JOBS = 10, 20
SIZES = {LEARNING: 50_000, CHOOSING: 2000, TESTING: 4000}


@cache
def _fold(fold: int) -> tuple[Tensor, Tensor]:
    pay = np.random.default_rng(fold).random((SIZES[fold], JOBS, WORKERS), np.float32)
    best = [payoffs[linear_sum_assignment(payoffs, maximize=True)].mean() for payoffs in pay]
    return torch.tensor(pay), torch.tensor(best)


def approximate(name: str, regimen: Regimen, seed: int) -> dict[str, float]:
    torch.manual_seed(seed)
    jobs, values = _fold(LEARNING)
    if name == "The mean":
        return {"error": float((_fold(TESTING)[1] - values.mean()).abs().mean())}
    model = build(name, regimen, jobs[:200].reshape(-1, WORKERS), scalar=True)
    with torch.no_grad():
        offset = model(jobs[:256]).mean()
    mean, deviation = values.mean(), values.std()

    def misses(sets: Tensor, truth: Tensor) -> Tensor:
        return (model(sets)[:, 0] - offset) * deviation + mean - truth

    def loss() -> Tensor:
        batch = torch.randint(len(jobs), (BATCH,))
        return (misses(jobs[batch], values[batch]) / deviation).square().mean()

    @torch.no_grad()
    def error(fold: int) -> float:
        return float(misses(*_fold(fold)).abs().mean())

    descend(model, regimen, loss, lambda: -error(CHOOSING))
    return {"error": error(TESTING)}
