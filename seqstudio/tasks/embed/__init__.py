"""Train word vectors, and explore those of any model."""
