"""Documents beside BM25 and one vector a document: quality, and the speed of ranking."""
