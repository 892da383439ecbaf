"""Training a MASNet on labelled pairs (S, T), and judging its decisions."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor

from enfold.model.nn.masnet import MASNet, pad
from enfold.schema.errors import InvalidInput

HELD_OUT = 0.2  # of the pairs, on which the weights and the slack are chosen
CHECKS = 10  # of the held-out pairs, during one training
CALIBRATION_ELEMENTS = 4096


def hinge(inner: Tensor, outer: Tensor, contained: Tensor, margin: float = 0.1) -> Tensor:
    """The loss [pairs] of the codes of S and of T, given whether each T contains its S.

    This is Equation 9 with its sign slip put right: a pair that is not contained needs one
    coordinate in which S exceeds T by the margin.
    """
    gap = (inner - outer).amax(dim=-1)
    return torch.relu(margin + torch.where(contained.bool(), gap, -gap))


def excess(inner: Tensor, outer: Tensor) -> Tensor:
    """Σ [F(S) − F(T)]₊. It is 0 just when T's code dominates S's."""
    return torch.relu(inner - outer).sum(dim=-1)


class Score(NamedTuple):
    """Of the decision that T contains S when `excess` is at most `slack`."""

    accuracy: float
    slack: float
    leakage: float  # at recall 1: under the least slack that passes every contained pair


def score(excesses: Tensor, contained: Tensor, slack: float | None = None) -> Score:
    """With no `slack`, takes the one that decides these pairs best."""
    excesses, contained = excesses.detach().double(), contained.bool()
    if contained.all() or not contained.any():
        raise InvalidInput("contained: some pairs must be contained, and some not")
    if slack is None:
        levels, level_of = torch.unique(excesses, return_inverse=True)
        gains = torch.zeros_like(levels).index_add(0, level_of, 2 * contained.double() - 1)
        best = int(gains.cumsum(dim=0).argmax())
        slack = float(levels[best : best + 2].mean())
    accuracy = ((excesses <= slack) == contained).double().mean()
    leakage = (excesses[~contained] <= excesses[contained].max()).double().mean()
    return Score(float(accuracy), slack, float(leakage))


class _Sides(NamedTuple):
    inner: Tensor  # S
    outer: Tensor  # T


def _read(net: MASNet, pairs: Iterable[Any]) -> tuple[list[_Sides], Tensor]:
    sets, labels = [], []
    for place, pair in enumerate(pairs):
        try:
            inner, outer, label = pair
            sides = [torch.as_tensor(side).to(net.origin) for side in (inner, outer)]
        except (TypeError, ValueError):
            raise InvalidInput(
                f"pairs[{place}]: must be (S, T, contained), where S and T are lists of vectors"
            ) from None
        sides = [side if side.numel() else side.new_zeros(0, net.dim) for side in sides]
        if any(side.shape[1:] != (net.dim,) or not side.isfinite().all() for side in sides):
            raise InvalidInput(f"pairs[{place}]: each element must be {net.dim} finite numbers")
        if label not in (0, 1):
            raise InvalidInput(f"pairs[{place}]: the label must be true or false, not {label!r}")
        sets.append(_Sides(*sides))
        labels.append(bool(label))
    if min(labels.count(True), labels.count(False)) < 2:
        raise InvalidInput("pairs: give at least two that are contained, and two that are not")
    return sets, torch.tensor(labels, device=net.origin.device)


def fit(
    net: MASNet,
    pairs: Iterable[tuple[Any, Any, bool]],
    *,
    steps: int = 1000,
    batch_size: int = 64,
    rate: float = 3e-3,
    margin: float = 0.1,
    tolerance: float = 0,
    calibrate: bool = True,
    seed: int = 0,
) -> Score:
    """Trains on (S, T, contained), and keeps the weights that decide a held-out fifth best.

    With a `tolerance`, S stands for its floor, as it does in a collection's search. Pass
    `calibrate=False` to go on from the weights that `net` has.
    """
    if steps < 0 or batch_size < 1 or not tolerance >= 0:
        raise InvalidInput("steps and tolerance must be at least 0, and batch_size at least 1")
    sets, labels = _read(net, pairs)
    generator = torch.Generator().manual_seed(seed)
    learning: list[int] = []
    held_out: list[int] = []
    for label in (True, False):
        labelled = torch.nonzero(labels.cpu() == label)[:, 0]
        shuffled = labelled[torch.randperm(len(labelled), generator=generator)].tolist()
        cut = max(1, round(HELD_OUT * len(labelled)))
        held_out += shuffled[:cut]
        learning += shuffled[cut:]

    def draw(count: int) -> list[int]:
        places = torch.randint(len(learning), (count,), generator=generator)
        return [learning[place] for place in places.tolist()]

    def codes(batch: list[int]) -> tuple[Tensor, Tensor]:
        inner, outer = pad([sets[at].inner for at in batch]), pad([sets[at].outer for at in batch])
        return net.floor(*inner, tolerance=tolerance) if tolerance else net(*inner), net(*outer)

    @torch.no_grad()
    def checked() -> tuple[Score, dict[str, Tensor]]:
        starts = range(0, len(held_out), batch_size)
        excesses = torch.cat([excess(*codes(held_out[at : at + batch_size])) for at in starts])
        return score(excesses, labels[held_out]), deepcopy(net.state_dict())

    if calibrate:
        drawn = [sets[at].outer for at in draw(256)]
        sample = torch.cat(drawn)
        # A sum buries an element among the others that light its coordinate. A maximum does not.
        maximum = net.pooling == "max"
        lit = 0.9 if maximum else min(0.25, max(0.02, len(drawn) / max(1, len(sample))))
        kept = torch.randperm(len(sample), generator=generator)[:CALIBRATION_ELEMENTS]
        net.calibrate(sample[kept], lit, generator, rising=maximum)
    optimiser = torch.optim.Adam(net.parameters(), lr=rate)
    best, weights = checked()
    for step in range(1, steps + 1):
        batch = draw(batch_size)
        optimiser.zero_grad()
        torch.autograd.backward(hinge(*codes(batch), labels[batch], margin).mean())
        optimiser.step()
        if step == steps or step % max(1, steps // CHECKS) == 0:
            latest, state = checked()
            if (latest.accuracy, -latest.leakage) >= (best.accuracy, -best.leakage):
                best, weights = latest, state
    net.load_state_dict(weights)
    return best
