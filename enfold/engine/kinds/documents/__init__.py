"""Documents: texts that are kept whole, and searched as the sets of their passages."""
