"""Saved searches, and which of them would find a new set."""
