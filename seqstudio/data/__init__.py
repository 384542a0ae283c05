"""Readers of the users' files, splits and exports."""
