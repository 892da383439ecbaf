"""Keeping a collection equal to a table or a query in another database."""
