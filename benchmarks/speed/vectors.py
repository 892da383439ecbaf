"""Vector sets, beside indexes over all their elements.

The peers do not pair one to one. So Enfold, which does, has the harder question; that both have
the same answer here is checked.
"""

import pickle
from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import faiss
import numpy as np
from scipy.spatial import KDTree

from benchmarks import corpora
from benchmarks.speed import stages
from benchmarks.speed.ours import Enfold
from benchmarks.speed.report import Report
from benchmarks.speed.systems import Answer, Embedded, Entry
from enfold.index.jit import kernel
from enfold.schema.arrays import Array, Ragged

SHAPES = 20_000
FEW_SETS = 2  # at which a peer stops searching


class Clouds(NamedTuple):
    name: str
    sets: list[Array]
    tolerance: float


@kernel
def _total(query: Array, points: Array, tolerance: float) -> float:
    """The sum of each query point's least distance; infinite if one is past the tolerance."""
    total = 0.0
    for asked in query:
        least = np.inf
        for place in range(len(points)):
            squared = 0.0
            for axis in range(len(asked)):
                squared += (np.float64(asked[axis]) - points[place, axis]) ** 2
            least = min(least, squared)
        if np.sqrt(least) > tolerance:
            return np.inf
        total += np.sqrt(least)
    return total


def _brute_force(clouds: Clouds, query: Array) -> Array:
    totals = np.array([_total(query, points, clouds.tolerance) for points in clouds.sets])
    return np.argsort(totals, kind="stable")[: np.isfinite(totals).sum()]


class OverElements(Embedded):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        with (folder / "index").open("rb") as file:
            self._index, self._set_of, self._offsets, self._tolerance = pickle.load(file)

    @staticmethod
    def save(folder: Path, clouds: Clouds, index: Any) -> None:
        sets = Ragged.of(clouds.sets)
        with (folder / "index").open("wb") as file:
            saved = (index, sets.row_of_value.astype(np.int32), sets.offsets, clouds.tolerance)
            pickle.dump(saved, file, protocol=5)

    @abstractmethod
    def _near(self, point: Array) -> Array:
        """The places of the stored points within the tolerance."""

    def ask(self, query: Array) -> Answer:
        """Intersects the sets near each point in turn. When few are left, it reads just those."""
        left = None
        for point in query:
            near = self._set_of[self._near(point)]
            left = np.unique(near) if left is None else left[np.isin(left, near)]
            if len(left) <= FEW_SETS:
                break
        points, ends = self._points, self._offsets
        found = [
            row
            for row in left.tolist()
            if _total(query, points[ends[row] : ends[row + 1]], self._tolerance) < np.inf
        ]
        return found[:10], len(found)


class Tree(OverElements):
    name = "SciPy k-d tree"

    @staticmethod
    def build(folder: Path, corpus: Clouds, **settings: Any) -> None:
        OverElements.save(folder, corpus, KDTree(np.concatenate(corpus.sets), balanced_tree=False))

    @property
    def _points(self) -> Array:
        return self._index.data

    def _near(self, point: Array) -> Array:
        return self._index.query_ball_point(point, self._tolerance)


class Faiss(OverElements):
    """Range searches: exact, or through `lists` IVF lists."""

    name = "FAISS"

    @staticmethod
    def build(folder: Path, corpus: Clouds, **settings: Any) -> None:
        points = np.concatenate(corpus.sets)
        lists = settings.get("lists")
        index = faiss.index_factory(points.shape[1], f"IVF{lists},Flat" if lists else "Flat")
        if lists:
            index.cp.max_points_per_centroid = 50
            index.train(points)
        index.add(points)
        np.save(folder / "points.npy", points)
        OverElements.save(folder, corpus, index)

    def tune(self, queries: list[Array], truths: list[Array]) -> None:
        """Probes the fewest lists that lose no match of these queries."""
        if isinstance(index := self._index, faiss.IndexIVF):
            for query, truth in zip(queries, truths, strict=True):
                while self.ask(query)[1] < len(truth) and index.nprobe < index.nlist:
                    index.nprobe += 1
            self.name = f"FAISS IVF, {index.nprobe} of {index.nlist:,} lists"

    @cached_property
    def _points(self) -> Array:
        return np.load(self.folder / "points.npy", mmap_mode="r").view(np.ndarray)

    def _near(self, point: Array) -> Array:
        return self._index.range_search(point[None], self._tolerance**2)[2]


def _measure(
    report: Report,
    scratch: Path,
    clouds: Clouds,
    queries: list[Array],
    peers: list[tuple[Embedded, float]],
) -> None:
    ours = Enfold.of(scratch, clouds, kind="vector", max_distance=clouds.tolerance)
    queries = [query.astype(np.float32) for query in queries]
    truths = [_brute_force(clouds, query) for query in queries]
    for peer, _ in peers:
        if isinstance(peer, Faiss):
            peer.tune(queries, truths)
    entries = {"Enfold, `Collection.search`": ours.entry()}
    entries |= {peer.name: Entry.of(peer) for peer, _ in peers}
    title = f"contains {len(queries[0])} noisy points, within {clouds.tolerance}"
    seconds = report.plotted[clouds.name] = report.race(title, entries, queries, truths, 2)
    for peer, target in peers:
        ratio = seconds[peer.name].mean() / seconds["Enfold, `Collection.search`"].mean()
        report.at_least(f"{clouds.name}: {peer.name} / `Collection.search`", ratio, target)
    stages.switch_off(report, ours.entry, queries[:20], truths[:20])
    systems = (ours, *(peer for peer, _ in peers))
    report.costs(costs := {system.name: system.cost(queries) for system in systems})
    if Tree.name in costs:
        ratio = costs[ours.name].seconds / costs[Tree.name].seconds
        report.at_most(f"{clouds.name}: indexing / building the k-d tree", ratio, 1.5)


def shapes(report: Report, scratch: Path) -> None:
    sets = corpora.turned_shapes(SHAPES)
    clouds = Clouds(f"{SHAPES:,} shapes", sets, 0.025)
    report.heading(clouds.name)
    peers = [(Tree.of(scratch, clouds), 5), (Faiss.of(scratch, clouds, lists=4096), 20)]
    _measure(report, scratch, clouds, corpora.subsets(sets, 100, (128, 128), 0.005), peers)


def sift(report: Report, scratch: Path) -> None:
    clouds = Clouds("SIFT", corpora.sift(), 0.1)
    report.heading(clouds.name)
    queries = corpora.subsets(clouds.sets, 100, (16, 16), 0.003)
    _measure(report, scratch, clouds, queries, [(Faiss.of(scratch, clouds), 20)])
