"""The parts of a reply: its hits, its cursor and its warnings."""
