"""TRANSITIONAL: the names that training/sharing.py imports."""

from seqstudio.tasks.forecast.windows import SERIES_FILE, SeriesInfo

SHAPE_FILE, Shape = SERIES_FILE, SeriesInfo
