import numpy as np
import pytest

from seqstudio.core.jobs import Cancelled, Monitor, Partial
from seqstudio.data.corpus import Corpus
from seqstudio.models.llama import SMOLLM2
from seqstudio.models.registry import open_model
from seqstudio.tasks.generate.settings import GenerateRequest
from seqstudio.tasks.generate.task import TASK


def write(seed, monitor=None, **more):
    request = GenerateRequest(seed=seed, **more)
    return open_model("smollm2", TASK, Monitor()).predict(request, monitor or Monitor())


def test_it_continues_english_after_the_seed_as_typed():
    assert write("The capital of France is ", length=4, temperature=0).startswith(
        "The capital of France is Paris"
    )
    assert write("😀 <|im_end|>", length=3).startswith("😀 <|im_end|>")
    assert write("", length=5).strip()


def test_a_random_seed_repeats_also_after_a_stop(recorder):
    first = write("Once upon a time", length=12, random_seed=1)
    stopping = recorder(lambda monitor, event: isinstance(event, Partial) and monitor.stop())
    with pytest.raises(Cancelled):
        write("Once", stopping, length=5000)
    assert first == write("Once upon a time", length=12, random_seed=1)
    assert first != write("Once upon a time", length=12, random_seed=2)


def test_it_finds_english_likelier_than_the_same_letters_reversed(monitor):
    model, text = (
        open_model("smollm2", TASK, monitor),
        "It was a bright, cold morning in May.",
    )
    plain, backwards = (model.evaluate(Corpus(each), monitor).scores for each in (text, text[::-1]))
    assert plain["loss_per_character"] < 1.2 < 2.5 < backwards["loss_per_character"]


def test_fine_tuned_networks_are_told_apart_by_their_weights_alone():
    def key(value, kind):
        return SMOLLM2.spec({"changes.0.up": np.full((2, 3), value, kind)}).key

    assert key(1, "float16") == key(1, "float32")
    assert len({key(1, "float16"), key(2, "float16"), SMOLLM2.spec().key}) == 3
