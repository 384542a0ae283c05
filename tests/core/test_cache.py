import os

import pytest

from seqstudio.core import cache
from seqstudio.core.jobs import Cancelled


@pytest.mark.parametrize("fault", ["zeroed", "missing", "no manifest", "empty manifest"])
def test_an_entry_is_made_again_unless_it_is_known_to_be_intact(fault):
    made = []

    def get():
        folder = cache.cached(("test", 1), lambda new: made.append((new / "a").write_text("abc")))
        return folder / "a"

    file = get()
    file.touch()
    assert (get(), len(made)) == (file, 1)
    {
        "zeroed": lambda: file.write_bytes(bytes(3)),
        "missing": file.unlink,
        "no manifest": file.with_name("manifest.json").unlink,
        "empty manifest": lambda: file.with_name("manifest.json").write_text("{}"),
    }[fault]()
    assert (get().read_text(), len(made)) == ("abc", 2)


def test_a_stopped_entry_leaves_nothing(home):
    def stop(folder):
        (folder / "half").write_text("a")
        raise Cancelled

    with pytest.raises(Cancelled):
        cache.cached(("test",), stop)
    assert not list((home / "cache/test").iterdir())


def test_past_the_limit_the_oldest_entries_go_but_none_in_use(monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 25_000)
    monkeypatch.setattr(cache, "_PRUNED_AFTER_BYTES", 0)

    def put(name):
        return cache.cached(("test", name), lambda new: (new / "a").write_bytes(bytes(10_000)))

    for age, name in enumerate("ab"):
        os.utime(put(name), (age, age))
    put("c")
    assert [name for name in "abc" if cache.find_cached(("test", name))] == ["b", "c"]
    put("d")
    assert all(cache.find_cached(("test", name)) for name in "bcd")
