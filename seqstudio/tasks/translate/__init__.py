"""Translate with models trained here, pretrained ones and imported ones."""
