"""Classify texts and sensor recordings."""
