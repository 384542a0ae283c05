import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from seqstudio.core.jobs import Cancelled, Monitor
from seqstudio.core.paths import content_hash
from seqstudio.models.downloads import fetch
from seqstudio.models.shared import MINILM
from seqstudio.tasks.caption import search
from seqstudio.tasks.caption.search import IndexedPhoto, SearchIndex

CAPTIONS = {
    "dog": "A brown dog runs through the snow.",
    "puppy": "A puppy asleep in a basket.",
    "truck": "A truck is parked on a street.",
    "cat": "A cat is looking at the camera.",
    "woman": "A woman is riding a red bicycle in the park.",
    "cake": "A chocolate cake on a plate.",
    "german": "Ein Hund läuft über die Wiese.",
}


@pytest.fixture
def index():
    with closing(SearchIndex()) as index:
        yield index


@pytest.fixture
def photo(write):
    def photo(name, caption, *keywords):
        path = write(name, caption + name.rpartition("/")[2])
        return IndexedPhoto(path, content_hash(path), caption, keywords)

    return photo


@pytest.fixture
def photos(index, photo):
    photos = [photo(f"album/{at}.jpg", text) for at, text in enumerate(CAPTIONS.values())]
    index.update(photos)
    return dict(zip(CAPTIONS, photos, strict=True))


@pytest.fixture(scope="module")
def minilm():
    return [fetch(each, Monitor()) for each in MINILM.files]


def found(index, query, **options):
    """The hits' keys in `CAPTIONS`, with a ~ before those found by meaning."""
    keys = {caption: key for key, caption in CAPTIONS.items()}
    hits = index.search(query, Monitor(), **options).hits
    return ["~" * hit.similar + keys.get(hit.caption, hit.caption) for hit in hits]


def test_words_are_found_without_minilm_and_nothing_is_downloaded(hub, index, photos, monitor):
    assert index.add_vectors(monitor) == 0
    assert found(index, "cat camera") == ["cat"]
    assert found(index, "vehicle") == found(index, "man") == found(index, "?!") == []
    assert not hub.starts


def test_meaning_comes_after_words(minilm, index, photos, monitor):
    index.add_vectors(monitor)
    expected = {
        "puppy": ["puppy", "~dog"],
        "vehicle": ["~truck"],
        "kitten": ["~cat"],
        "puppy in snow": ["~dog"],
        "lady on a bike": ["~woman"],
        "cat": ["cat"],
        "cat in snow": [],
        "blue bicycle": [],
        "man": [],
        "a man riding a red bicycle in the park": [],
        '"puppy"': ["puppy"],
        "puppy keyword:beach": [],
        "asdfgh": [],
        "qwerty zxcv": [],
        "Katze": [],
        "猫": [],
    }
    assert {query: found(index, query) for query in expected} == expected
    assert found(index, "puppy", meaning=False) == ["puppy"]
    assert found(index, "puppy", within=[photos["dog"].path]) == ["~dog"]
    results = index.search("puppy", monitor, limit=1)
    assert (len(results.hits), results.by_words, results.by_meaning) == (1, 1, 1)


def test_each_text_gets_one_vector_across_stops(minilm, index, photos, photo, monkeypatch):
    encoded, encode, stopped = [], search.encode, Monitor()

    def recording(texts, monitor):
        vectors = encode(texts, monitor)
        encoded.extend(texts)
        stopped.stop()
        return vectors

    monkeypatch.setattr(search, "encode", recording)
    monkeypatch.setattr(search, "_VECTORS_AT_ONCE", 10)
    index.update([photo("copy.jpg", CAPTIONS["dog"])])
    with pytest.raises(Cancelled):
        index.add_vectors(stopped)
    assert len(encoded) == 10
    search._loaded.cache_clear()  # As after a new launch.
    assert index.add_vectors(Monitor()) == len(encoded) - 10 > 0
    assert len(set(encoded)) == len(encoded)
    assert index.add_vectors(Monitor()) == 0
    assert found(index, "puppy") == ["puppy", "~dog", "~dog"]


