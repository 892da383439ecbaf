"""The metadata of a segment's sets, indexed for filters, sorting and facets."""
