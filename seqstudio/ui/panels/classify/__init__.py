"""The Classify panel's Use page."""

from seqstudio.ui.panels.classify.page import ClassifyPage

__all__ = ["ClassifyPage"]
