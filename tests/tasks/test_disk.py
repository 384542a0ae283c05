import pytest

from seqstudio.core.errors import UserError
from seqstudio.training.disk import spaces
from seqstudio.training.recipes import Recipe
from seqstudio.training.runs import Run


def test_each_stopped_runs_checkpoint_is_listed_and_freed_alone_unless_it_is_resumed(hub):
    runs = {}
    for name, size in (("large", 200), ("small", 100)):
        recipe = Recipe("generate", {})
        with Run.begin(recipe, [], {}, name=name, data_fingerprint="") as runs[name]:
            runs[name].checkpoints.mkdir(exist_ok=True)
            (runs[name].checkpoints / "state.safetensors").write_bytes(bytes(size))
            assert len(spaces()) == len(runs) - 1
            runs[name].update(status="stopped")
    large, small = spaces()
    assert ("“large”" in large.title, large.size) == (True, 200)
    with runs["large"].locked(), pytest.raises(UserError):
        large.free()
    small.free()
    assert [run.resumable for run in runs.values()] == [True, False]
