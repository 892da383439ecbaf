"""Retrieval and classification, by one small DeepSets model on top of each embedding.

Retrieval ranks the sets that share two elements with a query. In classification a query meets a
bag of coloured sets, and the label is the commonest colour among those that do.
"""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import torch
from torch import Tensor, nn

from benchmarks.gram.margins import ALLOWED, SETS, K, N, S, average_precision, widened
from enfold.model.gram import (
    ClosedForm,
    GramLayer,
    GramTable,
    WedgeEmbedding,
    gram_figures,
    gram_width,
    overlap_bias,
    overlaps,
)

WIDTH = gram_width(N, K, S)
STEPS, BATCH, EXAM_EVERY = 1000, 256, 20
HELD_OUT = 0.3  # of the pairs
BAG, COLOURS = 16, 4
HIDDEN = 99  # gives DeepSets as many parameters as a table has, to within 1%
LEARNED_DELTA = 1e-3  # A learned kernel has no exact zeros, and needs a gentler logarithm.


class Frozen(nn.Module):
    def __init__(self, embeddings: Tensor) -> None:
        super().__init__()
        self._row_of = GramTable(N, K, S).rows_of
        self._table = embeddings.detach().float()[self._row_of(SETS).argsort()]

    def forward(self, sets: Tensor) -> Tensor:
        return self._table[self._row_of(sets)]


class DeepSetsEmbedding(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.elements = nn.Embedding(N, HIDDEN)
        self.after = nn.Sequential(nn.Linear(HIDDEN, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, WIDTH))

    def forward(self, sets: Tensor) -> Tensor:
        return self.after(self.elements(sets).mean(dim=1))


def _incidence(size: int) -> Frozen:
    subsets = torch.tensor(list(combinations(range(N), size)))
    shared = overlaps(torch.cat([SETS, subsets.repeat(1, K // size)]))[: len(SETS), len(SETS) :]
    return Frozen(nn.functional.normalize((shared == size).float()))


class Arm(NamedTuple):
    """An embedding, and how it is trained and read."""

    make: Callable[[], nn.Module]
    delta: float | None  # The model reads log(|K| + δ); without one, K itself.
    own_loss: bool = False  # the three-part loss
    task_loss: bool = False  # reaches the embedding


def _table() -> GramLayer:
    return GramTable(N, K, S)


def _wedge() -> GramLayer:
    return WedgeEmbedding(N, K, S)


ARMS = {
    "incidence": Arm(lambda: _incidence(S), 1e-6),
    "closed form, random frame": Arm(lambda: Frozen(ClosedForm(N, K, S)(SETS)), 1e-6),
    "closed form, trained frame": Arm(lambda: Frozen(widened(0)(SETS)), 1e-6),
    "Gram table, three-part loss": Arm(_table, LEARNED_DELTA, True),
    "Gram table, with the task's loss": Arm(_table, LEARNED_DELTA, True, True),
    "wedge embedding, three-part loss": Arm(_wedge, LEARNED_DELTA, True),
    "unconstrained table": Arm(_table, None, task_loss=True),
    "unconstrained DeepSets": Arm(DeepSetsEmbedding, None, task_loss=True),
    "one number an element": Arm(lambda: _incidence(1), None),
}


class TaskHead(nn.Module):
    """Scores each pair from its K, and pools a bag's colours through those scores as gates."""

    def __init__(self, delta: float | None) -> None:
        super().__init__()
        self._delta = delta
        self.score = nn.Parameter(torch.tensor([0.0, 0.0]))
        self.colours = nn.Embedding(COLOURS, 16)
        self.after = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, COLOURS))

    def scores(self, kernel: Tensor) -> Tensor:
        read = 10 * kernel if self._delta is None else overlap_bias(kernel, self._delta) + 6
        return self.score[0].exp() * (read + self.score[1])

    def forward(self, scores: Tensor, colours: Tensor) -> Tensor:
        return self.after((scores.sigmoid()[..., None] * self.colours(colours)).sum(dim=1))


def _bags(usable: Tensor, allowed: Tensor, each: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Queries, their bags, the colours and the labels, less the bags with a tie."""
    queries = torch.arange(len(usable)).repeat(each)[:, None]
    bags = torch.multinomial(usable.float().repeat(each, 1), BAG, replacement=True)
    colours = torch.randint(COLOURS, bags.shape)
    votes = (nn.functional.one_hot(colours, COLOURS) * allowed[queries, bags, None]).sum(dim=1)
    most, labels = votes.topk(2)
    clear = most[:, 0] > most[:, 1]
    return queries[clear], bags[clear], colours[clear], labels[clear, 0]


def trained(name: str, rate: float, margin: float | None, seed: int = 0) -> dict[str, float]:
    arm = ARMS[name]
    torch.manual_seed(seed)
    draws = torch.rand(ALLOWED.shape).triu(1)
    draws += draws.T.clone()
    taught, held_out = draws > HELD_OUT, (draws > 0) & (draws <= HELD_OUT)
    exam_queries, exam_bags, exam_colours, exam_labels = _bags(held_out, ALLOWED, 20)
    head, embedding = TaskHead(arm.delta), arm.make()
    groups = [{"params": head.parameters(), "lr": 0.03}, {"params": embedding.parameters()}]
    optimiser = torch.optim.Adam(groups, rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    result = {"taught": 0.0}  # the sum over all exams, so it rewards speed too
    for step in range(1, STEPS + 1):
        batch = torch.randperm(len(SETS))[:BATCH]
        usable, allowed = taught[batch][:, batch], ALLOWED[batch][:, batch]
        with torch.set_grad_enabled(arm.task_loss):
            embeddings = embedding(SETS[batch])
        scores = head.scores(embeddings @ embeddings.T)
        loss = nn.functional.binary_cross_entropy_with_logits(scores, allowed.float(), usable)
        queries, bags, colours, labels = _bags(usable, allowed, 1)
        loss += nn.functional.cross_entropy(head(scores[queries, bags], colours), labels)
        if arm.own_loss:
            loss += embedding.loss(SETS[batch], margin)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % EXAM_EVERY == 0:
            with torch.no_grad():
                embeddings = embedding(SETS)
                scores = head.scores(embeddings @ embeddings.T)
            right = ((scores > 0) == ALLOWED).double()
            result[f"pairs at {step}"] = float(right[held_out].mean())
            result["taught"] += float(right[taught].mean())
    guesses = head(scores[exam_queries, exam_bags], exam_colours).argmax(dim=1)
    unit = nn.functional.normalize(embeddings)
    return (
        result
        | gram_figures(unit, SETS, S)._asdict()
        | {
            "width": embeddings.shape[1],
            "parameters": sum(weights.numel() for weights in embedding.parameters()),
            "fit": float(right[taught].mean()),
            "pairs": float(right[held_out].mean()),
            "retrieval": average_precision(
                scores.masked_fill(~held_out, -torch.inf), ALLOWED & held_out
            ),
            "bags": float((guesses == exam_labels).double().mean()),
        }
    )
