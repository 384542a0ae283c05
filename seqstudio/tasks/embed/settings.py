"""How word vectors are trained, and what they can be asked."""

from typing import Annotated, Literal

from seqstudio.core.settings import Settings, setting
from seqstudio.training.settings import Epochs, Minutes, TrainSettings


class EmbedSettings(TrainSettings):
    """How word2vec is trained."""

    method: Annotated[
        Literal["skip-gram", "cbow"],
        setting("Method", "Skip-gram is better with rare words and little text. CBOW is quicker."),
    ] = "skip-gram"
    dimensions: Annotated[
        int, setting("Dimensions", "Numbers that stand for each word.", ge=2, le=1024)
    ] = 100
    window: Annotated[
        int, setting("Window", "Words on each side that count as a word’s context.", ge=1, le=50)
    ] = 5
    min_count: Annotated[
        int,
        setting(
            "Least count",
            "Rarer words are left out. Auto keeps more of a short text.",
            "Auto",
            ge=0,
            le=10_000,
        ),
    ] = 0
    negatives: Annotated[
        int, setting("Negative samples", "Wrong words shown for each right one.", ge=1, le=50)
    ] = 5
    subsampling: Annotated[
        float,
        setting(
            "Subsampling", "Words commoner than this share are often skipped.", "Off", ge=0, le=0.1
        ),
    ] = 0.001
    lowercase: Annotated[bool, setting("Lower case", "Take “The” and “the” for one word.")] = True
    learning_rate: Annotated[
        float, setting("Learning rate", "The size of the first updates.", gt=0, le=0.5)
    ] = 0.025
    minutes: Minutes = 5
    epochs: Epochs = 15


class Query(Settings):
    """A sum of words, whose neighbours are wanted."""

    plus: tuple[str, ...]
    minus: tuple[str, ...] = ()
    top: Annotated[int, setting("Neighbours", "How many words to list.", ge=1, le=10_000)] = 10
