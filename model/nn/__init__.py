"""MASNet as torch modules, and their training."""
