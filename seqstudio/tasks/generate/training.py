"""Language models in training: a network from scratch, or SmolLM2 with LoRA."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.data.corpus import Corpus
from seqstudio.data.dataset import Batch, Split
from seqstudio.layers.lora import FrozenLlama, LoraLlama
from seqstudio.models import store
from seqstudio.models.decoding import sample
from seqstudio.models.downloads import fetch
from seqstudio.models.llama import SMOLLM2
from seqstudio.models.spec import Evaluation, Scores
from seqstudio.models.store import Assets
from seqstudio.models.vocabulary import TOKENIZER_FILE, Vocabulary
from seqstudio.tasks.generate.inference import NetworkModel, scoring_windows
from seqstudio.tasks.generate.metrics import as_baseline, ngram_scores, text_scores
from seqstudio.tasks.generate.model import prefix_of, target_texts
from seqstudio.tasks.generate.network import LanguageNetwork
from seqstudio.tasks.generate.settings import GenerateRequest, ResolvedSettings
from seqstudio.tasks.generate.smollm2 import MARKUP_TOKENS, SmolLM2
from seqstudio.training.loop import LossEvaluator
from seqstudio.training.task import DataLoaders, KerasModel
from seqstudio.training.warm_start import load_base_weights

_LEAST_STEPS_PER_EPOCH = 8
# More examples than this are seen too few times for a model to learn their order.
_MOST_SHUFFLED = 200_000
# Short rows make a check quick.
_VALIDATION_ROW, _VALIDATION_TOKENS, _LIVE_SCORE_CHARACTERS = 700, 24_000, 10_000

# SmolLM2 reads only a few hundred tokens a second, so it is checked on little and shows little.
_LORA_WINDOW, _LORA_VALIDATION_BATCHES, _LORA_SAMPLE_TOKENS = 256, 5, 32
_LORA_LIVE_SCORE_CHARACTERS, _CHUNK_TEXTS = 600, 1024
# The Train page lists the layers before the checkpoint has been downloaded.
_SMOLLM2_MATRICES = ((30, 576, 960), (30, 576, 576), (30, 576, 3072), (30, 1536, 576))


class TokenStream:
    """Training tokens in windows. `encoded` holds those of each passage, or of each example."""

    def __init__(self, encoded: Iterable[list[int]], settings: ResolvedSettings) -> None:
        self._ends: list[int] = []

        def each_token() -> Iterator[int]:
            for piece in encoded:
                self._ends.append(len(piece) + (self._ends[-1] if self._ends else 0))
                yield from piece

        self.tokens = np.fromiter(each_token(), np.int32)
        self._shuffled = settings.unit != "text" and len(self._ends) <= _MOST_SHUFFLED
        # A batch shrinks to fit a short text.
        per_step = max(2, len(self.tokens) // _LEAST_STEPS_PER_EPOCH)
        self._context = min(settings.context, per_step)
        self._rows = max(1, min(settings.batch_size, per_step // self._context))
        self.steps = max(1, len(self.tokens) // (self._rows * self._context))

    def epoch(self, random: np.random.Generator) -> Iterator[Batch]:
        """One pass. Each row reads on from where it stopped, so that the state carries over."""
        tokens, context = self.tokens, self._context
        if self._shuffled:
            pieces = np.split(tokens, self._ends[:-1])
            tokens = np.concatenate([pieces[index] for index in random.permutation(len(pieces))])
        starts = (
            random.integers(len(tokens)) + np.arange(self._rows)[:, None] * self.steps * context
        )
        for step in range(self.steps):
            window = tokens[(starts + step * context + np.arange(context + 1)) % len(tokens)]
            yield window[:, :-1], window[:, 1:]


class ScratchTraining(KerasModel[Corpus]):
    """A `LanguageNetwork` in training."""

    def __init__(self, settings: ResolvedSettings, assets: Assets) -> None:
        self._settings = settings
        self.network = LanguageNetwork(settings, len(Vocabulary.from_json(assets[TOKENIZER_FILE])))
        self.model = NetworkModel(settings.unit, assets, self.network.graphs())

    def warm_start(self, name: str) -> None:
        load_base_weights(name, self.network, self.model.vocabulary)

    def data_loaders(self, split: Split[Corpus], monitor: Monitor) -> DataLoaders:
        model, by_character = self.model, self._settings.tokens == "character"
        encoded = model.vocabulary.encode_all(target_texts(split.train, model.unit), monitor)
        train = TokenStream(encoded, self._settings)
        validation = model.windows(split.validation, _VALIDATION_ROW, monitor)
        del validation[1 + _VALIDATION_TOKENS // validation[0][0].size :]
        live = split.validation.opening(_LIVE_SCORE_CHARACTERS)
        request = _sample_request(split.validation, model.unit, 200 if by_character else 60)
        return DataLoaders(
            train.epoch,
            train.steps,
            lambda: validation,
            partial(model.predict, request),
            lambda monitor: model.evaluate(live, monitor, _VALIDATION_ROW).scores,
            "characters" if by_character else "tokens",
            partial(ngram_scores, split, model.unit),
        )

    def evaluate(self, data: Corpus, monitor: Monitor) -> Evaluation:
        return self.model.evaluate(data, monitor)


class LoraTraining(KerasModel[Corpus]):
    """SmolLM2 as it is fine-tuned. Its test score is taken on CTranslate2, where it is used."""

    def __init__(self, settings: ResolvedSettings) -> None:
        self._settings, self._unit = settings, settings.unit
        self.network = LoraLlama(
            _SMOLLM2_MATRICES, settings.rank, settings.dropout, settings.random_seed
        )
        self._evaluator = LossEvaluator(self.network)

    def warm_start(self, name: str) -> None:
        self.network.load_state_dict(store.find(name).weights())

    def data_loaders(self, split: Split[Corpus], monitor: Monitor) -> DataLoaders:
        for file in SMOLLM2.files:
            fetch(file, monitor)
        monitor.phase("Loading SmolLM2")
        self._tokenizer = SMOLLM2.tokenizer()
        self._prefix = self._tokenizer.encode(prefix_of(self._unit)).ids
        self.network.llama = FrozenLlama(
            *SMOLLM2.arrays(),
            head_width=SMOLLM2.head_width,
            rotary_base=SMOLLM2.rotary_base,
            norm_epsilon=SMOLLM2.norm_epsilon,
        )
        train = TokenStream(self._encode(split.train, monitor), self._settings)
        validation = self._windows(split.validation, monitor)[:_LORA_VALIDATION_BATCHES]
        request = _sample_request(split.validation, self._unit, _LORA_SAMPLE_TOKENS)
        return DataLoaders(
            train.epoch,
            train.steps,
            lambda: validation,
            partial(self._sample, request),
            partial(self._live_scores, split.validation.opening(_LORA_LIVE_SCORE_CHARACTERS)),
            "tokens",
            partial(self._baselines, split),
        )

    def evaluate(self, data: Corpus, monitor: Monitor) -> Evaluation:
        return SmolLM2(self._unit, self.network.state_dict()).evaluate(data, monitor)

    def _sample(self, request: GenerateRequest, monitor: Monitor) -> str:
        random = np.random.default_rng(request.random_seed)

        def choose(logits: np.ndarray) -> int:
            monitor.check()
            logits[:MARKUP_TOKENS] = -np.inf
            return sample(logits, request.temperature, random, request.top_k, request.top_p)

        prompt = self._prefix + self._tokenizer.encode(request.seed).ids
        tokens = self.network.llama.generate(
            prompt, request.length, choose, self.network.adapters()
        )
        return request.seed + self._tokenizer.decode(list(tokens)).rstrip("\ufffd")

    def _live_scores(self, data: Corpus, monitor: Monitor) -> Scores:
        loss, tokens = self._evaluator.total(self._windows(data, monitor), monitor)
        return text_scores(loss, tokens, sum(map(len, target_texts(data, self._unit))))

    def _baselines(self, split: Split[Corpus], own: Scores, monitor: Monitor) -> Scores:
        untouched = SmolLM2(self._unit).evaluate(split.test, monitor).scores
        return as_baseline("untouched_", untouched) | ngram_scores(split, self._unit, own, monitor)

    def _encode(self, corpus: Corpus, monitor: Monitor) -> Iterator[list[int]]:
        texts = target_texts(corpus, self._unit)
        for start in monitor.track(range(0, len(texts), _CHUNK_TEXTS), "Turning text into tokens"):
            chunk = texts[start : start + _CHUNK_TEXTS]
            yield from (each.ids for each in self._tokenizer.encode_batch_fast(chunk))

    def _windows(self, corpus: Corpus, monitor: Monitor) -> list[Batch]:
        tokens = np.fromiter(chain.from_iterable(self._encode(corpus, monitor)), np.int32)
        return scoring_windows(tokens, self._prefix[-1], min(len(tokens), _LORA_WINDOW))


def _sample_request(held_out: Corpus, unit: str, length: int) -> GenerateRequest:
    """The request whose answer is shown during training. A model of examples gets no seed."""
    seed = " ".join(held_out.text[:200].split()[:2])[:30] if unit == "text" else ""
    return GenerateRequest(seed=seed, length=length, examples=8, random_seed=0)
