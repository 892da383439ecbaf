"""What several test files need."""

import dataclasses
import functools
import math
import os
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import httpx2
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.corpora import FOLDER as CORPORA
from enfold.engine.kinds.terms.text_model import load_embedder
from enfold.engine.protocols import weights_of
from enfold.model.encoders.cells import CellEncoder
from enfold.model.encoders.dense_table import DenseTableEncoder
from enfold.model.encoders.fixed_point import NetworkEncoder
from enfold.model.encoders.hats import HatEncoder
from enfold.model.encoders.table import TableEncoder
from enfold.schema.collections import DEFAULT_TEXT_MODEL
from oracle import Oracle, spelt_out
from oracle_metadata import fields_named, has, order_of, sort_places, value_counts

ENFOLD = str(Path(sys.executable).with_name("enfold"))

needs_corpora = pytest.mark.skipif(
    not CORPORA.is_dir(), reason="needs the public corpora; set ENFOLD_CORPORA to their folder"
)


def require(found, program):
    """CI installs every program, so there a missing one is a failure."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {program}")


def numbered(sets):
    return [{"id": number, "elements": elements} for number, elements in enumerate(sets)]


def ids(reply):
    return [hit.id for hit in reply.hits]


def inside(collection):
    """The engine's collection behind the public one."""
    return collection._backend


@functools.cache
def embedded(text):
    vectors, readable = load_embedder(DEFAULT_TEXT_MODEL, "auto").embed([text])
    return vectors[0], bool(readable[0])


def oracle_for(settings):
    return Oracle(settings, embedded)


def install(collection, encoder):
    """Makes the collection serve these weights."""
    opened, weights = inside(collection), weights_of(encoder, trained=True)
    snapshot = opened.snapshot().reencoded(opened.kind.coder(weights))

    def store(transaction, head):
        transaction.add_encoder(head, weights)
        return snapshot

    opened.follower.replace_encoder(store)


def scrambled(net, seed, scale):
    """The module, with every weight drawn anew."""
    import torch

    generator = torch.Generator().manual_seed(seed)
    for parameter in net.parameters():
        parameter.data = scale * torch.randn(
            parameter.shape, generator=generator, dtype=parameter.dtype
        )
    return net


def _bad_network(like, sample, seed):
    """Deep, with any weights, and with an activation of many peaks."""
    from enfold.model.nn.export import export
    from enfold.model.nn.masnet import MASNet

    net = scrambled(
        MASNet(len(like.origin), like.width, hidden=[5, 5]), seed, 10.0 ** (seed % 5 - 2)
    )
    if not len(sample.values):
        return like
    steps = np.random.default_rng(seed).integers(-9, 10, like.heights.shape)
    heights = np.abs(steps.cumsum(axis=1)).clip(max=255).astype(np.uint8)
    return dataclasses.replace(export(net, sample), heights=heights, summed=like.summed)


def bad_encoder(collection, seed):
    """Weights that no training would give: collapsed, far away, or out of scale."""
    rng, snapshot = np.random.default_rng(seed), inside(collection).snapshot()
    encoder = snapshot.coder.encoder
    if isinstance(encoder, TableEncoder):
        table = rng.integers(
            1 + seed % 3, size=(len(snapshot.frequencies), encoder.fan), dtype=np.int32
        )
        return TableEncoder(table, 0, encoder.width, encoder.summed)
    if isinstance(encoder, DenseTableEncoder):
        heights = [0, 0, 1, 90, 255][: 2 + seed % 4]
        table = rng.choice(heights, (len(snapshot.frequencies), encoder.width)).astype(np.uint8)
        return dataclasses.replace(encoder, table=table)
    if isinstance(encoder, NetworkEncoder):
        return _bad_network(encoder, snapshot.sample(99, 1 << 20, rng), seed)
    shape = (encoder.width, collection.info().dim or 0)
    centres = rng.choice([0, 1e6]) + rng.choice([0, 1e-9, 1, 1e9]) * rng.standard_normal(shape)
    if isinstance(encoder, CellEncoder):
        return CellEncoder(centres)
    return HatEncoder(centres, 10.0 ** rng.uniform(-3, 9, encoder.width))


