"""Running a translation Transformer on CTranslate2, which needs no TensorFlow."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ctranslate2

from seqstudio.core.jobs import Monitor
from seqstudio.core.preferences import thread_count

Tokens = list[str]

_POLL_SECONDS = 0.002


class Runtime:
    def __init__(self, folder: Path, numbers: str = "int8") -> None:
        self._translator = ctranslate2.Translator(
            os.fsencode(folder), compute_type=numbers, intra_threads=thread_count()
        )

    def search(self, sources: Sequence[Tokens], monitor: Monitor, **options: Any) -> list[Any]:
        """A `TranslationResult` for each. Nothing is cut off the end of a source."""
        pending = self._translator.translate_batch(
            sources, asynchronous=True, max_input_length=0, **options
        )
        while not all(each.done() for each in pending):
            monitor.check()
            time.sleep(_POLL_SECONDS)
        return [each.result() for each in pending]

    def likelihoods(self, source: Tokens, targets: Sequence[Tokens]) -> list[float]:
        """The log-probability of each as the translation of `source`."""
        scored = self._translator.score_batch([source] * len(targets), targets)
        return [sum(each.log_probs) for each in scored]
