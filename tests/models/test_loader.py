from hypothesis import given
from hypothesis import strategies as st

from seqstudio.core.jobs import Monitor
from seqstudio.models import loader
from seqstudio.models.spec import ModelSpec

SHARES = (0, 0.1, 0.3, 0.45, 0.6, 1.2)


@given(st.lists(st.sampled_from(SHARES), min_size=1, max_size=12))
def test_loaded_models_stay_within_the_budget_and_the_latest_is_kept(shares):
    loader.unload_idle(0)
    for share in shares:
        memory = int(share * loader.MEMORY_BUDGET)
        spec = ModelSpec(name=str(share), memory=memory, load=lambda _: object())
        assert loader.load(spec, Monitor()) is loader.load(spec, Monitor())
        held = [entry.memory for entry in loader._loaded.values() if entry.memory]
        assert len(held) <= 1 or sum(held) <= loader.MEMORY_BUDGET


def test_the_least_recently_used_model_makes_room():
    loader.unload_idle(0)
    loads = []
    for name in "abacab":
        memory = loader.MEMORY_BUDGET // 2
        loader.load(
            ModelSpec(name=name, memory=memory, load=lambda _, n=name: loads.append(n)), Monitor()
        )
    assert loads == list("abcb")
