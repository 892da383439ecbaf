"""Request and reply types, the exception tree, and the arrays that layers pass on."""
