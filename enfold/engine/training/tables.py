"""Training the table encoder of tokens and texts."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from enfold.engine.kinds.terms.coders import DEFAULT_WIDTH, TOKEN_FAN
from enfold.engine.kinds.terms.query import TermQuery
from enfold.engine.kinds.terms.tokens import TokenKind
from enfold.engine.matching.links import EQUAL, Links
from enfold.engine.training.study import LEARNING, Entrant, Recipe, Study
from enfold.index import bitmaps, neighbours
from enfold.index.lines import padded
from enfold.model.encoders.table import TableEncoder
from enfold.model.gpu.driver import gpu_of
from enfold.schema.arrays import NO_COORDINATE, Array, Ragged

OWNED_SHARES = (0.75, 0.5, 0.25)  # of the width, to try
SETS_PER_COORDINATE = 128
WIDEST = 8192  # enough for a full segment
SETS_PER_STRATUM = 8
HAT_HEIGHT = 8.0  # in logits


class _HardNegatives(NamedTuple):
    """Missing elements, and for each some sets that hold all the rest of its query."""

    stand_ins: Ragged
    rows: Ragged
    weights: Ragged  # how many such sets each row stands for


def _any_of(terms: Array, like: TermQuery) -> TermQuery:
    """A query of one element, which has these stand-ins."""
    linked = [Links.at_zero(terms, EQUAL)]
    return replace(like, elements=like.elements[:1], size=1, equals=None, linked=linked)


class TokenRecipe(Recipe):
    """Frequent terms own a coordinate. The others start evenly spread, and are trained."""

    exam_size = 2000
    rounds, queries_per_round, steps_per_round = 12, 2000, 16
    choices = 8
    rate = 0.1

    def __init__(self, study: Study, device: str) -> None:
        super().__init__(study, device)
        self._by_frequency = np.argsort(-study.snapshot.frequencies, kind="stable")
        self._width = study.settings.encoder.width or DEFAULT_WIDTH
        # A search reads whole columns, so codes widen as sets come, and columns stay short.
        useful = min(
            WIDEST, study.snapshot.count / SETS_PER_COORDINATE, 8 / 7 * len(self._by_frequency)
        )
        while study.settings.encoder.width is None and self._width < useful:
            self._width *= 2

    def _shared_coordinates(self, blank: TableEncoder, rare: Array) -> Array:
        """A coordinate in each bank for each rare term. `rare` has the commonest first."""
        deals = -(-len(rare) // blank.bank_size)
        order = np.tile(np.arange(blank.bank_size), (blank.fan, deals, 1))
        return self._study.rng.permuted(order, axis=2).reshape(blank.fan, -1)[:, : len(rare)].T

    def initial(self, owners: int, fan: int) -> TableEncoder:
        table = np.full((len(self._by_frequency), fan), NO_COORDINATE, np.int32)
        encoder = TableEncoder(table, owners, self._width, bool(self._study.settings.multiset))
        table[self._by_frequency[:owners], 0] = np.arange(owners)
        if len(rare := self._by_frequency[owners:]):
            table[rare] = (
                owners
                + encoder.bank_size * np.arange(fan)
                + self._shared_coordinates(encoder, rare)
            )
        return encoder

    def starts(self) -> Iterator[TableEncoder]:
        width, terms = self._width, len(self._by_frequency)
        for fan in sorted({cast(TokenKind, self._study.kind).fan, TOKEN_FAN}):
            most = width - max(fan, width // 8)  # Leaves shared coordinates for new terms.
            shared = (min(most, int(width * share)) for share in OWNED_SHARES)
            for owners in [terms] if terms <= most else dict.fromkeys(shared):
                yield self.initial(owners, fan)

    def _candidates(self, start: TableEncoder) -> tuple[Array, Array]:
        """The coordinates among which each term may choose in each bank, and its first logits."""
        draws = self._study.rng.integers(start.bank_size, size=(*start.table.shape, self.choices))
        candidates = start.owners + start.bank_size * np.arange(start.fan)[:, None] + draws
        candidates[..., 0] = start.table.clip(min=0)
        logits = np.zeros(candidates.shape)
        logits[..., 0] = 4
        return candidates, logits

    def _sampled(self, rows: Array) -> tuple[Array, Array]:
        """A few of the rows, and how many each of those stands for."""
        few = (
            self._study.rng.choice(rows, SETS_PER_STRATUM) if len(rows) > SETS_PER_STRATUM else rows
        )
        return few, np.full(len(few), len(rows) / len(few))

    def _mine(self, entrant: Entrant, encoder: TableEncoder) -> _HardNegatives | None:
        """Hard negatives: the sets that lack just one element of a query.

        Those that leak now and those that do not are sampled apart, since the first are few.
        """
        study = self._study
        stand_ins, rows, weights, everything = [], [], [], padded(entrant.parts[0].live)
        query: TermQuery
        for query in study.queries(study.sources(LEARNING, self.queries_per_round)):
            links = [Ragged(query.offsets, query.links.terms).row(at) for at in range(query.size)]
            rares = [terms[encoder.table[terms, 0] >= encoder.owners] for terms in links]
            if not any(map(len, rares)):
                continue
            alone = [_any_of(terms, query) for terms in links]
            holding = study.holders(entrant, alone, verifies=True)
            for at, rare in enumerate(rares):
                if not len(rare):
                    continue
                others = [everything, *holding[:at], *holding[at + 1 :]]
                near = np.bitwise_and.reduce(others) & ~holding[at]
                leaking = near & study.holders(entrant, [_any_of(rare, query)], verifies=False)[0]
                strata = [bitmaps.to_rows(some) for some in (leaking, near ^ leaking) if some.any()]
                if strata:
                    taken, stands_for = zip(*map(self._sampled, strata), strict=True)
                    stand_ins.append(rare)
                    rows.append(np.concatenate(taken))
                    weights.append(np.concatenate(stands_for))
        return _HardNegatives(*map(Ragged.of, (stand_ins, rows, weights))) if rows else None

    def improve(self, start: Entrant, step_taken: Callable[[], bool]) -> Iterator[Entrant]:
        import torch

        from enfold.model.gpu.device import choose_device
        from enfold.model.nn.descent import Descent
        from enfold.model.nn.local import TableMASNet

        study, device = self._study, choose_device(self._device)
        encoder = TableEncoder.from_arrays(start.coder.encoder.arrays())
        shared = study.sets.where(encoder.table[study.sets.values, 0] >= encoder.owners)
        net = TableMASNet(encoder, *self._candidates(encoder)).to(device)
        descent = Descent(net, self.rate, 1.0, step_taken)

        def indices(array: Array) -> torch.Tensor:
            return torch.tensor(array, dtype=torch.int64, device=device)

        def loss(negatives: _HardNegatives) -> torch.Tensor:
            batch = study.rng.permutation(negatives.rows.rows)[:512]
            wanted, rows, weights = (ragged.take(batch) for ragged in negatives)
            held = shared.take(rows.values)
            floors = net(indices(wanted.values), indices(wanted.row_of_value), len(batch))
            pairs = (rows.row_of_value, held.values, held.row_of_value)
            return net.hinge(floors, *map(indices, pairs)).dot(floors.new_tensor(weights.values))

        entrant = start
        for _ in range(self.rounds):
            if (negatives := self._mine(entrant, encoder)) is None:
                return
            descent.round(partial(loss, negatives), self.steps_per_round)
            encoder = net.export()
            entrant = study.enter(encoder)
            yield entrant


class TextRecipe(TokenRecipe):
    """Also tries one coordinate for a rare text: its k-means centre, which stand-ins share."""

    exam_size = 1500
    choices = 16
    rate = 0.3

    def _shared_coordinates(self, blank: TableEncoder, rare: Array) -> Array:
        if blank.fan > 1:
            return super()._shared_coordinates(blank, rare)
        vectors = self._study.text_vectors[rare]
        centres = neighbours.kmeans(vectors, blank.bank_size, gpu=gpu_of(self._device))
        return neighbours.knn(vectors, centres, 1)[1]

    def _candidates(self, start: TableEncoder) -> tuple[Array, Array]:
        """The nearest centres, each with a hat's height as its logit."""
        if start.fan > 1:
            return super()._candidates(start)
        vectors = self._study.text_vectors
        cells = start.table[:, 0] - start.owners
        centres = np.zeros((start.bank_size, vectors.shape[1]))
        np.add.at(centres, cells[cells >= 0], vectors[cells >= 0])
        centres /= np.bincount(cells[cells >= 0], minlength=start.bank_size).clip(min=1)[:, None]
        squared, nearest = neighbours.knn(vectors, centres, self.choices)
        distances = np.sqrt(squared.clip(min=0))
        hats = 1 - distances / distances[:, -1:].clip(min=1e-6)
        return start.owners + nearest[:, None], HAT_HEIGHT * hats[:, None]
