"""TRANSITIONAL: the former home of these names."""

from seqstudio.training.studies import parse_ranges as parse_ranges
from seqstudio.training.studies import usual_keys as usual_keys
from seqstudio.training.studies import usual_range as usual_range
