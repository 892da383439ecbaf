"""The public corpora that the benchmarks read, and queries drawn from them."""

import json
import os
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from enfold.schema.arrays import Array

FOLDER = Path(os.environ.get("ENFOLD_CORPORA") or Path(__file__).parents[2] / "shared" / "data")


def retail() -> list[list[str]]:
    return [line.split() for line in (FOLDER / "retail/retail.dat").read_text().splitlines()]


def recipes() -> list[list[str]]:
    with zipfile.ZipFile(FOLDER / "recipes/train.json.zip") as archive:
        return [recipe["ingredients"] for recipe in json.loads(archive.read("train.json"))]


def shapes() -> list[Array]:
    return list(np.load(FOLDER / "shapes/shapes.npz")["points"].astype(np.float32))


def turned_shapes(count: int) -> list[Array]:
    """The real shapes, then random rotations of them."""
    real = shapes()
    turns = Rotation.random(count - len(real), rng=0).as_matrix().astype(np.float32)
    return real + [real[number % len(real)] @ turn for number, turn in enumerate(turns)]


def sift() -> list[Array]:
    """Scaled to unit length."""
    stored = np.load(FOLDER / "sift/ukbench_sift.npz")
    descriptors = stored["descriptors"].astype(np.float32)
    descriptors /= np.linalg.norm(descriptors, axis=1, keepdims=True)
    return np.split(descriptors, stored["offsets"][1:-1])


def grown(real: list[list[str]], count: int, seed: int = 0) -> list[list[str]]:
    """The real sets, then new ones that each keep 3/4 of one real set and take 1/4 of another."""
    rng = np.random.default_rng(seed)
    sets = real[:count]
    for first, second in rng.integers(len(real), size=(count - len(sets), 2)).tolist():
        kept, taken = real[first], real[second]
        chances = rng.random(len(kept) + len(taken)).tolist()
        mixed = [token for token, chance in zip(kept, chances, strict=False) if chance < 0.75]
        mixed += [
            token for token, chance in zip(taken, chances[::-1], strict=False) if chance < 0.25
        ]
        sets.append(list(dict.fromkeys(mixed or kept)))
    return sets


def subsets(
    sets: Sequence[Any], count: int, sizes: tuple[int, int], noise: float = 0, seed: int = 1
) -> list[Any]:
    """Distinct random subsets of stored sets. `noise` is the deviation added along each axis."""
    rng = np.random.default_rng(seed)
    found: dict[object, Any] = {}
    while len(found) < count:
        size = rng.integers(*sizes, endpoint=True)
        while len(source := sets[rng.integers(len(sets))]) < size:
            pass
        chosen = [source[place] for place in rng.permutation(len(source))[:size]]
        if isinstance(source, list):
            found[frozenset(chosen)] = chosen
        else:
            found[len(found)] = chosen + noise * rng.standard_normal((size, source.shape[1]))
    return list(found.values())


def numbered(sets: Sequence[Any]) -> Any:
    return ({"id": number, "elements": elements} for number, elements in enumerate(sets))


class Workload(NamedTuple):
    load: Callable[[], Sequence[Any]]
    settings: dict[str, Any]
    query_sizes: tuple[int, int]
    noise: float


CORPORA = {
    "retail": Workload(retail, {"kind": "token"}, (2, 4), 0),
    "recipes": Workload(recipes, {"kind": "text"}, (3, 3), 0),
    "shapes": Workload(shapes, {"kind": "vector", "max_distance": 0.025}, (16, 16), 0.005),
    "sift": Workload(sift, {"kind": "vector", "max_distance": 0.1}, (16, 16), 0.003),
}
