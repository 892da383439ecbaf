"""A collection spread over shards: fronts that ask, and shards that hold the segments."""