def walk(collection, elements, **options):
    """The first reply, and the hits of every page."""
    first = reply = collection.search(elements, **options)
    hits = list(reply.hits)
    while reply.next_cursor:
        reply = collection.search(elements, **options, cursor=reply.next_cursor)
        assert reply.hits and len(hits) < first.total
        hits += reply.hits
    return first, hits


def _assert_explained(hit, within, asked):
    assert (len(hit.matches), len(hit.unmatched)) == (hit.matched, hit.missing)
    assert sum(match.distance for match in hit.matches) == pytest.approx(hit.distance, abs=1e-9)
    assert hit.matched + hit.missing <= (hit.size if within else asked)


def _assert_preferred(hit, oracle, options):
    if not options.get("prefer"):
        assert hit.preferred is None
    elif oracle.settings["kind"] == "vector":
        assert hit.preferred == [wish.place for wish in oracle.preferred(hit.id, **options)]
    else:
        held = oracle.preferred(hit.id, **options)
        names = [" or ".join(key for key, _ in wish.alternatives) for wish in held]
        assert list(map(oracle.key, hit.preferred)) == names


def _assert_counted(facet, expected, limit, key):
    """`expected` counts by `key` of a value."""
    assert [entry.count for entry in facet] == sorted(expected.values(), reverse=True)[:limit]
    counts = {key(entry.value): entry.count for entry in facet}
    assert len(counts) == len(facet) and counts.items() <= expected.items()


def _assert_facets(facets, hits, oracle, elements, options):
    asked, matches = options["facets"], [hit.id for hit in hits]
    for name in asked["metadata"]:
        counts = value_counts([oracle.sets[id][1] for id in matches], name)
        _assert_counted(facets.metadata[name], counts, asked["values"], order_of)
    unpaired = [oracle.unpaired(id, elements, **options) for id in matches]
    others = Counter(key for held, _ in unpaired for key in set(map(oracle.key, held)))
    if "elements" in asked:
        _assert_counted(facets.elements, others, asked["elements"], oracle.key)
    if "gains" in asked:
        gains = oracle.gains(elements, **options)
        for entry in facets.gains if asked.get("distinct") else ():  # Each rules out its likes.
            rivals = gains.keys() - {oracle.key(entry.value)}
            for key in [key for key in rivals if oracle.are_alike(entry.value, key, **options)]:
                assert gains.pop(key) <= entry.count
        _assert_counted(facets.gains, gains, asked["gains"], oracle.key)
    if "missing" not in asked:
        return
    if oracle.rules(options)["one_to_one"]:  # Equally good pairings leave different things over.
        near_misses, counts = (
            sum(hit.missing > 0 for hit in hits),
            [f.count for f in facets.missing],
        )
        assert all(count <= near_misses for count in counts) and bool(counts) == bool(near_misses)
        assert sum(counts) <= sum(hit.missing for hit in hits)
    elif options.get("relation") == "within":
        _assert_counted(facets.missing, others, asked["missing"], oracle.key)
    elif oracle.settings["kind"] == "vector":
        lacking = Counter(wish.place for _, wishes in unpaired for wish in wishes)
        _assert_counted(facets.missing, lacking, asked["missing"], int)
    elif not oracle.settings["multiset"]:  # There, two spellings of a key are counted apart.
        names = [{" or ".join(key for key, _ in w.alternatives) for w in ws} for _, ws in unpaired]
        lacking = Counter(name for of_set in names for name in of_set)
        assert all(entry.count == lacking[oracle.key(entry.value)] for entry in facets.missing)
        assert len(facets.missing) >= min(len(lacking), asked["missing"])


def _assert_warned(reply, oracle, options):
    named = fields_named(options.get("filter", {})) | {
        *options.get("facets", {}).get("metadata", ())
    }
    named |= {options["sort"].removeprefix("-")} if "sort" in options else set()
    stored = [metadata for _, metadata in oracle.sets.values()]
    absent = [name for name in named if not any(has(metadata, name) for metadata in stored)]
    codes = [warning.code for warning in reply.warnings]
    assert codes.count("unknown_field") == len(absent)


