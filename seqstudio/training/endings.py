"""TRANSITIONAL: the former home of these names."""

from seqstudio.training.checkpoints import KEPT as KEPT
from seqstudio.training.checkpoints import LOOP as LOOP
from seqstudio.training.checkpoints import PARTS as PARTS
from seqstudio.training.runs import DIVERGED as DIVERGED
from seqstudio.training.runs import OPENINGS as OPENINGS
