"""The Caption panel."""
