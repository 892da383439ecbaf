"""What words mean: the built-in lexicons, a collection's own, and the graph that joins them."""
