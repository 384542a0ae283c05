"""The Embeddings panel's Use page."""

from seqstudio.ui.panels.embed.page import EmbedPage

__all__ = ["EmbedPage"]
