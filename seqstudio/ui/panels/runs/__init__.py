"""The Runs page."""

from seqstudio.ui.panels.runs.page import RunsPage

__all__ = ["RunsPage"]
