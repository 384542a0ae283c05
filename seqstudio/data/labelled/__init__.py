"""Texts and sensor recordings with their labels."""
