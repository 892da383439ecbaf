"""Reading users' files into sets."""
