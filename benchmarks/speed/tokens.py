"""Tokens: retail baskets, and MSNBC visits as multisets."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.servers import Connection, http_server, postgres
from benchmarks.speed import stages
from benchmarks.speed.ours import Enfold
from benchmarks.speed.report import Report, Times, timed, verify
from benchmarks.speed.systems import Cost, Embedded, Entry
from benchmarks.speed.term_peers import Lance, Postgres, Qdrant, RarestElement, Roaring
from benchmarks.speed.terms import Corpus, Terms

LAYER, SEARCH, HTTP = "Enfold, index layer", "Enfold, `Collection.search`", "Enfold, HTTP"
CONNECT, POSTGRES = "Enfold, `enfold.connect`", "PostgreSQL, GIN"


class Outcome(NamedTuple):
    contains: Times  # for the first sort of query
    within: Times
    cost: Cost


def beside_peers(
    report: Report,
    scratch: Path,
    corpus: Corpus,
    sorts: dict[str, list[Terms]],
    pantries: list[Terms],
    libraries: Sequence[type[Embedded]] = (Roaring, Qdrant, Lance),
    **settings: Any,
) -> Outcome:
    report.heading(corpus.name)
    ours = Enfold.of(scratch, corpus, **settings)
    peers = [peer.of(scratch, corpus) for peer in libraries]
    contains, within = [], {}
    with postgres() as connection, ours.served() as port:
        server = Postgres(connection, corpus)
        entries = {LAYER: ours.index_layer(), SEARCH: ours.entry()}
        entries |= {peer.name: Entry.of(peer) for peer in peers}
        entries |= {HTTP: ours.over_http(port), CONNECT: ours.connected(port)}
        entries[POSTGRES] = server.entry("@>")
        for sort, queries in sorts.items():
            truths = list(map(corpus.containing, queries))
            server.tune(entries[POSTGRES], queries[:100])
            contains.append(report.race(f"contains {sort}", entries, queries, truths, 2))
        if pantries:
            entries = {
                SEARCH: ours.entry(relation="within"),
                RarestElement.name: Entry.of(RarestElement.of(scratch, corpus)),
                HTTP: ours.over_http(port, relation="within"),
                POSTGRES: server.entry("<@"),
            }
            truths = list(map(corpus.within, pantries))
            server.tune(entries[POSTGRES], pantries[:2])
            within = report.race(f"within {len(pantries[0])} tokens", entries, pantries, truths, 1)
        served = server.cost()
    asked = next(iter(sorts.values()))
    costs = {system.name: system.cost(asked) for system in (ours, *peers)}
    report.costs(costs | {server.name: served})
    return Outcome(contains[0], within, costs[ours.name])


def _ratio(seconds: Times, one: str, other: str) -> float:
    return float(seconds[one].mean() / seconds[other].mean())


def one_million(report: Report, scratch: Path, corpus: Corpus) -> Outcome:
    sorts = {
        "2–4 tokens of a set": corpus.subsets(1000, 2, 4),
        "2–3 of the 12 commonest": corpus.common(30),
        "the 2 rarest of a set": corpus.rare(100),
        "12–20 tokens of a set": corpus.subsets(100, 12, 20),
    }
    contains, within, cost = outcome = beside_peers(
        report, scratch, corpus, sorts, corpus.unions(50, 35)
    )
    report.plotted |= {f"{corpus.name}: contains": contains, f"{corpus.name}: within": within}
    better = min(_ratio(contains, peer.name, SEARCH) for peer in (Qdrant, Lance))
    theirs, ours = (np.quantile(contains[name], [0.5, 0.99]) for name in (POSTGRES, HTTP))
    report.at_most("contains: index layer / pyroaring", _ratio(contains, LAYER, Roaring.name), 3)
    report.at_most(
        "contains: `Collection.search` / pyroaring", _ratio(contains, SEARCH, Roaring.name), 3
    )
    report.at_least("contains: the better of Qdrant and LanceDB / `Collection.search`", better, 5)
    report.at_least("contains: PostgreSQL / HTTP", _ratio(contains, POSTGRES, HTTP), 4.5)
    report.at_least("contains: PostgreSQL / HTTP, at p50", theirs[0] / ours[0], 1.5)
    report.at_least("contains: PostgreSQL / HTTP, at p99", theirs[1] / ours[1], 15)
    report.at_least(
        "contains: PostgreSQL / `enfold.connect`", _ratio(contains, POSTGRES, CONNECT), 1
    )
    report.at_most(
        "contains: `enfold.connect` / `http.client`", _ratio(contains, CONNECT, HTTP), 1.3
    )
    report.at_least(
        "within: PostgreSQL / `Collection.search`", _ratio(within, POSTGRES, SEARCH), 300
    )
    rarest = _ratio(within, SEARCH, RarestElement.name)
    report.at_most("within: `Collection.search` / a rarest-element index", rarest, 2)
    report.at_least("within: PostgreSQL / HTTP", _ratio(within, POSTGRES, HTTP), 500)
    report.at_most("memory for each set of tokens", cost.memory / corpus.sets.rows, 200, " bytes")
    return outcome


def overheads(report: Report, scratch: Path, corpus: Corpus) -> None:
    """Of HTTP and of near misses, and what each encoder and stage buys."""
    report.heading(f"{corpus.name}: Enfold's parts")
    ours, queries = Enfold.of(scratch, corpus), corpus.subsets(1000, 2, 4)
    truths = list(map(corpus.containing, queries))
    variants = {
        "trained": ours,
        "untrained": Enfold.of(scratch, corpus, "untrained", auto_train=False),
        "`onehot`": Enfold.of(scratch, corpus, "onehot", encoder={"name": "onehot"}),
    }
    entries = {name: variant.index_layer() for name, variant in variants.items()}
    entries[Roaring.name] = Entry.of(Roaring.of(scratch, corpus))
    verify(entries, queries, truths)
    seconds = timed(entries, queries, 3)
    report.relative("index layer by encoder", {name: seconds[name] for name in variants})
    ratio = _ratio(seconds, "`onehot`", Roaring.name)
    report.at_most("contains: index layer with `onehot` / pyroaring", ratio, 1.5)
    stages.switch_off(report, ours.entry, queries[:100], truths[:100])

    with (
        ours.served() as port,
        http_server("uvicorn", "benchmarks.servers:empty", "--no-access-log") as (empty, _),
    ):
        entries = {HTTP: ours.over_socket(port)}
        verify(entries, queries, truths)
        entries["an empty FastAPI route"] = entries[HTTP]._replace(ask=Connection(empty).search)
        seconds = timed(entries, queries, 3)
    served, floor = map(np.median, seconds.values())
    report.at_most("contains: HTTP / an empty route, at p50", served / floor, 1.5)

    queries, truths = corpus.subsets(300, 4, 4), []
    for met in map(corpus.met, queries):
        truths.append(np.concatenate([np.flatnonzero(met == 4), np.flatnonzero(met == 3)]))
    entries = {"`max_missing: 1`": ours.entry(max_missing=1)}
    verify(entries, queries, truths)
    verify({"": ours.entry()}, queries, list(map(corpus.containing, queries)))
    seconds = timed(entries | {"plain": ours.entry()}, queries, 3)
    report.at_most("`max_missing: 1` / plain", _ratio(seconds, "`max_missing: 1`", "plain"), 5)
    for variant in variants.values():
        variant.close()


def ten_million(report: Report, scratch: Path, small: Corpus, large: Corpus) -> None:
    queries = small.subsets(200, 2, 4)
    libraries = (Roaring, Lance)  # Qdrant would take ten minutes to build, and is slower than both.
    sorts = {"2–4 tokens of a set": queries}
    cost = beside_peers(report, scratch, large, sorts, [], libraries).cost
    both = {corpus.name: Enfold.of(scratch, corpus) for corpus in (small, large)}
    entries = {name: system.entry() for name, system in both.items()}
    verify({small.name: entries[small.name]}, queries, list(map(small.containing, queries)))
    seconds = timed(entries, queries, 5)
    report.at_most("10M sets / 1M, time", _ratio(seconds, large.name, small.name), 10)
    report.at_most("10M sets / 1M, memory", cost.memory / both[small.name].cost(queries).memory, 10)
    both[large.name].close()


def multisets(report: Report, scratch: Path, corpus: Corpus) -> None:
    sorts = {"2–6 visits of a user": corpus.subsets(50, 2, 6)}
    contains = beside_peers(report, scratch, corpus, sorts, [], multiset=True).contains
    report.plotted[f"{corpus.name}, multisets: contains"] = contains
