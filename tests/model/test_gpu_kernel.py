"""The dominance kernel beside a plain twin: on the GPU, or else in Triton's interpreter.

It needs nothing but torch, triton and numpy, so a bare machine can run it with `--noconftest`.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from enfold.model.gpu import device as devices
from enfold.schema.arrays import Bounds, Ceiling, Floor, offsets_of

DEVICE = devices.choose_device("auto")
if DEVICE.type == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"
pytest.importorskip("triton")

from enfold.model.gpu.dominance import BLOCK, DeviceCodes, Planes  # noqa: E402

ROOT = Path(__file__).parents[2]


def planes_of(codes):
    numbers = [codes.sum(axis=1), *codes.T]
    depths = [int(column.max()).bit_length() for column in numbers]
    bits = [
        column >> bit & 1
        for column, depth in zip(numbers, depths, strict=True)
        for bit in range(depth)
    ]
    masks = np.pad(bits, ((0, 0), (0, -len(codes) % 64)))
    bitmaps = np.packbits(masks, axis=1, bitorder="little").view(np.uint64)
    return Planes(bitmaps, np.cumsum(depths))


def plain_verdict(codes, bounds):
    floor, need, _, ceiling, slack = bounds
    met = np.zeros(len(codes), int)
    for clause in range(floor.clauses if floor else 0):
        alternatives = slice(floor.offsets[clause], floor.offsets[clause + 1])
        reached = (codes[:, floor.coordinates[alternatives]] >= floor.minima[alternatives]) | (
            floor.coordinates[alternatives] < 0
        )
        met += reached.all(axis=2).any(axis=1)
    passed = met >= need
    if ceiling:
        passed &= (codes - ceiling.maxima).clip(min=0).sum(axis=1) <= slack
    return passed


def random_bounds(rng, width, highest):
    clauses = rng.integers(5)
    offsets = offsets_of(rng.integers(3, size=clauses))
    coordinates = -np.sort(-rng.integers(-1, width, (offsets[-1], 2), np.int32))
    minima = rng.integers(1, min(255, highest + 1), coordinates.shape, np.uint8, endpoint=True)
    floor = Floor(offsets, coordinates, minima)
    need = int(rng.choice([0, 1, 1, 2, clauses, 1 << 40]))
    if rng.random() < 0.5:
        return Bounds(floor, need)
    maxima = rng.choice([0, 1, highest // 2, highest, 255], width).astype(np.uint8)
    ceiling = Ceiling(maxima, 1)
    slack = int(rng.choice([0, 1, highest, 1 << 40]))
    if rng.random() < 0.5:
        return Bounds(None, ceiling=ceiling, allowed_excess=slack)
    return Bounds(floor, min(need, 2), None, ceiling, slack)


@pytest.mark.parametrize(
    ("highest", "sets", "queries", "room"),
    [(1, 100, 24, 1 << 30), (5, 3000, 16, 1 << 30), (255, 3000, 8, 1 << 30), (1, 33 * BLOCK, 6, 1)],
)
def test_the_kernel_equals_its_twin(monkeypatch, highest, sets, queries, room):
    monkeypatch.setattr("enfold.model.gpu.dominance.room", lambda _: room)
    rng = np.random.default_rng(sets + highest)
    tops = np.array([highest, highest, 0, 1, (highest + 1) // 2])
    codes = rng.integers(tops, size=(sets, len(tops)), endpoint=True)
    held = DeviceCodes(planes_of(codes), DEVICE)
    assert (held.resident, len(held.chunks)) == ((True, 1) if room > 1 else (False, 2))
    asked = [random_bounds(rng, len(tops), highest) for _ in range(queries)]
    divided = 0
    for bounds, bitmap in zip(asked, held.passing(asked), strict=True):
        passed = plain_verdict(codes, bounds)
        assert (np.unpackbits(bitmap.view(np.uint8), -1, sets, "little") == passed).all(), bounds
        divided += 0 < passed.sum() < sets
    assert divided >= 2


def run_bare(script, **environment):
    """In a process to which the other dependencies of Enfold are missing."""
    absent = ["faiss", "numba", "pydantic", "sqlalchemy", "scipy", "pyarrow", "cachetools"]
    prelude = f"import sys; sys.modules.update(dict.fromkeys({absent}))\n"
    done = subprocess.run(
        [sys.executable, "-c", prelude + script],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_model_and_the_benchmark_run_on_a_bare_machine():
    script = f"""
import importlib, pkgutil, enfold.model, benchmarks.gpu
for module in pkgutil.walk_packages(enfold.model.__path__, "enfold.model."):
    importlib.import_module(module.name)
sys.argv[1:] = "--device {DEVICE} --sets 5000 --width 4".split()
benchmarks.gpu.main()
"""
    assert "5,000 codes of width 4: every verdict equals NumPy's" in run_bare(script)


def test_the_kernel_compiles_for_a_gpu(tmp_path):
    """The interpreter accepts much that the compiler does not, and compiling needs no GPU."""
    script = """
import triton
from triton.backends.compiler import GPUTarget
from enfold.model.gpu.kernel import dominance
names = dominance.arg_names
bits = dict(CODE_BITS=8, COUNT_BITS=2, SUM_BITS=10, BLOCK=512)
types = dict.fromkeys(["words", "sum_bits"], "i32") | dict.fromkeys(bits, "constexpr")
aligned = {(names.index(name),): [["tt.divisibility", 16]] for name in ["planes", "words", "out"]}
signature = {name: types.get(name, "*i32") for name in names}
source = triton.compiler.ASTSource(dominance, signature, bits, aligned)
print(triton.compile(source, GPUTarget("cuda", 90, 32)).asm["ptx"])
"""
    assembly = run_bare(script, TRITON_INTERPRET="0", TRITON_CACHE_DIR=str(tmp_path))
    assert "ld.global.v4.b32" in assembly  # Narrower loads could not fill the memory bus.
