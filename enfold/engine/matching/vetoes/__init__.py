"""Reasons to refuse a pair that a source has made. Each is a `Veto`."""
