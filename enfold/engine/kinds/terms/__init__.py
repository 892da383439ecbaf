"""Tokens and texts. Both are stored as terms: the numbers that a vocabulary gives them."""
