"""MASNet and the Gram layer as torch modules, and the NumPy forms in which encoders are served.

A name is loaded when it is first used, so that a search which needs no torch does not load it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from enfold.model.nn.checkpoints import load, save
    from enfold.model.nn.constructions import OneHot, RandomProjection, random_hats
    from enfold.model.nn.masnet import MASNet, MonotoneMLP, pad
    from enfold.model.nn.pairs import Score, excess, fit, hinge, score
    from enfold.model.theory import containment_distance, projection_width, width_bounds

__all__ = [
    "MASNet",
    "MonotoneMLP",
    "OneHot",
    "RandomProjection",
    "Score",
    "containment_distance",
    "excess",
    "fit",
    "hinge",
    "load",
    "pad",
    "projection_width",
    "random_hats",
    "save",
    "score",
    "width_bounds",
]

_SOURCES = ("theory", "nn.masnet", "nn.constructions", "nn.pairs", "nn.checkpoints")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for source in _SOURCES if name in __all__ else ():
            if value := getattr(import_module(f"enfold.model.{source}"), name, None):
                return value
        raise AttributeError(f"module 'enfold.model' has no attribute {name!r}")
