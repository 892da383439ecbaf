"""The paper's encoders that need no training: one-hot, random projections and random hats."""

import torch
from torch import Tensor

from enfold.model.nn.masnet import MASNet, Pooling, SetEncoder
from enfold.schema.errors import InvalidInput


def _checked(elements: Tensor, ground_size: int) -> Tensor:
    if elements.numel() and (
        elements.is_floating_point() or elements.min() < 0 or elements.max() >= ground_size
    ):
        raise InvalidInput(f"elements: must be whole numbers from 0 to {ground_size - 1}")
    return elements.long()


class OneHot(SetEncoder):
    """Theorem 1: counts the numbers below `ground_size`. F(S) ≤ F(T) just when T contains S."""

    def __init__(self, ground_size: int, pooling: Pooling = "sum") -> None:
        super().__init__(ground_size, pooling)

    def phi(self, elements: Tensor) -> Tensor:
        return torch.nn.functional.one_hot(_checked(elements, self.width), self.width)


class RandomProjection(SetEncoder):
    """Theorem 2: the one-hot code times a random non-negative matrix.

    Its entries are uniform draws to the power `skew`. The theorem has 1, with which a coordinate
    separates an element from k others once in (k + 1)! tries. A larger one does so more often.
    """

    table: Tensor

    def __init__(
        self,
        ground_size: int,
        width: int,
        *,
        skew: float = 1,
        pooling: Pooling = "sum",
        seed: int = 0,
    ) -> None:
        super().__init__(width, pooling)
        if ground_size < 1 or not skew > 0:
            raise InvalidInput("ground_size, skew: must be above 0")
        draws = torch.rand(ground_size, width, generator=torch.Generator().manual_seed(seed))
        # Whole numbers add exactly, so no order of adding can put a subset above its superset.
        self.register_buffer("table", (2**31 * draws.double() ** skew).long())

    def phi(self, elements: Tensor) -> Tensor:
        return self.table[_checked(elements, len(self.table))]


@torch.no_grad()
def random_hats(dim: int, width: int, *, radius: float = 1, seed: int = 0) -> MASNet:
    """Theorems 12 and 13: Σ TRI((a·x + b) / c), for elements within `radius` of the origin.

    Each a is uniform on the sphere, b on [−1, 1] and c on (0, 2]. The chance that a set passes
    for one that it does not contain falls exponentially with the width.
    """
    if not radius > 0:
        raise InvalidInput("radius: must be above 0")
    net, generator = MASNet(dim, width, "tri"), torch.Generator().manual_seed(seed)
    directions = torch.nn.functional.normalize(torch.randn(width, dim, generator=generator))
    shifts, shares = torch.rand(2, width, generator=generator)
    spans = 2 * (1 - shares)
    net.unit.fill_(radius)
    net.linears[0].weight.copy_(directions / spans[:, None])
    net.linears[0].bias.copy_((2 * shifts - 1) / spans)
    return net
