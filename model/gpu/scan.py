"""The scan of one-byte vectors on a GPU: many points against many sets, by matrix products."""

from typing import NamedTuple

import numpy as np
import torch

from enfold.model.gpu.device import MOST_NUMBERS, room, working_on
from enfold.schema.arrays import Array, Rounded

# A byte is exact even in bfloat16, and so many products of two add up to less than 2²³. So the
# sums are exact in any order, and under any `torch.set_float32_matmul_precision`.
AXES_AT_ONCE = 512
RESIDENT_SHARE = 0.5  # of the free memory, up to which the vectors stay on the device
_BYTES_PER_NUMBER = 128  # four float64 temporaries, in a quarter of the room


class _Tensors(NamedTuple):
    """As `Rounded`."""

    codes: torch.Tensor
    steps: torch.Tensor
    squares: torch.Tensor
    errors: torch.Tensor


def _apart(asked: _Tensors, stored: _Tensors) -> torch.Tensor:
    """float64 [asked, stored]: the rounded distance, less both vectors' rounding errors."""
    squared = asked.steps.new_zeros(len(asked.codes), len(stored.codes))
    for at in range(0, asked.codes.shape[1], AXES_AT_ONCE):
        axes = slice(at, at + AXES_AT_ONCE)
        squared += asked.codes[:, axes].float() @ stored.codes[:, axes].float().T
    squared *= -2 * asked.steps[:, None]
    squared *= stored.steps
    squared += asked.squares[:, None]
    squared += stored.squares
    return squared.clamp_(min=0).sqrt_().sub_(asked.errors[:, None]).sub_(stored.errors)


class DeviceSketch:
    """The vectors of one segment. They stay on the device if there is room for them."""

    def __init__(self, offsets: Array, stored: Rounded, device: torch.device) -> None:
        self._device, self._sets = device, len(offsets) - 1
        arrays = (*stored, np.repeat(np.arange(self._sets), np.diff(offsets)))
        with working_on(device):
            self.resident = sum(array.nbytes for array in arrays) <= RESIDENT_SHARE * room(device)
            # Otherwise they are read from the mapped file, a chunk at a time.
            self._columns = [self._tensor(array) if self.resident else array for array in arrays]

    def _tensor(self, array: Array | torch.Tensor) -> torch.Tensor:
        if isinstance(array, torch.Tensor):
            return array
        return torch.tensor(array, device=self._device)

    def least_apart(self, points: Rounded) -> Array:
        """float64 [points, sets]: at most the distance from each point to a set's nearest vector.

        The codes of the points must be single bytes. An empty set is infinitely far.
        """
        with working_on(self._device), torch.autocast(self._device.type, enabled=False):
            asked = _Tensors(*map(self._tensor, points))
            least = asked.steps.new_full((len(asked.codes), self._sets), torch.inf)
            numbers = min(MOST_NUMBERS, room(self._device) // _BYTES_PER_NUMBER)
            step = max(1, numbers // max(points.codes.shape))
            for at in range(0, len(self._columns[0]), step):
                *stored, rows = (self._tensor(column[at : at + step]) for column in self._columns)
                apart = _apart(asked, _Tensors(*stored))
                least.scatter_reduce_(1, rows.expand_as(apart), apart, "amin")
            return least.cpu().numpy()
