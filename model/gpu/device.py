"""Choosing a torch device, fitting work into its memory, and encoding vectors on it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial

import numpy as np
import torch

from enfold.model.encoders.fixed_point import BINS, LARGEST_INPUT, NetworkEncoder
from enfold.model.gpu.driver import gpu_of, names_gpu
from enfold.schema.arrays import SATURATED, Array, Codes, Ragged
from enfold.schema.errors import ModelUnavailable

CPU_ROOM = 1 << 31  # bytes
MOST_NUMBERS = 1 << 25  # in one chunk
_BYTES_PER_NUMBER = 128  # four float64 temporaries, in a quarter of the room

log = logging.getLogger("enfold")


def _fault_of(device: torch.device) -> str | None:
    """torch calls a GPU available even if it was built with no kernels for it. So run some."""
    if not torch.cuda.is_available():
        return "it sees no CUDA"
    try:
        ones = torch.ones(2, 2, device=device)
        (ones @ ones).sum().item()
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


@cache
def _if_usable(gpu: torch.device) -> torch.device:
    if fault := _fault_of(gpu):
        log.warning("torch %s cannot use %s (%s); using the CPU", torch.__version__, gpu, fault)
    return torch.device("cpu") if fault else gpu


def choose_device(name: str) -> torch.device:
    """`name` is auto, cpu, cuda or cuda:N."""
    if (number := gpu_of(name)) is None:
        return torch.device("cpu")
    gpu = torch.device("cuda", number)
    if not names_gpu(name):
        return _if_usable(gpu)
    if fault := _fault_of(gpu):
        raise ModelUnavailable(
            f"ENFOLD_DEVICE is {name}, but torch {torch.__version__} cannot use that GPU; "
            f"run `make install-gpu`, and check that its CUDA suits GPU and driver ({fault})"
        )
    return gpu


def room(device: torch.device) -> int:
    """The bytes that torch could still take there."""
    if device.type == "cpu":
        return CPU_ROOM
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


@contextmanager
def working_on(device: torch.device) -> Iterator[None]:
    """Makes a GPU this thread's own, since Triton launches there, and names a lack of memory."""
    try:
        with torch.cuda.device(device if device.type == "cuda" else -1):
            yield
    except torch.OutOfMemoryError as error:
        raise ModelUnavailable(
            f"{device} is out of memory; free some, or set ENFOLD_DEVICE to another GPU or to cpu"
        ) from error


class TorchGeometry:
    """The arithmetic of encoding, on a device.

    Whatever rounds is its own float64 operation, in the order of the CPU kernels.
    IEEE arithmetic then gives the same bits, and so the same codes, everywhere.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device

    def _tensor(self, array: Array) -> torch.Tensor:
        return torch.tensor(array, dtype=torch.float64, device=self._device)

    def _chunks(self, points: int, numbers_each: int) -> list[slice]:
        step = max(1, min(MOST_NUMBERS, room(self._device) // _BYTES_PER_NUMBER) // numbers_each)
        return [slice(at, at + step) for at in range(0, points, step)]

    def _pooled(
        self, sets: Ragged, numbers_each: int, of: Callable[[torch.Tensor], torch.Tensor], how: str
    ) -> Iterator[tuple[Array, Array]]:
        """Rows, and what their points in one chunk pool to. A set may span chunks."""
        row_of_point = sets.row_of_value
        for chunk in self._chunks(len(row_of_point), numbers_each):
            rows, places = np.unique(row_of_point[chunk], return_inverse=True)
            values = of(self._tensor(sets.values[chunk]))
            index = torch.tensor(places, device=self._device)[:, None].expand_as(values)
            pooled = values.new_zeros(len(rows), values.shape[1])
            pooled.scatter_reduce_(0, index, values, how, include_self=False)
            yield rows, pooled.cpu().numpy()

    @staticmethod
    def _squared(points: torch.Tensor, centres: torch.Tensor) -> torch.Tensor:
        squared = points.new_zeros(len(points), len(centres))
        for axis in range(points.shape[1]):
            gap = points[:, axis, None] - centres[:, axis]
            squared += gap * gap
        return squared

    def _nearest(self, points: torch.Tensor, centres: torch.Tensor) -> torch.Tensor:
        """A matrix product proposes. Where its rounding could matter, the fixed order decides."""
        origin = centres.mean(dim=0)
        moved, centred = points - origin, centres - origin
        squares = centred.square().sum(dim=1)
        scores = torch.addmm(squares, moved, centred.T, alpha=-2)
        least, places = scores.topk(min(2, len(centres)), largest=False)
        reach = (torch.linalg.vector_norm(moved, dim=1) + squares.max().sqrt()).square()
        error = 4 * (points.shape[1] + 8) * 2.0**-53 * reach + 1e-290
        unsure = ~(least[:, -1] - least[:, 0] > 2 * error)
        places[unsure, 0] = self._squared(points[unsure], centres).argmin(dim=1)
        return places[:, 0]

    def nearest(self, points: Array, centres: Array) -> Array:
        found = np.empty(len(points), np.int32)
        with working_on(self._device):
            among = self._tensor(centres)
            for chunk in self._chunks(len(points), max(centres.shape)):
                found[chunk] = self._nearest(self._tensor(points[chunk]), among).cpu().numpy()
        return found

    def least_squared(self, sets: Ragged, centres: Array) -> Array:
        least = np.full((sets.rows, len(centres)), np.inf)
        with working_on(self._device):
            squared = partial(self._squared, centres=self._tensor(centres))
            for rows, piece in self._pooled(sets, max(centres.shape), squared, "amin"):
                least[rows] = np.minimum(least[rows], piece)
        return least

    def _phi(self, network: NetworkEncoder) -> Callable[[torch.Tensor], torch.Tensor]:
        """As `network.phi`. Its matrix products are of whole numbers, and exact in any order."""
        origin, heights = self._tensor(network.origin), self._tensor(network.heights.T.copy())
        layers = [list(map(self._tensor, layer)) for layer in network.layers]
        tops = [LARGEST_INPUT] * (len(layers) - 1) + [BINS - 1]

        def phi(points: torch.Tensor) -> torch.Tensor:
            values = ((points - origin) * network.scale).round().clip(-LARGEST_INPUT, LARGEST_INPUT)
            for (weights, gain, bias), top in zip(layers, tops, strict=True):
                values = (values @ weights * gain + bias).clip(0, top).floor()
            return heights.gather(0, values.long())

        return phi

    def network_codes(self, sets: Ragged, network: NetworkEncoder) -> Codes:
        codes = np.zeros((sets.rows, network.width), np.uint8)
        widest = max(size for layer in network.layers for size in layer.weights.shape)
        how, join = ("sum", np.add) if network.summed else ("amax", np.maximum)
        with working_on(self._device):
            for rows, piece in self._pooled(sets, widest, self._phi(network), how):
                codes[rows] = np.minimum(join(piece, codes[rows]), SATURATED)
        return Codes.from_dense(codes)
