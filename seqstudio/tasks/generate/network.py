"""A recurrent language model."""

from seqstudio.core.task import Batch
from seqstudio.nn.network import Kit, Measure, Network, State, Tensor, tied_logits, token_loss
from seqstudio.nn.recurrent import RecurrentStack
from seqstudio.tasks.generate.settings import GenerateSettings


class LanguageNetwork(Network):
    def __init__(self, settings: GenerateSettings, vocabulary_size: int) -> None:
        super().__init__()
        kit = Kit(settings.random_seed)
        self.input_gain = settings.embedding**0.5
        self.embedding = kit.embedding(vocabulary_size, settings.embedding)
        self.dropout = kit.dropout(settings.dropout / 2)
        self.recurrent = RecurrentStack(
            kit,
            settings.cell,
            settings.embedding,
            settings.width,
            settings.layers,
            settings.dropout,
        )
        self.projection = kit.dense(settings.width, settings.embedding)

    def first_state(self, batch: Batch) -> State:
        return self.recurrent.zeros(len(batch[0]))

    def measure(self, batch: Batch, state: State, training: bool) -> Measure:
        inputs, targets = batch
        embedded = self.dropout(self.embedding(inputs) * self.input_gain, training=training)
        hidden, state = self.recurrent.run(embedded, state, training)
        return token_loss(self._logits(hidden), targets, state=state)

    def step(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        hidden, state = self.recurrent.step(self.embedding(tokens) * self.input_gain, state)
        return self._logits(hidden), state

    def _logits(self, hidden: Tensor) -> Tensor:
        return tied_logits(self.projection(hidden), self.embedding)
