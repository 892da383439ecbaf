"""The paper's MASNet as a torch module: F(S) = M2(pool φ(x)), monotone for any weights."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any, Literal, TypeAlias

import torch
from torch import Tensor, nn

from enfold.model.nn.activations import ACTIVATIONS
from enfold.schema.errors import InvalidInput

RISEN = 0.35  # of its span: how far a sample climbs a hat that starts as a ramp

Pooling: TypeAlias = Literal["sum", "max"]


def pad(sets: Sequence[Any]) -> tuple[Tensor, Tensor]:
    """Sets of unequal sizes as elements [sets, n, ...], and a mask [sets, n] of the real ones."""
    tensors = [torch.as_tensor(elements) for elements in sets]
    if not tensors:
        raise InvalidInput("sets: give at least one")
    like = max(tensors, key=len)
    for place, tensor in enumerate(tensors):
        if len(tensor) and tensor.shape[1:] != like.shape[1:]:
            raise InvalidInput(
                f"sets[{place}]: its elements have the shape {list(tensor.shape[1:])}, "
                f"and others have {list(like.shape[1:])}"
            )
    sizes = torch.tensor([len(tensor) for tensor in tensors], device=like.device)
    mask = torch.arange(len(like), device=like.device) < sizes[:, None]
    real = torch.cat([tensor for tensor in tensors if len(tensor)] or [like])
    elements = real.new_zeros(*mask.shape, *like.shape[1:])
    elements[mask] = real
    return elements, mask


class MonotoneMLP(nn.Module):
    """M2: non-negative weights and increasing activations, so u ≤ v gives M2(u) ≤ M2(v).

    Half of each hidden layer is convex and half concave. ReLU alone would give only convex
    functions, and so no diminishing returns.
    """

    def __init__(self, sizes: Sequence[int]) -> None:
        super().__init__()
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for inputs, outputs in pairwise(sizes):
            self.weights.append(2 * torch.rand(outputs, inputs) / inputs)
            self.biases.append(torch.zeros(outputs))

    def forward(self, values: Tensor) -> Tensor:
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if depth:
                convex, concave = values.tensor_split(2, dim=-1)
                values = torch.cat([convex.clamp_min(0), concave.clamp_max(0)], dim=-1)
            values = nn.functional.linear(values, weight.abs(), bias)
        return values


class SetEncoder(nn.Module):
    """Pools a non-negative φ over the elements, and applies a monotone function to the result."""

    def __init__(self, width: int, pooling: Pooling, outer: Sequence[int] = ()) -> None:
        super().__init__()
        if pooling not in ("sum", "max"):
            raise InvalidInput(f"pooling: must be 'sum' or 'max', not {pooling!r}")
        if min(width, *outer, 1) < 1:
            raise InvalidInput("width, outer: every size must be at least 1")
        self.width, self.pooling = width, pooling
        self.outer = MonotoneMLP([width, *outer])

    def phi(self, elements: Tensor) -> Tensor:
        """What each element adds: [..., width], never negative."""
        raise NotImplementedError

    def pool(self, values: Tensor, mask: Tensor | None = None) -> Tensor:
        """[..., width], from the φ [..., n, width] of the elements. The empty set gives 0."""
        if mask is not None:
            values = torch.where(mask.bool()[..., None], values, 0)
        if self.pooling == "sum" or not values.shape[-2]:
            return values.sum(dim=-2)
        return values.amax(dim=-2)

    def _pooled(self, elements: Tensor, mask: Tensor | None) -> Tensor:
        if mask is not None:  # Padding may hold anything, and NaN would reach the gradients.
            real = mask.bool().reshape(*mask.shape, *[1] * (elements.dim() - mask.dim()))
            elements = torch.where(real, elements, 0)
        return self.pool(self.phi(elements), mask)

    def forward(self, elements: Tensor, mask: Tensor | None = None) -> Tensor:
        """The codes of one set or a batch. `mask` [..., n] is true for the real elements."""
        codes: Tensor = self.outer(self._pooled(elements, mask))
        return codes

    def in_pieces(self, pieces: Iterable[Tensor | tuple[Tensor, Tensor]]) -> Tensor:
        """The code of the pieces' union, reading one piece, or piece and mask, at a time.

        The pieces are joined before M2, which therefore need not be invertible.
        """
        pooled = (
            self._pooled(*piece) if isinstance(piece, tuple) else self._pooled(piece, None)
            for piece in pieces
        )
        if (first := next(pooled, None)) is None:
            raise InvalidInput("pieces: give at least one, even if it is empty")
        join = torch.add if self.pooling == "sum" else torch.maximum
        codes: Tensor = self.outer(reduce(join, pooled, first))
        return codes


class MASNet(SetEncoder):
    """Encodes sets of vectors [..., n, dim].

    `hidden` lists the ReLU layers of M1, and none makes it shallow. `outer` lists the layers of
    M2, the last being the size of the result, and none leaves M2 out.
    """

    origin: Tensor
    unit: Tensor

    def __init__(
        self,
        dim: int,
        width: int,
        activation: str = "hat",
        *,
        hidden: Sequence[int] = (),
        pooling: Pooling = "sum",
        outer: Sequence[int] = (),
    ) -> None:
        super().__init__(width, pooling, outer)
        if activation not in ACTIVATIONS:
            raise InvalidInput(
                f"activation: must be one of {', '.join(ACTIVATIONS)}, not {activation!r}"
            )
        if min(dim, *hidden, 1) < 1:
            raise InvalidInput("dim, hidden: every size must be at least 1")
        self.dim, self.variant = dim, activation
        self.arguments = {
            "dim": dim,
            "width": width,
            "activation": activation,
            "hidden": list(hidden),
            "pooling": pooling,
            "outer": list(outer),
        }
        self.register_buffer("origin", torch.zeros(dim))
        self.register_buffer("unit", torch.ones(()))
        self.layers = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise([dim, *hidden, width]))
        self.activation = ACTIVATIONS[activation](width)

    @property
    def linears(self) -> list[nn.Linear]:
        return [layer for layer in self.layers if isinstance(layer, nn.Linear)]

    def _standardised(self, elements: Tensor) -> Tensor:
        if elements.shape[-1] != self.dim:
            raise InvalidInput(
                f"elements: have {elements.shape[-1]} numbers, and must have {self.dim}"
            )
        return ((elements - self.origin) / self.unit).to(self.origin.dtype)

    def phi(self, elements: Tensor) -> Tensor:
        first, *others = self.linears
        values = first(self._standardised(elements))
        for layer in others:
            values = layer(torch.relu(values))
        lit: Tensor = self.activation(values)
        return lit

    def least_phi(self, elements: Tensor, tolerance: float) -> Tensor:
        """At most the φ of any point within `tolerance` of each element, by interval bounds."""
        first, *others = self.linears
        middle = first(self._standardised(elements))
        reach = first.weight.norm(dim=1) * (tolerance / self.unit)
        for layer in others:
            low, high = torch.relu(middle - reach), torch.relu(middle + reach)
            middle, reach = layer((high + low) / 2), (high - low) @ (layer.weight.abs().T / 2)
        return self.activation.least(middle - reach, middle + reach)

    def floor(self, elements: Tensor, mask: Tensor | None = None, *, tolerance: float) -> Tensor:
        """At most the code of any set that holds a stand-in within `tolerance` for each element.

        Under sum pooling, each element needs a stand-in of its own.
        """
        floors: Tensor = self.outer(self.pool(self.least_phi(elements, tolerance), mask))
        return floors

    @torch.no_grad()
    def calibrate(
        self,
        elements: Tensor,
        lit: float = 0.1,
        generator: torch.Generator | None = None,
        *,
        rising: bool = False,
    ) -> None:
        """Starts M1 anew from a sample [n, dim], so that about `lit` of it lights a coordinate.

        Each unit points at one element, which makes φ local from the first step. With `rising`,
        the whole sample lies before each hat's peak, which trains better under noise.
        """
        if not len(elements) or not elements.isfinite().all():
            raise InvalidInput("elements: give at least one, and only finite numbers")
        if not 0 < lit <= 1:
            raise InvalidInput("lit: must be above 0 and at most 1")
        elements = elements.to(self.origin.device)
        self._standardised(elements)
        self.origin.copy_(elements.double().mean(dim=0))
        spread = (elements.double() - self.origin).square().sum(dim=1).mean().sqrt()
        self.unit.fill_(float(spread.clamp_min(1e-30)) if spread else 1)
        values = self._standardised(elements)

        def uniform(*shape: int) -> Tensor:
            return torch.rand(*shape, generator=generator).to(values)

        for layer in self.linears:
            size, last = layer.out_features, layer is self.linears[-1]
            chosen = torch.randperm(max(size, len(values)), generator=generator)[:size]
            aims = nn.functional.normalize(values[chosen % len(values)] - values.mean(dim=0))
            aims += 0.1 * nn.functional.normalize(uniform(*aims.shape) - 0.5)
            ranked = (values @ aims.T).sort(dim=0).values
            # A hat takes a band of the sample anywhere, and a ReLU takes its top.
            share = torch.full((size,), lit).to(values) if last else 0.1 + 0.6 * uniform(size)
            top = torch.ones_like(share)
            hats = last and self.variant != "relu"
            if hats and not rising:
                top = lit + (1 - lit) * uniform(size)
            low, high = (
                ranked.gather(0, (rank * (len(values) - 1)).round().long().clamp_min(0)[None])[0]
                for rank in (top - share, top)
            )
            span = (high - low).clamp_min(1e-3 * lit * (ranked[-1] - ranked[0]))
            span = torch.where(span > 0, span, 1) / (RISEN if hats and rising else 1)
            layer.weight.copy_(aims / span[:, None])
            layer.bias.copy_(-low / span)
            values = torch.relu(layer(values))
