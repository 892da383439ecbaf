"""What words mean: the built-in lexicons, a collection's own, and the graph that joins them."""

from enfold.engine.matching.lexicons.graph import ConceptGraph, graph_of
from enfold.engine.matching.lexicons.outlines import builtin

__all__ = ["ConceptGraph", "builtin", "graph_of"]
