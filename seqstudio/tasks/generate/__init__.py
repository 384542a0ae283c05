"""Continue a seed with a model trained here, or with SmolLM2."""
