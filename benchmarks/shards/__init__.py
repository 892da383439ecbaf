"""Shards on a Ray cluster of several nodes: what failures do, and what spreading costs."""
