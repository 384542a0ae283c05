"""The same tasks without a window."""
