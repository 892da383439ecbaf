"""Reasons for two elements to match. Each is a `Source`, or a `WordMatcher`."""
