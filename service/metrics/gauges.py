"""The metrics that are worked out at each scrape."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain

from prometheus_client.metrics_core import GaugeMetricFamily, Metric

from enfold.engine.collection import LocalCollection
from enfold.engine.database import LocalDatabase
from enfold.engine.segments.snapshot import Sizes
from enfold.engine.shards.database import Front
from enfold.engine.training.drift import trainings_of
from enfold.schema.errors import NotFound, StorageError, Unavailable

OTHERS = "(others)"  # No collection can have this name.
_STATES = {
    "sets": "Live sets",
    "index_bytes": "Size of the segments",
    "segments": "Segments that a search reads",
    "encoder_version": "Raised whenever the sets are encoded anew",
    "encoder_width": "Coordinates of a code",
    "training": "1 while any process trains the collection",
    "trainings": "Trainings that have ended, in any process",
    "training_seconds": "How long the last training took",
    "training_leakage_before": "Held-out leakage before the last training",
    "training_leakage_after": "Held-out leakage after the last training",
    "sync_lag_seconds": "Since the last finished pass of `enfold sync` began",
}
_OF_REPLICAS = {
    "lag": "Writes that the replica has yet to apply",
    "sets": "Live sets in the shard",
    "index_bytes": "Size of the replica's segments",
    "encoder_version": "Of the replica's codes; below the collection's while it re-encodes",
}


def _totals(counts: Sequence[Metric], name: str, by: str) -> dict[tuple[str, ...], Counter[str]]:
    """The counter's values by one label, for each combination of the others in name order."""
    totals: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for sample in chain.from_iterable(family.samples for family in counts):
        if sample.name == name:
            others = tuple(value for label, value in sorted(sample.labels.items()) if label != by)
            totals[others][sample.labels[by]] += int(sample.value)
    return totals


def ratios(counts: Sequence[Metric]) -> list[Metric]:
    """Since the service started. What has not been measured is absent."""
    recall = GaugeMetricFamily(
        "enfold_recall", "Share of true matches found", labels=["collection", "guarantee"]
    )
    for labels, matches in _totals(counts, "enfold_audit_matches_total", "outcome").items():
        if true := matches["found"] + matches["missed"]:
            recall.add_metric(labels, matches["found"] / true)
    leakage = GaugeMetricFamily(
        "enfold_leakage", "Share of non-matching sets that passed dominance", labels=["collection"]
    )
    for labels, left in _totals(counts, "enfold_candidates_total", "stage").items():
        if others := left["sets"] - left["matched"]:
            leakage.add_metric(labels, (left["dominated"] - left["matched"]) / others)
    return [recall, leakage]


def _state(database: LocalDatabase, collection: LocalCollection) -> dict[str, float]:
    snapshot = collection.snapshot()
    trainings = trainings_of(database.store, snapshot.head)
    index_bytes, segments = map(sum, zip(*snapshot.across(Sizes()), strict=True))
    state: dict[str, float] = {
        "sets": snapshot.count,
        "index_bytes": index_bytes,
        "segments": segments,
        "encoder_version": snapshot.encoder.version,
        "encoder_width": snapshot.encoder.width,
        "training": trainings.under_way,
        "trainings": trainings.finished,
    }
    for figure in ("seconds", "leakage_before", "leakage_after") if trainings.last else ():
        if (value := getattr(trainings.last, figure)) is not None:
            state[f"training_{figure}"] = value
    with database.store.read() as transaction:
        if synced_at := transaction.oldest_sync(snapshot.head):
            state["sync_lag_seconds"] = max(0, time.time() - synced_at)
    return state


def of_collections(database: LocalDatabase, label: Callable[[str], str]) -> list[Metric]:
    families = {
        name: GaugeMetricFamily(f"enfold_{name}", help, labels=["collection"])
        for name, help in _STATES.items()
    }
    up = True
    try:
        for name in database.names():
            with suppress(NotFound, Unavailable):  # dropped meanwhile, or a shard is down
                state = _state(database, database.collection(name)) if label(name) == name else {}
                for figure, value in state.items():
                    families[figure].add_metric([name], value)
    except StorageError:
        up = False
    answers = GaugeMetricFamily("enfold_database_up", "1 if the database answers", value=up)
    return [answers, *families.values()]


def of_shards(front: Front, label: Callable[[str], str]) -> list[Metric]:
    where = ["shard", "replica"]
    ready = GaugeMetricFamily("enfold_shard_ready", "1 if the replica can answer", labels=where)
    families = {
        name: GaugeMetricFamily(f"enfold_shard_{name}", help, labels=["collection", *where])
        for name, help in _OF_REPLICAS.items()
    }
    with suppress(StorageError):
        for shard, replicas in enumerate(front.health()):
            for replica, (is_ready, _, holdings, lags) in enumerate(replicas):
                ready.add_metric(place := [str(shard), str(replica)], is_ready)
                for name in (name for name in lags if is_ready and label(name) == name):
                    state = holdings[name]._asdict() if name in holdings else {}
                    for figure, value in (state | {"lag": lags[name]}).items():
                        if figure in families:
                            families[figure].add_metric([name, *place], value)
    return [ready, *families.values()]


def forget_dropped(counts: Sequence[Metric], states: Sequence[Metric]) -> None:
    """Removes the Gram gauges of collections that no longer exist."""
    described = {sample.labels.get("collection") for family in states for sample in family.samples}
    described.add(OTHERS)
    for family in counts:
        if family.name.startswith("enfold_gram_"):
            family.samples = [at for at in family.samples if at.labels["collection"] in described]
