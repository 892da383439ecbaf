"""The layout of codes in which many coordinates are lit."""
