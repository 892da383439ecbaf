"""The parts of a reply: its hits, its facets, its cursor and its warnings."""
