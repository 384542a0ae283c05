"""The Translate panel's Use page."""

from seqstudio.ui.panels.translate.page import TranslatePage

__all__ = ["TranslatePage"]
