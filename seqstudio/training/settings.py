"""The settings that the training of every task shares."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from seqstudio.core.settings import ReadOptions, setting

Minutes = Annotated[
    float,
    setting(
        "Minutes",
        "The longest that training may take; 0 for no limit.",
        "No limit",
        ge=0,
        le=10_080,
    ),
]
LearningRate = Annotated[
    float, setting("Learning rate", "The size of each update, at its peak.", gt=0, le=100)
]
WarmupSteps = Annotated[
    int, setting("Warm-up steps", "Steps over which the learning rate rises.", ge=0, le=100_000)
]
Dropout = Annotated[
    float, setting("Dropout", "The share of units silenced, against overfitting.", ge=0, le=0.9)
]
AutomaticDropout = Annotated[
    float | None,
    setting("Dropout", "Auto drops more, the more often the data is seen.", "Auto", ge=0, le=0.9),
]
BatchSize = Annotated[int, setting("Batch size", "Examples in each step.", ge=1, le=4096)]
Width = Annotated[int, setting("Width", "Units in each layer.", ge=8, le=4096)]
Layers = Annotated[int, setting("Layers", "How many layers are stacked.", ge=1, le=8)]
EmbeddingSize = Annotated[
    int, setting("Embedding size", "Numbers that stand for each token.", ge=4, le=2048)
]
VocabularySize = Annotated[
    int,
    setting("Vocabulary size", "The most words or word pieces to learn.", ge=100, le=60_000),
]
LabelSmoothing = Annotated[
    float, setting("Label smoothing", "Discourages overconfidence.", ge=0, le=0.5)
]
StartFrom = Annotated[
    str, setting("Start from", "A model to go on from. It is left as it is.", "Scratch")
]
TestShare = Annotated[
    float, setting("Test share", "Data held out for the final score.", gt=0, le=0.4)
]
ValidationShare = Annotated[
    float, setting("Validation share", "Data held out to choose the best weights.", gt=0, le=0.4)
]
Epochs = Annotated[
    int,
    setting(
        "Epochs", "The most passes over the data; 0 for no limit.", "No limit", ge=0, le=100_000
    ),
]


class TrainSettings(ReadOptions):
    """What the training of any model takes."""

    minutes: Minutes = 10
    epochs: Epochs = 0
    random_seed: Annotated[
        int, setting("Random seed", "Fixes the split, first weights and order.", ge=0, lt=2**31)
    ] = 0
    use_all_data: Annotated[
        bool, setting("Use all the data", "Train on the held-out parts too, with no test score.")
    ] = False
    folds: Annotated[
        int, setting("Folds", "Parts for cross-validation; 0 for one usual split.", ge=0, le=50)
    ] = 0
    fold: Annotated[int, setting("Fold", "The part to validate on, from 0.", ge=0, le=49)] = 0

    @model_validator(mode="after")
    def _is_one_of_the_folds(self) -> Self:
        if self.folds == 1 or self.fold >= max(self.folds, 1):
            raise ValueError("Set folds to 2 or more, and fold to less than that")
        return self

    @model_validator(mode="after")
    def _has_an_end(self) -> Self:
        limits = [key for key in ("minutes", "epochs", "steps") if key in type(self).model_fields]
        if not any(getattr(self, key) for key in limits):
            raise ValueError(f"Training would never end: set {' or '.join(limits)} above 0")
        return self


class NetworkSettings(TrainSettings):
    """The options that the training loop gives to every network."""

    steps: Annotated[
        int,
        setting(
            "Steps", "The most updates to make; 0 for no limit.", "No limit", ge=0, le=100_000_000
        ),
    ] = 0
    optimizer: Annotated[
        Literal["adamw", "adam", "rmsprop", "sgd"],
        setting("Optimiser", "The rule that turns gradients into updates."),
    ] = "adamw"
    learning_rate: LearningRate = 0.003
    schedule: Annotated[
        Literal["linear", "cosine", "constant"],
        setting("Schedule", "How the learning rate falls as the time or steps run out."),
    ] = "linear"
    warmup_steps: WarmupSteps = 20
    clip_norm: Annotated[
        float,
        setting("Gradient clipping", "The largest gradient norm; 0 for off.", "Off", ge=0, le=1000),
    ] = 1.0
    dropout: Dropout = 0.1
    weight_decay: Annotated[
        float, setting("Weight decay", "How strongly AdamW shrinks weights.", ge=0, le=1)
    ] = 0.05
    l1: Annotated[float, setting("L1 penalty", "Pushes weights to zero.", ge=0, le=1)] = 0.0
    l2: Annotated[float, setting("L2 penalty", "Keeps weights small.", ge=0, le=1)] = 0.0
    average_weights: Annotated[
        bool, setting("Average weights", "Validate and keep a running average of the weights.")
    ] = True
    early_stopping: Annotated[
        bool, setting("Early stopping", "End when the validation loss stops falling.")
    ] = True
    patience: Annotated[
        int, setting("Patience", "Validation checks without gain before ending.", ge=1, le=1000)
    ] = 12
    restore_best: Annotated[
        bool, setting("Keep best weights", "Keep the best weights rather than the last.")
    ] = True
    keep_last: Annotated[
        bool, setting("Also keep last weights", "Save them as a second model, to compare.")
    ] = False
    validation_share: ValidationShare = 0.1
    test_share: TestShare = 0.1
    half_precision: Annotated[
        bool, setting("Half-size weights", "Store the weights as float16.")
    ] = False
