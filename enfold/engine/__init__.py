"""Collections: the SQL store, the index that follows it, searching and training."""
