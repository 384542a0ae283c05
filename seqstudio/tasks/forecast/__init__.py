"""Forecast series, with bands and a walk-forward error."""
