"""The search page, and the routes that only it uses."""
