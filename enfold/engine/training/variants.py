"""Fitting the encoders of terms that have nothing to learn: one-hot codes and projections."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from enfold.engine.protocols import Encoder
from enfold.engine.training.study import Entrant, Study
from enfold.model.encoders.dense import DENSE_WIDTH
from enfold.model.encoders.dense_table import DenseTableEncoder
from enfold.model.encoders.table import TableEncoder
from enfold.schema.arrays import Array

LEAST_FREE_COORDINATES = 16  # coordinates, for the terms that come before the next training
SKEWS = (256, 64, 16, 4, 1)  # of a projection, to try


class _Unlearned:
    exam_size = 300

    def __init__(self, study: Study, draw: Callable[[Array], Any]) -> None:
        self._study, self._draw = study, draw

    def draw(self, elements: Array) -> Any:
        return self._draw(elements)

    def improve(self, start: Entrant, step_taken: Callable[[], bool]) -> Iterator[Entrant]:
        return iter(())


class OneHotRecipe(_Unlearned):
    def starts(self) -> Iterator[Encoder]:
        settings, terms = self._study.settings, len(self._study.snapshot.frequencies)
        width = max(settings.encoder.width or 0, terms + max(LEAST_FREE_COORDINATES, terms // 8))
        table = np.arange(terms, dtype=np.int32)[:, None]
        yield TableEncoder(table, terms, width, bool(settings.multiset))


class ProjectionRecipe(_Unlearned):
    def starts(self) -> Iterator[Encoder]:
        choice = self._study.settings.encoder
        for skew in SKEWS:
            yield DenseTableEncoder.projection(choice.width or DENSE_WIDTH, choice.summed, skew)
