"""Checking live answers and the index against SQL."""