def assert_agrees(collection, oracle, elements, **options):
    """The search gives what brute force gives, in the right order, over all its pages.

    Here `changed_since` picks one of the versions that earlier searches gave.
    """
    if "changed_since" in options:
        versions = [0, *oracle.written_since]
        options["changed_since"] = versions[-1 - options["changed_since"] % len(versions)]
    first, hits = walk(collection, elements, **options)
    if "ask" in options:
        elements, options = spelt_out(elements, options)
        assert first.read_as.elements == elements
    expected = oracle.search(elements, **options)
    # A text's vector differs in its last digits with the batch that it was embedded in.
    margin = 1e-4 if oracle.settings["kind"] == "text" else 1e-9
    place = {id: number for number, id in enumerate(oracle.sets)}
    closest = options.get("closest", False)
    if first.version:
        oracle.written_since.setdefault(first.version, set())
    _assert_warned(first, oracle, options)
    lead = dict.fromkeys(place, 0)
    if "sort" in options:
        lead = sort_places({id: held[1] for id, held in oracle.sets.items()}, options["sort"])
    for hit in hits:
        assert hit.score == (oracle.score(hit.id, **options) if options.get("prefer") else None)
        assert hit.unchecked == oracle.unchecked(hit.id, **options)
        if options.get("include_elements"):
            stored = oracle.sets[hit.id][0]
            assert list(map(oracle.key, hit.elements)) == list(map(oracle.key, stored))
    assert first.stats.sets == len(oracle.sets) >= first.stats.prefiltered >= first.stats.dominated
    if not options.get("verify", True):
        found = [hit.id for hit in hits]
        ranks = [(lead[hit.id], -(hit.score or 0), place[hit.id]) for hit in hits]
        assert set(found) >= set(expected) and ranks == sorted(set(ranks))
        assert first.guarantee == "superset" and all(hit.distance is None for hit in hits)
        return
    assert first.guarantee == "exact"
    if closest:
        best = sorted((missing, distance) for missing, _, distance in expected.values())
        best = best[: options.get("limit", 10)]
        assert [hit.missing for hit in hits] == [missing for missing, _ in best]
        assert [hit.distance for hit in hits] == pytest.approx([d for _, d in best], abs=margin)
        assert first.total is None
    else:
        assert sorted(hit.id for hit in hits) == sorted(expected)
        assert first.total == len(expected)
    ranks = [
        (
            lead[h.id],
            h.missing,
            -(h.score or 0),
            0 if closest else -h.matched,
            h.distance,
            place[h.id],
        )
        for h in hits
    ]
    assert ranks == sorted(set(ranks))
    for hit in hits:
        missing, matched, distance = expected[hit.id]
        assert (hit.missing, hit.matched) == (missing, matched)
        assert math.isclose(hit.distance, distance, abs_tol=margin)
        assert (hit.size, hit.metadata) == (len(oracle.sets[hit.id][0]), oracle.sets[hit.id][1])
        if options.get("explain"):
            _assert_explained(hit, options.get("relation") == "within", len(elements))
            _assert_preferred(hit, oracle, options)
    if "facets" in options:
        _assert_facets(first.facets, hits, oracle, elements, options)
    if oracle.settings["kind"] == "vector":
        assert first.unknown is None
    elif not closest:
        unknown = {oracle.key(entry.element) for entry in first.unknown}
        assert unknown == oracle.unknown(elements, **options)


def metric(http, name, **labels):
    """The sum of the service's samples that have these labels; None if there are none."""
    values = [
        sample.value
        for family in text_string_to_metric_families(http.get("/metrics").text)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]
    return sum(values) if values else None


def run(*arguments, check=True, **options):
    done = subprocess.run([ENFOLD, *map(str, arguments)], capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def client_of(url, process=None, probe="/readyz"):
    """Waits until the server is ready. The client's `process` is the server's."""

    def ready():
        assert process is None or process.poll() is None
        try:
            return client.get(probe).status_code == 200
        except httpx2.TransportError:
            return False

    with httpx2.Client(base_url=url, timeout=120, trust_env=False) as client:
        wait_until(ready)
        client.process = process
        yield client


@contextmanager
def serving(folder, *arguments, command="serve", under=()):
    """A client of a real server process on loopback."""
    port = free_port()
    server = subprocess.Popen(
        [*under, ENFOLD, command, "--data", folder, "--port", str(port), *arguments]
    )
    try:
        with client_of(f"http://127.0.0.1:{port}", server) as client:
            yield client
    finally:
        server.terminate()
        server.wait(60)
