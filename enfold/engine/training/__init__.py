"""Training an encoder on a sample of its collection, and swapping it in if it is better."""
