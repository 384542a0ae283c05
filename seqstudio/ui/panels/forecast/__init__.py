"""The Forecast panel's Use page."""

from seqstudio.ui.panels.forecast.page import ForecastPage

__all__ = ["ForecastPage"]
