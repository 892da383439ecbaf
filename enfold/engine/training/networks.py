"""Training the paper's networks, over vectors or over the embeddings of texts."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from enfold.engine.kinds.vectors.query import VectorQuery
from enfold.engine.protocols import Encoder
from enfold.engine.training.study import LEARNING, Entrant, Recipe, Study
from enfold.index import geometry
from enfold.index.layout import same_arrays
from enfold.model.encoders.dense import DENSE_WIDTH
from enfold.model.encoders.dense_table import DenseTableEncoder
from enfold.model.gpu.device import choose_device
from enfold.model.nn.checkpoints import from_bytes
from enfold.model.nn.descent import Descent
from enfold.model.nn.export import export
from enfold.model.nn.masnet import MASNet, pad
from enfold.model.nn.pairs import hinge
from enfold.schema.arrays import Array, Ragged
from enfold.schema.errors import InvalidInput

DEFAULT_HIDDEN = (64,)
LIT_SHARES = (0.02, 0.2, 0.9)  # of the elements that light a coordinate at the start, to try
NUMBERS_PER_STEP = 1 << 21
SETS_PER_STEP = 4, 64


class NetworkRecipe(Recipe):
    """Each step uses the other sets of its batch as a query's negatives."""

    exam_size = 500
    rounds, steps_per_round = 8, 100
    rate, margin = 3e-3, 0.1

    def __init__(self, study: Study, device: str) -> None:
        super().__init__(study, device)
        self._width = study.settings.encoder.width or DENSE_WIDTH
        self._started: list[tuple[Encoder, MASNet]] = []

    @abstractmethod
    def _points(self, elements: Array) -> Array:
        """What the network sees of stored elements."""

    @abstractmethod
    def _served(self, net: MASNet) -> Encoder: ...

    @abstractmethod
    def _floors(self, net: MASNet, rows: Array) -> tuple[Tensor, Array]:
        """Floors of queries drawn from the rows, and a mask [queries, rows] of the negatives."""

    def _batch(self, times: int = 1) -> tuple[Array, Ragged]:
        """Rows and their points. A huge set is cut short, so that a step's work has a bound."""
        sets, (fewest, most) = self._study.sets, SETS_PER_STEP
        room = NUMBERS_PER_STEP // self._width
        count = int(np.clip(room / sets.sizes[sets.sizes > 0].mean(), fewest, most))
        rows = self._study.sources(LEARNING, times * count)
        return rows, Ragged.of([self._points(sets.row(row)[: 4 * room // count]) for row in rows])

    def starts(self) -> Iterator[Encoder]:
        choice, rng = self._study.settings.encoder, self._study.rng
        sample = torch.tensor(rng.permutation(self._batch(4)[1].values)[:4096])
        hidden = DEFAULT_HIDDEN if choice.hidden is None else choice.hidden
        for lit in LIT_SHARES:
            net = MASNet(
                sample.shape[1],
                self._width,
                choice.name,
                hidden=hidden,
                pooling="sum" if choice.summed else "max",
            )
            generator = torch.Generator().manual_seed(int(rng.integers(2**32)))
            net.calibrate(sample, lit, generator, rising=lit > 0.5)
            self._started.append((self._served(net), net))
            yield self._started[-1][0]

    def improve(self, start: Entrant, step_taken: Callable[[], bool]) -> Iterator[Entrant]:
        arrays = start.coder.encoder.arrays()
        net = next(net for served, net in self._started if same_arrays(served.arrays(), arrays))
        descent = Descent(net.to(choose_device(self._device)), self.rate, 0.85, step_taken)

        def loss() -> Tensor:
            rows, sets = self._batch()
            device = net.origin.device
            values = net.phi(torch.tensor(sets.values, device=device))
            codes = net.pool(*pad(torch.split(values, sets.sizes.tolist())))
            floors, lacking = self._floors(net, rows)
            losses = hinge(floors[:, None], codes, codes.new_zeros(()), self.margin)
            return (losses * torch.tensor(lacking, device=device)).mean()

        for _ in range(self.rounds):
            descent.round(loss, self.steps_per_round)
            yield self._study.enter(self._served(net))

    def adopt(self, weights: bytes) -> Encoder:
        """The serving form of a network that the caller trained."""
        net, name = from_bytes(weights), self._study.settings.encoder.name
        if net.variant != name:
            raise InvalidInput(
                f"weights: their activation is {net.variant}, and the collection's encoder is "
                f"{name}; create a collection with the encoder {net.variant}"
            )
        if net.dim != (dim := self._points(self._study.sets.values[:1]).shape[1]):
            raise InvalidInput(f"weights: take {net.dim} numbers, and the elements have {dim}")
        self._width = net.width
        return self._served(net)


class VectorNetworkRecipe(NetworkRecipe):
    def _points(self, elements: Array) -> Array:
        return geometry.unit(elements) if self._study.cosine else elements

    def _served(self, net: MASNet) -> Encoder:
        return export(net, self._batch(4)[1])

    def _floors(self, net: MASNet, rows: Array) -> tuple[Tensor, Array]:
        queries: list[VectorQuery] = self._study.queries(rows)
        padded = pad([query.balls[0] for query in queries])
        points, mask = (tensor.to(net.origin.device) for tensor in padded)
        tolerance = float(queries[0].balls[1][0])
        return net.floor(points, mask, tolerance=tolerance), rows[:, None] != rows


class TextNetworkRecipe(NetworkRecipe):
    """A text's stand-ins are known by name, so its floor is φ itself."""

    def _points(self, elements: Array) -> Array:
        points: Array = self._study.text_vectors[elements]
        return points

    def _served(self, net: MASNet) -> Encoder:
        network = export(net, self._batch(4)[1])
        vectors = self._study.text_vectors
        pieces = np.array_split(vectors, 1 + len(vectors) // 1024)
        table = np.concatenate([network.phi(piece) for piece in pieces])
        return replace(DenseTableEncoder.projection(net.width, network.summed, 64), table=table)

    def _floors(self, net: MASNet, rows: Array) -> tuple[Tensor, Array]:
        sets = self._study.sets.take(rows)
        terms = np.unique(self._study.rng.choice(sets.values, 2 * len(rows)))
        held = np.logical_or.reduceat(terms[:, None] == sets.values, sets.offsets[:-1], axis=1)
        return net.phi(torch.tensor(self._points(terms), device=net.origin.device)), ~held
