"""The non-negative activations of MASNet. Each works on the last axis, which is `width` long."""

import torch
from torch import Tensor, nn

NARROWEST = 1e-3  # of a span, and of each side's share of it: no slope is ever infinite
STEPS = 8  # of the integral, on each side of the peak
INTEGRAND_UNITS = 16


class Activation(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def support(self) -> tuple[Tensor, Tensor]:
        """Where each coordinate starts and ends being above 0."""
        raise NotImplementedError

    def least(self, low: Tensor, high: Tensor) -> Tensor:
        """The least value between two inputs. With one peak or none, it is at an end."""
        return torch.minimum(self(low), self(high))


class Relu(Activation):
    def forward(self, inputs: Tensor) -> Tensor:
        return torch.relu(inputs)

    def support(self) -> tuple[Tensor, Tensor]:
        return torch.zeros(self.width), torch.full((self.width,), torch.inf)


class Tri(Activation):
    """The fixed hat: 0 at 0, 1 at ½ and 0 at 1."""

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.relu(1 - (2 * inputs - 1).abs())

    def support(self) -> tuple[Tensor, Tensor]:
        return torch.zeros(self.width), torch.ones(self.width)


class Hat(Activation):
    """Equation 8: rises from `start` to 1, a learned share of the way along its span, and falls."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.start = nn.Parameter(torch.zeros(width))
        self.raw_span = nn.Parameter(torch.zeros(width))
        self.raw_share = nn.Parameter(torch.zeros(width))

    def sides(self) -> tuple[Tensor, Tensor]:
        """The lengths of the rise and of the fall."""
        span = (nn.functional.elu(self.raw_span) + 1).clamp_min(NARROWEST)
        share = torch.sigmoid(self.raw_share).clamp(NARROWEST, 1 - NARROWEST)
        return share * span, (1 - share) * span

    def support(self) -> tuple[Tensor, Tensor]:
        rise, fall = self.sides()
        return self.start, self.start + rise + fall

    def forward(self, inputs: Tensor) -> Tensor:
        # The paper's three ReLUs cancel beyond the support only up to rounding, and can then
        # come out negative. This form of the same function cannot.
        rise, fall = self.sides()
        rising = (inputs - self.start) / rise
        return torch.relu(
            torch.minimum(rising, torch.addcmul(1 + rise / fall, rising, -rise / fall))
        )


class IntegralHat(Hat):
    """Equation 15: a hat whose slopes are two small networks, integrated by the midpoint rule.

    The rising slope is positive. The falling one may change sign, so there may be more peaks.
    The first is scaled to 1, as in Equation 8: with a free height, training flattens the hat.
    """

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.rising, self.falling = (
            nn.Sequential(nn.Linear(1, INTEGRAND_UNITS), nn.ReLU(), nn.Linear(INTEGRAND_UNITS, 1))
            for _ in range(2)
        )

    def _heights(self) -> Tensor:
        """[width, 2·STEPS + 1], at the ends of the steps."""
        rise, fall = (side[:, None] for side in self.sides())
        start = self.start[:, None]
        middles = (torch.arange(STEPS).to(start) + 0.5) / STEPS
        up = torch.sigmoid(self.rising((start + rise * middles)[..., None])[..., 0]) + NARROWEST
        down = 2 * torch.tanh(self.falling((start + rise + fall * middles)[..., None])[..., 0])
        down = 1 + down - down.mean(dim=1, keepdim=True)  # The paper divides by this mean.
        risen = up.cumsum(dim=1) / up.sum(dim=1, keepdim=True)
        fallen = 1 - down.cumsum(dim=1)[:, :-1] / STEPS
        end = torch.zeros_like(start)
        return torch.cat([end, risen, fallen.clamp_min(0), end], dim=1)

    def _steps(self, inputs: Tensor) -> Tensor:
        rise, fall = self.sides()
        past = inputs - (self.start + rise)
        return (STEPS + past * torch.where(past < 0, STEPS / rise, STEPS / fall)).clamp(
            0, 2 * STEPS
        )

    def forward(self, inputs: Tensor) -> Tensor:
        heights, steps = self._heights().T, self._steps(inputs).reshape(-1, self.width)
        whole = steps.detach().nan_to_num().long().clamp_max(2 * STEPS - 1)
        between = torch.lerp(heights.gather(0, whole), heights.gather(0, whole + 1), steps - whole)
        return between.view(inputs.shape)

    def least(self, low: Tensor, high: Tensor) -> Tensor:
        knots = torch.arange(STEPS + 1, 2 * STEPS, device=low.device)  # where a dip can be
        outside = (knots < self._steps(low)[..., None]) | (knots > self._steps(high)[..., None])
        dips = torch.where(outside, torch.inf, self._heights()[:, knots]).amin(dim=-1)
        return torch.minimum(super().least(low, high), dips)


ACTIVATIONS: dict[str, type[Activation]] = {
    "relu": Relu,
    "hat": Hat,
    "tri": Tri,
    "int": IntegralHat,
}
