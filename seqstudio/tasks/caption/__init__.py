"""Describe photos: with VGG16 and a decoder trained here, or with SmolVLM."""
