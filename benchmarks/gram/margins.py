"""The zero pattern itself: who attains it, by what margin, and in what precision."""

from collections import Counter
from copy import deepcopy
from functools import cache
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from benchmarks import corpora
from enfold.model.gram import ClosedForm, GramLayer, gram_figures, overlaps

N, K, S = 12, 4, 2
SETS = torch.tensor(list(combinations(range(N), K)))
ALLOWED = overlaps(SETS) >= S
FRAME_STEPS = 400
PRECISIONS = ("float64", "float32", "float32 throughout", "float16", "bfloat16")
BASKETS = 400


def average_precision(scores: Tensor, relevant: Tensor) -> float:
    """The mean over the rows that have a relevant entry. Ties fall against the scores."""
    last_in_ties = relevant.argsort(dim=1, stable=True)
    order = scores.gather(1, last_in_ties).argsort(dim=1, descending=True, stable=True)
    hits = relevant.gather(1, last_in_ties).gather(1, order).double()
    precisions = hits.cumsum(dim=1) / torch.arange(1, hits.shape[1] + 1)
    return float(((precisions * hits).sum(dim=1) / hits.sum(dim=1)).nanmean())


@cache
def widened(seed: int) -> ClosedForm:
    """The frame, trained on the layer's own loss while its margin falls from 0.1 to 0.002."""
    layer = ClosedForm(N, K, S, seed=seed)
    optimiser = torch.optim.Adam(layer.parameters(), 0.03)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimiser, 0.01 ** (1 / FRAME_STEPS))
    for margin in np.geomspace(0.1, 0.002, FRAME_STEPS).tolist():
        optimiser.zero_grad()
        (layer.loss(SETS, margin, mu=0) / margin**2).backward()
        optimiser.step()
        schedule.step()
    return layer


def in_precisions(layer: GramLayer) -> dict[str, float]:
    """Embeddings are made in float64 and rounded, except "throughout". K is then in float32."""
    exact = layer(SETS)
    embeddings = (
        exact,
        exact.float(),
        deepcopy(layer).float()(SETS),
        exact.half().float(),
        exact.bfloat16().float(),
    )
    return {
        f"{name} {figure}": value
        for name, embedding in zip(PRECISIONS, embeddings, strict=True)
        for figure, value in gram_figures(embedding, SETS, S)._asdict().items()
    }


def on_retail(items: int | None, k: int, width: int | None) -> dict[str, float]:
    """Distinct real baskets of k items, when only the commonest so many items are counted."""
    baskets = corpora.retail()
    common = Counter(item for basket in baskets for item in basket).most_common(items)
    number = {item: place for place, (item, _) in enumerate(common)}
    kept = (tuple(sorted(number[item] for item in basket if item in number)) for basket in baskets)
    sets = torch.tensor([basket for basket in dict.fromkeys(kept) if len(basket) == k][:BASKETS])
    layer = ClosedForm(len(number), k, S, width).requires_grad_(False)
    embeddings = torch.cat([layer(chunk) for chunk in sets.split(8)])
    others = ~torch.eye(len(sets), dtype=torch.bool)
    scores = (embeddings @ embeddings.T).abs().masked_fill(~others, -1)
    return gram_figures(embeddings, sets, S)._asdict() | {
        "n": layer.n,
        "width": layer.width,
        "float32": gram_figures(embeddings.float(), sets, S).forbidden_similarity,
        "precision": average_precision(scores, (overlaps(sets) >= S) & others),
    }
