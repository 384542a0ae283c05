import shutil

import numpy as np
import pytest

from seqstudio.core.jobs import Notice, Phase
from seqstudio.library import store
from seqstudio.nn.vocabulary import END, START
from seqstudio.readers.captions import Album, CaptionedPhoto
from seqstudio.tasks.caption.features import ENCODER
from seqstudio.tasks.caption.network import CaptionNetwork
from seqstudio.tasks.caption.sample import sample_photo
from seqstudio.tasks.caption.settings import CaptionRequest, CaptionSettings
from seqstudio.tasks.models import open_model
from seqstudio.tasks.registry import get_task
from seqstudio.training.recipes import Recipe
from seqstudio.training.trainer import train


def test_features_are_cached_by_content(vgg_weights, write, monitor, monkeypatch):
    first = ENCODER.cached(sample_photo(), monitor)
    other = ENCODER.cached(sample_photo().with_name("flower.jpg"), monitor)
    monkeypatch.setattr(ENCODER, "encode", lambda *_: pytest.fail("It was encoded again."))
    assert ENCODER.cached(write("copy.jpg", sample_photo().read_bytes()), monitor) == first
    assert np.load(first).shape == (49, 512)
    assert not np.array_equal(np.load(first), np.load(other))


def test_a_bad_file_is_listed_and_the_batch_finishes(vgg_weights, write, monitor):
    photos = (sample_photo(), write("bad.jpg", "no"), sample_photo().with_name("flower.jpg"))
    model = open_model("vgg16-flickr8k", "caption", monitor)
    first, bad, last = model.apply(CaptionRequest(photos=photos), monitor)
    assert "bad.jpg is not a photo" in bad.error
    assert len(first.caption.split()) >= 4
    assert first.caption != last.caption
    assert monitor.of(Notice) == []


def test_copies_of_a_photo_stay_on_one_side(write, monitor):
    photos = [CaptionedPhoto(write(f"{i}.jpg", f"{i % 10}"), ("A dog",)) for i in range(40)]
    split = get_task("caption").split(Album(photos), CaptionSettings(), monitor)
    contents = [{photo.path.read_text() for photo in part.photos} for part in vars(split).values()]
    assert list(map(len, contents)) == [8, 1, 1]


def test_the_model_is_kept_when_the_photos_vanish_mid_run(vgg_weights, tmp_path, tiny, recorder):
    task = get_task("caption")
    photos, captions = task.write_sample(tmp_path)
    captions.write_text("".join(captions.read_text().splitlines(keepends=True)[:6]))
    monitor = recorder(lambda _, event: event == Phase("Training") and shutil.rmtree(photos))
    trained = train(task, [photos, captions], "m", Recipe("caption", tiny("caption")), monitor)
    assert "could not be scored" in trained.summary
    assert store.find("m").card().training.steps == 30


def test_parts_dropped_one_by_one_add_up(write, tmp_path):
    task, paths = get_task("caption"), []
    old, new = (write(name, "a.jpg\tA dog\n") for name in ("old.txt", "train-captions.txt"))
    lists = [write(f"{part}.txt", "a.jpg\n") for part in ("train", "val")]
    for dropped in (old, tmp_path, lists[0], new, lists[1]):
        paths = task.with_paths(paths, [dropped])
    assert paths == [tmp_path, lists[0], new, lists[1]]


def test_word_by_word_decoding_matches_training(tiny):
    network = CaptionNetwork(CaptionSettings(**tiny("caption")), 12)
    features = np.random.default_rng(0).random((1, 49, 512), np.float32)
    tokens = np.array([[START, 5, 9, 7, END]], np.int32)
    cache, loss = network.begin(features), 0.0
    for index in range(4):
        logits, cache = network.step(tokens[:, index], cache)
        loss += np.logaddexp.reduce(logits[0].numpy()) - float(logits[0, tokens[0, index + 1]])
    measured = network.measure((features, tokens[:, :-1], tokens[:, 1:]), (), training=False)
    assert float(measured.loss) == pytest.approx(loss, 1e-4)
