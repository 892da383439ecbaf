"""What documents cost in space, memory and time: python -m benchmarks.document_files [PART ...]"""

import argparse
import gzip
import json
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil

import enfold
from benchmarks.corpora import FOLDER
from enfold.corpus.load import Load
from enfold.corpus.reading import Reading
from enfold.model.embedder import Embedder
from enfold.schema.arrays import Array

LONG_CHARACTERS = 1_000_000


def _texts(path: str) -> list[str]:
    with gzip.open(FOLDER / path) as file:
        given = json.load(file)
    return [one["text"] for one in (given["documents"] if isinstance(given, dict) else given)]


def _contracts(how_many: int) -> list[str]:
    """Beyond the 61 real ones, copies in which every "the" is another word, so few repeat."""
    real = _texts("contracts/contracts.json.gz")
    others = cycle("the this that each any every one our your its".split())  # noqa: SIM905
    copies = (text.replace(" the ", f" {word} ") for word in others for text in real)
    return list(islice(copies, how_many))


class _Meter:
    """Processor time and the peak of memory, over what the warm process already used."""

    def __init__(self, db: enfold.Database) -> None:
        warm = db.create_collection("warm", kind="document")
        warm.insert([{"id": 1, "text": "The model and the kernels load. " * 9 + "So it goes."}])
        warm.search(["kernels"])
        db.drop_collection("warm")
        Path("/proc/self/clear_refs").write_text("5")  # The peak starts again.
        self._bytes, self._seconds = psutil.Process().memory_info().rss, time.process_time()

    def report(self, step: str) -> None:
        status = Path("/proc/self/status").read_text()
        peak = 1024 * int(status.partition("VmHWM:")[2].split()[0]) - self._bytes
        children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        now, before = time.process_time() + children, self._seconds
        print(f"{step:46}{now - before:7.1f} s{peak / 1e6:7.0f} MB at the peak so far", flush=True)
        self._seconds = now


def _loaded(name: str, texts: list[str], scratch: Path) -> None:
    (folder := scratch / "files").mkdir()
    for number, text in enumerate(texts):
        (folder / f"{number}.txt").write_text(text, "utf-8")
    with enfold.open(scratch / "data") as db:
        meter = _Meter(db)
        for step in ("loaded", "loaded again"):
            Load(db._engine, "c", {"kind": "document"}).run([folder], Reading())
            meter.report(f"{len(texts)} {name}, {step}")
    given, stored = (
        sum(path.stat().st_size for path in place.rglob("*") if path.is_file())
        for place in (folder, scratch / "data")
    )
    print(f"  {given:,} bytes take {stored:,} on disk: {stored / given:.1f} times", flush=True)


def _long(scratch: Path) -> None:
    text = "\n\n".join(_contracts(122))[:LONG_CHARACTERS]
    with enfold.open(scratch / "data") as db:
        meter, collection = _Meter(db), db.create_collection("c", kind="document")
        steps: dict[str, Callable[[], object]] = {
            "inserted": lambda: collection.insert([{"id": 1, "text": text}]),
            "metadata edited": lambda: collection.update_sets([{"id": 1, "metadata": {"a": 1}}]),
            "a sentence added": lambda: collection.update_sets([{"id": 1, "add": ["We agree."]}]),
            "searched": lambda: collection.search(["may not reverse engineer"]),
        }
        for step, work in steps.items():
            work()
            collection._backend.tidy()
            meter.report(f"{len(text):,} characters, {step}")


PARTS: dict[str, Callable[[Path], None]] = {
    "contracts": lambda scratch: _loaded("contracts", _contracts(61), scratch),
    "adverts": lambda at: _loaded("adverts", _texts("documents/whole-adverts.json.gz"), at),
    "long": _long,
    "growth": lambda scratch: _loaded("contracts", _contracts(610), scratch),
}


def _random_vectors(
    embedder: Embedder, texts: Sequence[str], spans: Sequence[Sequence[object]], _: object
) -> list[Array]:
    rng = np.random.default_rng(len(texts[0]))
    return [rng.standard_normal((1 + len(parts), embedder.dim), np.float32) for parts in spans]


def _run(part: str, without_model: bool) -> None:
    if without_model:
        Embedder.embed_with_spans = _random_vectors
    with tempfile.TemporaryDirectory() as scratch:
        PARTS[part](Path(scratch))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*PARTS], help=f"of {', '.join(PARTS)}")
    parser.add_argument(
        "--without-model", action="store_true", help="store random vectors, to time all the rest"
    )
    given = parser.parse_args()
    for part in given.parts:
        if part not in PARTS:
            parser.error(f"there is no part {part}")
        # Each has a process of its own, since memory that was freed is not given back.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            process.submit(_run, part, given.without_model).result()


if __name__ == "__main__":
    main()
