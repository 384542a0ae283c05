"""The Caption panel's Use page."""

from seqstudio.ui.panels.caption.page import CaptionPage

__all__ = ["CaptionPage"]
