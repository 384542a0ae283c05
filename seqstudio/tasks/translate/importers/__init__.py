"""Importing published translators, with a module for each kind of package."""
