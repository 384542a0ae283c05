"""SmolLM2 as it is fine-tuned, in Keras. It is used and scored on CTranslate2."""

from collections.abc import Generator
from functools import partial
from itertools import chain, islice

import numpy as np
from tokenizers import decoders

from seqstudio.core.jobs import Monitor
from seqstudio.data.corpus import Corpus
from seqstudio.data.dataset import Split
from seqstudio.layers.llama import Llama
from seqstudio.layers.lora import TunedLlama
from seqstudio.models import store
from seqstudio.models.decoding import sample
from seqstudio.models.downloads import fetch
from seqstudio.models.pinned import SMOLLM2
from seqstudio.models.spec import Evaluation, Scores
from seqstudio.models.store import Assets
from seqstudio.models.weights import map_safetensors
from seqstudio.tasks.generate.copies import RUNS_FILE, Runs
from seqstudio.tasks.generate.scores import as_rival, ngram_scores, text_scores
from seqstudio.tasks.generate.settings import GenerateRequest, Plan
from seqstudio.tasks.generate.smollm2 import MARKUP_TOKENS, FineTuned, SmolLM2, read_tokenizer
from seqstudio.tasks.generate.streams import Stream
from seqstudio.tasks.generate.units import opening_of, texts_of
from seqstudio.tasks.generate.writer import Writer
from seqstudio.training.steps import LossEvaluator
from seqstudio.training.task import DataLoaders, KerasModel

# It reads only a few hundred tokens a second, so it is checked on little and shows little.
_SCORED_CONTEXT, _VALIDATION_BATCHES, _SAMPLE_TOKENS = 256, 5, 32
_LIVE_SCORE_CHARACTERS, _CHUNK_TEXTS = 600, 1024


class Tuning(Writer, KerasModel[Corpus]):
    network: TunedLlama

    def __init__(self, settings: Plan, parts: Assets) -> None:
        self.settings, self.unit = settings, settings.unit
        self._runs = Runs.model_validate_json(parts[RUNS_FILE])
        self.network = TunedLlama(settings.random_seed, settings.rank, settings.dropout)
        self._scorer = LossEvaluator(self.network)

    def warm_start(self, name: str) -> None:
        self.network.load_state_dict(store.find(name).weights())

    def data_loaders(self, split: Split[Corpus], monitor: Monitor) -> DataLoaders:
        settings = self.settings
        weights, vocabulary = (fetch(each, monitor) for each in SMOLLM2)
        monitor.phase("Loading SmolLM2")
        self._tokenizer = read_tokenizer(vocabulary)
        self._opening = self._tokenizer.encode(opening_of(self.unit)).ids
        stored = map_safetensors(weights)
        table = "model.embed_tokens.weight"
        self._llama = Llama(lambda name: stored[name].T, "model", table)
        self.network.attach(self._llama)
        train = self._stream(split.train, monitor)
        shape = train.shape(settings.batch_size, settings.context)
        held_out = self._stream(split.validation, monitor)
        validation = held_out.scored(self._opening[-1], _SCORED_CONTEXT)[:_VALIDATION_BATCHES]
        return DataLoaders(
            partial(train.epoch, shape, self.unit != "text"),
            shape[0],
            lambda: validation,
            self.sampler(split.validation, _SAMPLE_TOKENS),
            partial(self._glance, split.validation.opening(_LIVE_SCORE_CHARACTERS)),
            "tokens",
            partial(self._baselines, split),
        )

    def pieces(self, request: GenerateRequest, monitor: Monitor) -> Generator[str, None, None]:
        random, stream = np.random.default_rng(request.random_seed), decoders.DecodeStream()

        def choose(logits: np.ndarray) -> int:
            logits[:MARKUP_TOKENS] = -np.inf
            return sample(logits, request.temperature, random, request.top_k, request.top_p)

        prompt = self._llama.embed(self._opening + self._tokenizer.encode(request.seed).ids)
        coming = self._llama.write(prompt, choose, monitor, self.network.adapters())
        for token in islice(coming, request.length):
            yield stream.step(self._tokenizer, token) or ""

    def evaluate(self, data: Corpus, monitor: Monitor) -> Evaluation:
        return FineTuned(self.unit, self.network.state_dict(), self._runs).evaluate(data, monitor)

    def _baselines(self, split: Split[Corpus], own: Scores, monitor: Monitor) -> Scores:
        untouched = SmolLM2(self.unit).evaluate(split.test, monitor).scores
        return as_rival("untouched_", untouched) | ngram_scores(split, self.unit, own, monitor)

    def _glance(self, data: Corpus, monitor: Monitor) -> Scores:
        batches = self._stream(data, monitor).scored(self._opening[-1], _SCORED_CONTEXT)
        characters = sum(map(len, texts_of(data, self.unit)))
        return text_scores(*self._scorer.total(batches, monitor), characters)

    def _stream(self, corpus: Corpus, monitor: Monitor) -> Stream:
        texts = texts_of(corpus, self.unit)
        starts = monitor.track(range(0, len(texts), _CHUNK_TEXTS), "Turning text into tokens")
        chunks = (self._tokenizer.encode_batch_fast(texts[at : at + _CHUNK_TEXTS]) for at in starts)
        return Stream(each.ids for each in chain.from_iterable(chunks))
