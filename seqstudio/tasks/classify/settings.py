"""The classifiers on offer, and the settings with which one is trained."""

from typing import Annotated, Literal

from seqstudio.core.settings import setting
from seqstudio.data.labelled.examples import LabelledReading
from seqstudio.training.settings import (
    BatchSize,
    Dropout,
    EmbeddingSize,
    Epochs,
    Layers,
    LearningRate,
    Minutes,
    NetworkSettings,
    TestShare,
    ValidationShare,
    Width,
)

TEXT_NETWORKS = {
    "bag-mlp": "Bag of words, MLP",
    "dense": "Embedding, dense",
    "cnn": "CNN",
    "multi-cnn": "Multi-headed CNN",
    "rnn": "Simple RNN",
    "gru": "GRU",
    "lstm": "LSTM",
    "cnn-lstm": "CNN-LSTM",
}
SENSOR_NETWORKS = {
    "cnn": "CNN",
    "multi-cnn": "Multi-headed CNN",
    "cnn-lstm": "CNN-LSTM",
    "conv-lstm": "ConvLSTM",
    "lstm": "LSTM",
}
# In the order in which `auto` prefers them, where validation cannot tell them apart.
CLASSICS = {
    "svm": "SVM",
    "extra-trees": "Extra trees",
    "forest": "Random forest",
    "boosting": "Boosting",
    "knn": "Nearest neighbours",
    "bagging": "Bagging",
    "bayes": "Naive Bayes",
    "tree": "Decision tree",
}
TITLES = {"bag-linear": "Bag of words, linear"} | TEXT_NETWORKS | SENSOR_NETWORKS | CLASSICS


class ClassifySettings(LabelledReading, NetworkSettings):
    """How a classifier's data is read and prepared, and how it is trained."""

    model: Annotated[
        Literal[
            "auto",
            "bag-linear",
            "bag-mlp",
            "dense",
            "cnn",
            "multi-cnn",
            "rnn",
            "gru",
            "lstm",
            "cnn-lstm",
            "conv-lstm",
            "svm",
            "extra-trees",
            "forest",
            "boosting",
            "knn",
            "bagging",
            "bayes",
            "tree",
        ],
        setting(
            "Model",
            "Auto tries several and keeps the best. From ConvLSTM on, they are for sensors only.",
            titles=TITLES,
        ),
    ] = "auto"
    lowercase: Annotated[bool, setting("Lower case", "Take “Good” and “good” for one word.")] = True
    punctuation: Annotated[bool, setting("Keep punctuation", "Each mark counts as a word.")] = True
    strip_html: Annotated[bool, setting("Remove HTML", "Leave out tags such as <br>.")] = True
    stop_words: Annotated[
        bool, setting("Remove stop words", "Leave out common English words, but not negations.")
    ] = False
    stemming: Annotated[
        Literal[
            "none",
            "english",
            "german",
            "french",
            "spanish",
            "italian",
            "portuguese",
            "dutch",
            "russian",
        ],
        setting("Stemming", "Cut words down to their stems, by the rules of a language."),
    ] = "none"
    ngrams: Annotated[
        int, setting("Longest n-gram", "Runs of words that a bag of words counts.", ge=1, le=4)
    ] = 2
    min_count: Annotated[
        int, setting("Least count", "Words in fewer texts are left out.", "Auto", ge=0, le=1000)
    ] = 0
    hashing: Annotated[
        int, setting("Hash buckets", "Hash the words, and store none.", "Off", ge=0, le=2**20)
    ] = 0
    extra_features: Annotated[
        bool, setting("Extra features", "Add length, capitals, digits and punctuation to a bag.")
    ] = False
    scoring: Annotated[
        Literal["tf-idf", "binary", "count", "frequency"],
        setting(
            "Word scoring", "What a bag of words records for each.", titles={"tf-idf": "TF-IDF"}
        ),
    ] = "tf-idf"
    sentence_vectors: Annotated[
        bool, setting("Use MiniLM", "Let Auto try the sentence vectors of MiniLM, for English.")
    ] = True
    vectors: Annotated[
        str,
        setting("Word vectors", "A GloVe or word2vec file, or a model, to start from.", "Learned"),
    ] = ""
    tune_vectors: Annotated[bool, setting("Tune the vectors", "Off keeps given ones frozen.")] = (
        True
    )
    embedding: EmbeddingSize = 64
    width: Width = 64
    layers: Layers = 1
    bidirectional: Annotated[
        bool, setting("Bidirectional", "Recurrent layers also read backwards.")
    ] = False
    recurrent_dropout: Annotated[
        float, setting("Recurrent dropout", "Dropout on the recurrent state.", ge=0, le=0.9)
    ] = 0.0
    max_length: Annotated[
        int, setting("Longest text", "Words that a sequence network reads.", ge=4, le=4096)
    ] = 300
    batch_size: BatchSize = 32
    minutes: Minutes = 10
    epochs: Epochs = 0
    learning_rate: LearningRate = 0.003
    dropout: Dropout = 0.3
    validation_share: ValidationShare = 0.1
    test_share: TestShare = 0.15
