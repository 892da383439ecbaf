"""Answering a whole file of queries."""
