"""Vectors, which match within a distance or above a cosine."""
