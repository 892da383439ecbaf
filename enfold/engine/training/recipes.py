"""The recipe of each encoder. Those that have nothing to learn are here."""

from collections.abc import Iterator

import numpy as np

from enfold.engine.kinds.vectors.kind import MOST_DIMENSIONS_FOR_HATS
from enfold.engine.protocols import Encoder
from enfold.engine.training.hats import HatRecipe
from enfold.engine.training.study import Recipe, Study
from enfold.engine.training.tables import TextRecipe, TokenRecipe
from enfold.engine.training.vectors import CellRecipe
from enfold.model.encoders.dense import DENSE_WIDTH
from enfold.model.encoders.dense_table import DenseTableEncoder
from enfold.model.encoders.table import TableEncoder
from enfold.schema.collections import NETWORKS

LEAST_FREE_COORDINATES = 16  # for the terms that come before the next training
SKEWS = (256, 64, 16, 4, 1)  # of a projection, to try


class OneHotRecipe(Recipe):
    def starts(self) -> Iterator[Encoder]:
        settings, terms = self._study.settings, len(self._study.snapshot.frequencies)
        width = max(settings.encoder.width or 0, terms + max(LEAST_FREE_COORDINATES, terms // 8))
        table = np.arange(terms, dtype=np.int32)[:, None]
        yield TableEncoder(table, terms, width, bool(settings.multiset))


class ProjectionRecipe(Recipe):
    def starts(self) -> Iterator[Encoder]:
        choice = self._study.settings.encoder
        for skew in SKEWS:
            yield DenseTableEncoder.projection(choice.width or DENSE_WIDTH, choice.summed, skew)


def recipe_for(study: Study, device: str) -> Recipe:
    name, kind = study.settings.encoder.name, study.settings.kind
    if name in NETWORKS:
        from enfold.engine.training import networks  # It loads torch.

        network = networks.TextNetworkRecipe if kind == "text" else networks.VectorNetworkRecipe
        return network(study, device)
    if name != "masnet":
        return (OneHotRecipe if name == "onehot" else ProjectionRecipe)(study, device)
    if kind in ("token", "text"):
        return (TextRecipe if kind == "text" else TokenRecipe)(study, device)
    has_few_axes = (study.settings.dim or 0) <= MOST_DIMENSIONS_FOR_HATS
    return (HatRecipe if has_few_axes else CellRecipe)(study, device)
