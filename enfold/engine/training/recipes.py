"""Chooses how to train the encoder that a collection's settings name."""

from enfold.engine.kinds.terms.texts import TextKind
from enfold.engine.kinds.terms.tokens import TokenKind
from enfold.engine.kinds.vectors.kind import MOST_DIMENSIONS_FOR_HATS
from enfold.engine.training.hats import HatRecipe
from enfold.engine.training.study import Recipe, Study
from enfold.engine.training.tables import TextRecipe, TokenRecipe
from enfold.engine.training.variants import OneHotRecipe, ProjectionRecipe
from enfold.engine.training.vectors import CellRecipe
from enfold.schema.collections import NETWORKS


def _sparse_recipe(study: Study, device: str) -> Recipe:
    kind = study.kind
    if isinstance(kind, TextKind):
        return TextRecipe(study, kind.fan, device, kind.vocabulary.vectors)
    if isinstance(kind, TokenKind):
        return TokenRecipe(study, kind.fan, device)
    has_few_axes = (study.settings.dim or 0) <= MOST_DIMENSIONS_FOR_HATS
    return HatRecipe(study, device) if has_few_axes else CellRecipe(study, device)


def recipe_for(study: Study, device: str) -> Recipe:
    """The other encoders draw their queries as the default one does, so that leakages compare."""
    name, sparse = study.settings.encoder.name, _sparse_recipe(study, device)
    if name in NETWORKS:
        from enfold.engine.training import networks  # It loads torch.

        if isinstance(study.kind, TextKind):
            vectors = study.kind.vocabulary.vectors
            return networks.TextNetworkRecipe(study, sparse.draw, device, vectors)
        return networks.VectorNetworkRecipe(study, sparse.draw, device)
    if name == "masnet" or not isinstance(study.kind, TokenKind):
        return sparse
    return (OneHotRecipe if name == "onehot" else ProjectionRecipe)(study, sparse.draw)
