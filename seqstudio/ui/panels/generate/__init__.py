"""The Generate panel's Use page."""

from seqstudio.ui.panels.generate.page import GeneratePage

__all__ = ["GeneratePage"]
