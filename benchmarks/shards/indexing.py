"""Where the driver of `enfold index --ray` spends its time."""

import time
from collections import defaultdict
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from unittest.mock import patch

from benchmarks import corpora
from benchmarks.shards import namespace
from benchmarks.speed.terms import Corpus
from enfold.corpus.cluster import connected
from enfold.corpus.load import Load
from enfold.corpus.reading import Reading
from enfold.engine.collection.bulk import BulkWriter, Prepared
from enfold.engine.config import Config
from enfold.engine.opening import open_database
from enfold.engine.writing.workers import HERE


class _Stages:
    """A `Progress` that adds up the seconds of each task: on the clock, and of this process."""

    def __init__(self) -> None:
        self.seconds: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
        self._task, self._since = "Opening", (time.monotonic(), time.process_time())

    def __call__(self, task: str, done: float, total: float | None) -> None:
        now = time.monotonic(), time.process_time()
        for clock in range(2):
            self.seconds[self._task][clock] += now[clock] - self._since[clock]
        self._task, self._since = task, now


def _timing_writes(stages: _Stages) -> AbstractContextManager[object]:
    write = BulkWriter.write

    def timed(writer: BulkWriter, prepared: Prepared) -> object:
        stages("Storing: SQL", 0, None)
        reply = write(writer, prepared)
        stages("Storing", 0, None)
        return reply

    return patch.object(BulkWriter, "write", timed)


def measure(scratch: Path, millions: int = 2) -> None:
    corpus, path = Corpus.of("Retail", corpora.retail()).grown(millions), scratch / "baskets.dat"
    with path.open("w") as file:
        for row in range(corpus.sets.rows):
            print(*corpus.spelt(corpus.sets.row(row).tolist()), file=file)
    with namespace.cluster_of(2, cpus=2) as cluster:
        on_shards = {"ray": cluster.address, "shards": 2}
        ways = {"here": (False, {}), "--ray": (True, {}), "--ray, into shards": (True, on_shards)}
        for number, (way, (uses_ray, settings)) in enumerate(ways.items()):
            with (
                closing(open_database(Config(data=scratch / f"loaded-{number}", **settings))) as db,
                connected(cluster.address, "cpu") if uses_ray else nullcontext(HERE) as workers,
                _timing_writes(stages := _Stages()),
            ):
                loaded = Load(db, "c", {}, workers, stages).run([path], Reading())
                stages("", 0, None)
                assert loaded.inserted == db.collection("c").describe().count == corpus.sets.rows
            print(f"{corpus.name}, {way}: seconds on the clock, and of the driver's processor")
            for task, (clock, processor) in stages.seconds.items():
                print(f"  {task:14}{clock:6.1f}{processor:6.1f}", flush=True)
