"""Sets on their way into SQL, a batch at a time."""
