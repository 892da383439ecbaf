"""Refusing a small file that would unpack to a huge one, before it does."""
