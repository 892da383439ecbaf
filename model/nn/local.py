"""The local MASNets as torch modules: F(T) = pool φ(x), with φ ≥ 0 and φ local.

Each has `hinge`, the dominance loss of pairs (S, T) in which T does not contain S:
min over i of [F(T) − floor(S) + δ]₊. Pairs that match need no loss, since a floor keeps their
order whatever the weights are.
"""

import numpy as np
import torch
from torch import Tensor, nn

from enfold.model.encoders.cells import CellEncoder
from enfold.model.encoders.table import TableEncoder
from enfold.schema.arrays import Array


def _array(tensor: Tensor) -> Array:
    return tensor.detach().cpu().numpy()


class CellMASNet(nn.Module):
    """φ(x) marks the nearest centre, pooled by maximum.

    It works in units of `scale` about the centres' mean, so one learning rate suits all data.
    """

    def __init__(self, start: CellEncoder, scale: float) -> None:
        super().__init__()
        self._origin, self.scale = start.centres.mean(axis=0), scale
        self.centres = nn.Parameter(torch.tensor((start.centres - self._origin) / scale).float())

    def localise(self, points: Array) -> Tensor:
        """Points of the data, as the other methods take them."""
        return self.centres.new_tensor((points - self._origin) / self.scale)

    def forward(self, points: Tensor) -> Tensor:
        """Codes [sets, width] of points [sets, n, dim]."""
        cells = torch.cdist(points, self.centres[None]).argmin(dim=2)
        return points.new_zeros(len(points), len(self.centres)).scatter_(1, cells, 1.0)

    def _bisector(self, points: Tensor, nearest: Tensor, other: Tensor) -> Tensor:
        """How far the points lie from the plane halfway between two centres."""
        normal = nn.functional.normalize(self.centres[other] - self.centres[nearest], dim=-1)
        return (((self.centres[other] + self.centres[nearest]) / 2 - points) * normal).sum(dim=-1)

    def hinge(self, queries: Tensor, codes: Tensor, tolerance: float, margin: float) -> Tensor:
        """[pairs], for queries [pairs, n, dim] and codes [pairs, width].

        A clause fails by the gap between its ball and the nearest cell that the set holds.
        """
        with torch.no_grad():
            squared = torch.cdist(queries, self.centres[None]) ** 2
            least, nearest = squared.min(dim=2)
            gaps = torch.cdist(self.centres[nearest], self.centres[None]).clamp_min(1e-6)
            beyond = (squared - least[..., None]) / gaps
            held = beyond.masked_fill(codes[:, None] == 0, torch.inf).argmin(dim=2)
        failure = self._bisector(queries, nearest, held) - tolerance
        return torch.relu(1 - failure.amax(dim=1) / margin)

    def export(self) -> CellEncoder:
        return CellEncoder(self._origin + self.scale * _array(self.centres).astype(np.float64))


class TableMASNet(nn.Module):
    """φ(term) lights one of a few candidate coordinates in each bank, by a learned softmax.

    Terms that own a coordinate cannot leak, so they are left out of every input.
    """

    candidates: Tensor

    def __init__(self, start: TableEncoder, candidates: Array, logits: Array) -> None:
        """`candidates` and `logits` are [terms, fan, choices]."""
        super().__init__()
        self._start = start
        self.register_buffer("candidates", torch.tensor(candidates, dtype=torch.int64))
        self.logits = nn.Parameter(torch.tensor(logits, dtype=torch.float32))

    def _chances(self, terms: Tensor) -> Tensor:
        return 0.999 * torch.softmax(self.logits, dim=-1).index_select(0, terms)

    def forward(self, terms: Tensor, set_of_term: Tensor, sets: int) -> Tensor:
        """The chance that each coordinate is lit: [sets, width]."""
        width = self._start.width
        places = set_of_term[:, None, None] * width + self.candidates[terms]
        dark = self.logits.new_zeros(sets * width)
        dark = dark.index_add(0, places.flatten(), torch.log1p(-self._chances(terms)).flatten())
        return 1 - dark.view(sets, width).exp()

    def hinge(
        self, floors: Tensor, floor_of_pair: Tensor, terms: Tensor, pair_of_term: Tensor
    ) -> Tensor:
        """[pairs], for the floors of missing elements and the terms of the sets that lack them.

        With δ = 1, the hinge of binary codes is 1 when every bank is met and 0 otherwise. This
        is its expected value under the softmax.
        """
        places = floor_of_pair[pair_of_term, None, None] * floors.shape[1] + self.candidates[terms]
        wanted = floors.flatten().index_select(0, places.flatten()).view(places.shape)
        hits = (wanted * self._chances(terms)).sum(dim=-1)
        unmet = floors.new_zeros(len(floor_of_pair), hits.shape[1])
        return (1 - unmet.index_add(0, pair_of_term, torch.log1p(-hits)).exp()).prod(dim=1)

    def export(self) -> TableEncoder:
        start = self._start
        chosen = _array(self.candidates.gather(2, self.logits.argmax(dim=2, keepdim=True))[..., 0])
        table = np.where(start.table[:, :1] < start.owners, start.table, chosen).astype(np.int32)
        return TableEncoder(table, start.owners, start.width, start.summed)
