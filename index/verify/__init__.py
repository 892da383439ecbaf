"""Verification: pairing the elements of a query with those of a candidate."""
