"""TRANSITIONAL: the former home of these names."""

from seqstudio.training.loop import LossEvaluator as LossEvaluator
from seqstudio.training.loop import TrainStep as TrainStep
