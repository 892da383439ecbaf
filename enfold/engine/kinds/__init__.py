"""What differs between tokens, texts and vectors. Searching and writing see only `base`."""
