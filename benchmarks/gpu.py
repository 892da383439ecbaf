"""The dominance kernel's share of a GPU's memory bandwidth, on full scans of random codes.

    python -m benchmarks.gpu [--device cuda:0]

It needs only torch, triton and numpy. With TRITON_INTERPRET=1 and `--device cpu --sets 1000`, it
checks the answers in Triton's interpreter and times nothing.
"""

import argparse
import sys
from functools import partial

import numpy as np
import torch
import triton.testing

from enfold.model.gpu.device import choose_device, room, working_on
from enfold.model.gpu.dominance import BLOCK, CHUNKS_IN_ROOM, DeviceCodes, KernelInput, Planes
from enfold.schema.arrays import Array, Bounds, Ceiling, Floor
from enfold.schema.errors import EnfoldError

TARGET = 0.6
MOST_BYTES = 1 << 32  # of codes: far more than any cache holds
CODE_BITS = 8
DISTINCT_SETS = 64 * 67  # The others repeat these, at a period that no block shares.


def _bitmaps(masks: Array) -> Array:
    return np.packbits(np.ascontiguousarray(masks), axis=-1, bitorder="little").view(np.uint64)


def _repeated(bitmaps: Array, words: int) -> Array:
    return bitmaps.take(np.arange(words), axis=-1, mode="wrap")


def _planes(codes: Array, words: int) -> Planes:
    sums = codes.sum(axis=1, dtype=np.int64)
    sum_bits = int(sums.max()).bit_length()
    numbers = [(sums, sum_bits), *((column, CODE_BITS) for column in codes.T)]
    masks = np.stack([values >> bit & 1 > 0 for values, bits in numbers for bit in range(bits)])
    starts = sum_bits + CODE_BITS * np.arange(codes.shape[1] + 1)
    return Planes(_repeated(_bitmaps(masks), words), starts)


def _scans(codes: Array, rng: np.random.Generator) -> dict[str, tuple[Bounds, Array]]:
    """Bounds that light every coordinate, and which of the codes pass them."""
    width = codes.shape[1]
    minima = rng.integers(1, 3, (1, width), np.uint8)
    floor = Floor(np.arange(2), np.arange(width, dtype=np.int32)[None], minima)
    maxima = rng.integers(100, 256, width, np.uint8)
    excess = (codes.astype(np.int64) - maxima).clip(min=0).sum(axis=1)
    slack = int(np.median(excess))
    return {
        "floor": (Bounds(floor, 1), (codes >= minima).all(axis=1)),
        "ceiling": (Bounds(None, 0, None, Ceiling(maxima, 1), slack), excess <= slack),
    }


def _seconds(codes: DeviceCodes, batch: KernelInput) -> float:
    """Of the kernel alone. Triton empties the cache before each run."""
    launches = [partial(codes.launch, batch, chunk) for chunk in codes.chunks]
    return sum(triton.testing.do_bench(launch, return_mode="median") for launch in launches) / 1000


def measure(device: torch.device, sets: int | None, width: int) -> None:
    rng = np.random.default_rng(0)
    fitting = min(MOST_BYTES, room(device) // CHUNKS_IN_ROOM) // (width + 4)
    sets = sets or max(1, fitting // (32 * BLOCK)) * 32 * BLOCK
    words = -(-sets // 64)
    distinct = rng.integers(256, size=(DISTINCT_SETS, width), dtype=np.uint8)
    codes = DeviceCodes(_planes(distinct, words), device)
    if not codes.resident:
        sys.exit("--sets: so many do not stay in the device's memory")
    scans = _scans(distinct, rng)
    for name, (bounds, passing) in scans.items():
        if (codes.passing([bounds])[0] != _repeated(_bitmaps(passing), words)).any():
            sys.exit(f"the kernel's verdicts on the {name} are wrong")
    print(f"{sets:,} codes of width {width}: every verdict equals NumPy's")
    if device.type == "cpu":
        return
    peak = triton.testing.get_dram_gbps(device.index)
    print(f"{torch.cuda.get_device_name(device)}, {peak:,.0f} GB/s at its rated memory clock\n")
    print("| scan | one query | read | share of the peak | a query in a batch of 64 |")
    print("|---|---|---|---|---|")
    for name, (bounds, _) in scans.items():
        alone, batched = (_seconds(codes, codes.batch([bounds] * size)) for size in (1, 64))
        rate = sets * width / alone / 1e9
        met = "met" if rate >= TARGET * peak else "MISSED"
        print(
            f"| {name} | {1000 * alone:.3f} ms | {rate:,.0f} GB/s "
            f"| {rate / peak:.0%} (target {TARGET:.0%}: {met}) | {1000 * batched / 64:.3f} ms |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--sets", type=int, help="by default, as many as make one chunk")
    parser.add_argument("--width", type=int, default=256)
    arguments = parser.parse_args()
    try:
        with working_on(device := choose_device(arguments.device)):
            measure(device, arguments.sets, arguments.width)
    except EnfoldError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
