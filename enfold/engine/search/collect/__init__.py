"""The collectors: counts, a page of hits, and facets."""
