import pytest

from seqstudio.models.registry import get_task
from seqstudio.training import trainer
from seqstudio.training.recipes import Recipe


@pytest.fixture
def train(poem, tiny):
    def train(monitor, name="m", data=poem, **settings):
        recipe = Recipe("generate", tiny("generate", **settings))
        return trainer.train(get_task("generate"), [data], name, recipe, monitor)

    return train
