"""The layout of codes in which few coordinates are lit."""
