"""One reader for each format. None of them knows what a set is."""
