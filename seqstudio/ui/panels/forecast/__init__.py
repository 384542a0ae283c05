"""The Forecast panel."""
