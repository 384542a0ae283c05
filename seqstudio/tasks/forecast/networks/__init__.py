"""Forecasting networks that are trained in Keras."""
