"""Choosing a device, and the dominance kernel that runs on it."""
