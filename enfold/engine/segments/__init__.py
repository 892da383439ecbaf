"""The index of a collection: its segments, and how they keep up with SQL."""
