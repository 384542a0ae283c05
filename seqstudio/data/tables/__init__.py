"""Spreadsheets to evenly spaced series."""
