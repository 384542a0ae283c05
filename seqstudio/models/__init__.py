"""Model folders, ready models and downloads."""
