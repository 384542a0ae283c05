"""The Embeddings panel."""
