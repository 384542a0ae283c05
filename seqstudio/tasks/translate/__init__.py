"""Translate with a subword Transformer."""