def test_an_edit_replaces_the_words_and_the_meaning(minilm, index, photos, monitor):
    index.add_vectors(monitor)
    assert found(index, "vehicle") == ["~truck"]
    with closing(SearchIndex()) as other_window:
        other_window.update([photos["truck"]._replace(caption="A cat on a sofa.")])
        other_window.update([photos["cat"]._replace(caption="")])
        assert found(index, "vehicle") == found(index, "truck") == found(index, "camera") == []
        other_window.add_vectors(monitor)
    assert found(index, "kitten") == ["~A cat on a sofa."]


def test_captions_rank_before_names_and_the_typed_form_first(index, photo):
    index.update(
        [
            photo("dog show/a.jpg", "A hall."),
            photo("b.jpg", "Dogs."),
            photo("c.jpg", "A dog on a long walk."),
            photo("d.jpg", "", "dog"),
        ]
    )
    assert found(index, "dog", meaning=False) == ["", "A dog on a long walk.", "Dogs.", "A hall."]


def test_deleted_photos_and_folders_go(index, photos, photo, monitor, tmp_path):
    index.update([photo("other/a.jpg", "A cat asleep.")])
    photos["cat"].path.unlink()
    assert found(index, "cat", meaning=False) == ["A cat asleep."]
    shutil.rmtree(tmp_path / "album")
    assert index.prune(monitor) == len(photos) - 1
    assert index.folders() == {tmp_path / "other": 1}


def test_moved_photos_are_followed(index, photos, monitor, tmp_path):
    def places():
        return [hit.path for hit in index.search("camera", monitor).hits]

    name, folder = photos["cat"].path.name, (tmp_path / "album").rename(tmp_path / "renamed")
    assert places() == [folder / name]
    (folder / "best").mkdir()
    moved = (folder / name).rename(folder / "best" / name)
    assert places() == [moved]
    moved = moved.rename(tmp_path / "another name.jpg")
    index.update([photos["cat"]._replace(path=moved)])
    assert index.folders() == {tmp_path: 1, folder: len(photos) - 1}
    copy = shutil.copy(moved, tmp_path / "copy.jpg")
    index.update([photos["cat"]._replace(path=copy)])
    assert places() == [moved, copy]


def test_a_disconnected_drive_is_not_forgotten(index, photos, monitor, tmp_path, monkeypatch):
    (tmp_path / "album").rename(tmp_path / ".away")
    (tmp_path / "album").mkdir()  # The folder that it was mounted on is on another drive.
    monkeypatch.setattr(search, "_device", lambda _path: "another")
    assert index.prune(monitor) == 0
    assert [hit.available for hit in index.search("camera", monitor).hits] == [False]
    (tmp_path / "album").rmdir()
    (tmp_path / ".away").rename(tmp_path / "album")
    assert [hit.available for hit in index.search("camera", monitor).hits] == [True]


def test_a_forgotten_folder_leaves_nothing(minilm, index, photo, monitor, tmp_path, home):
    index.update([photo("trip/day 1/a.jpg", "A walrus."), photo("trip 2/a.jpg", "A seal.")])
    index.add_vectors(monitor)
    assert index.forget(tmp_path / "trip") == 1
    assert found(index, "a", meaning=False) == ["A seal."]
    index.close()
    assert not any(b"walrus" in file.read_bytes() for file in home.glob("search.sqlite*"))


def test_odd_captions_are_indexed(minilm, index, photo, monitor):
    index.update([photo("a.jpg", "")._replace(caption="A dog\0 \ud83d 🐕", keywords=("\ud83d",))])
    index.update([photo("b.jpg", "A dog on the grass 🙂")])
    index.add_vectors(monitor)
    assert index.add_vectors(monitor) == 0
    assert len(found(index, "🐕")) == 1
    assert len(found(index, "dog \ud83d\0")) == 2


def test_windows_write_and_search_at_once(index, photo):
    def work(window):
        with closing(SearchIndex()) as own:
            for at in range(15):
                own.update([photo(f"{window}/{at}.jpg", f"A dog in window{window}")])
                assert len(found(own, f"caption:{window}", meaning=False)) == at + 1

    index.folders()
    with ThreadPoolExecutor() as pool:
        list(pool.map(work, range(3)))
    assert len(found(index, "dog", meaning=False)) == 45
