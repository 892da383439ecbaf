"""One search: plan it, execute it on each segment, and collect what matched."""
