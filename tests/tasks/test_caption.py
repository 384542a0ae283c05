import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Monitor, Notice, Partial, Phase
from seqstudio.data.captions import Album, CaptionedPhoto, read_album
from seqstudio.data.export import to_csv
from seqstudio.models import store
from seqstudio.models.registry import get_task, open_model
from seqstudio.models.vgg16 import FEATURES
from seqstudio.models.vocabulary import END, START
from seqstudio.tasks.caption import export, features, heritage
from seqstudio.tasks.caption.batch import Batch, list_photos
from seqstudio.tasks.caption.network import CaptionNetwork
from seqstudio.tasks.caption.notebook import Notebook, Photo, Review
from seqstudio.tasks.caption.results import Writing
from seqstudio.tasks.caption.sample import sample_photo
from seqstudio.tasks.caption.scoring import cider
from seqstudio.tasks.caption.settings import CaptionRequest, CaptionSettings
from seqstudio.tasks.caption.styles import STYLES, alt_text
from seqstudio.training.recipes import Recipe
from seqstudio.training.trainer import train

FLOWER = sample_photo().with_name("flower.jpg")


def test_features_are_cached_by_content(vgg_weights, write, monitor, monkeypatch):
    first, other = features.cached(sample_photo(), monitor), features.cached(FLOWER, monitor)
    monkeypatch.setattr(features, "encode", lambda *_: pytest.fail("It was encoded again."))
    assert features.cached(write("copy.jpg", sample_photo().read_bytes()), monitor) == first
    assert not np.array_equal(np.load(first), np.load(other))


def test_a_bad_file_is_listed_and_the_batch_finishes(vgg_weights, write, monitor):
    photos = (sample_photo(), write("bad.jpg", "no"), sample_photo().with_name("flower.jpg"))
    model = open_model("vgg16-flickr8k", get_task("caption"), monitor)
    first, bad, last = model.predict(CaptionRequest(photos=photos), monitor)
    assert "bad.jpg is not a photo" in bad.error
    assert len(first.caption.split()) >= 4
    assert first.caption != last.caption
    assert monitor.of(Notice) == []
    made = last.description
    assert made.objects[0][0] == "daisy"
    assert made.alternatives
    assert made.caption not in made.alternatives
    assert [len(bytes.fromhex(each)) for each in made.gaze] == [49] * len(made.caption.split())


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


@pytest.mark.parametrize("decoder", ["attention", "inject", "merge"])
def test_word_by_word_decoding_matches_training(tiny, decoder):
    network = CaptionNetwork(CaptionSettings(**tiny("caption", decoder=decoder)), 12)
    features = np.random.default_rng(0).random((1, FEATURES), np.float32)
    tokens = np.array([[START, 5, 9, 7, END]], np.int32)
    cache, loss = network.begin(features), 0.0
    for index in range(4):
        logits, cache = network.step(tokens[:, index], cache)
        loss += np.logaddexp.reduce(logits[0].numpy()) - float(logits[0, tokens[0, index + 1]])
    measured = network.compute_loss((features, tokens[:, :-1], tokens[:, 1:]), (), training=False)
    assert float(measured.loss) == pytest.approx(loss, 1e-4)
    other = network.compute_loss((0 * features, tokens[:, :-1], tokens[:, 1:]), (), training=False)
    assert float(other.loss) != pytest.approx(loss, 1e-4)


def test_training_goes_on_from_the_shipped_model_and_learns_new_words(
    vgg_weights, tmp_path, monitor
):
    task = get_task("caption")
    photos, captions = task.write_sample(tmp_path)
    names = [line.split("\t")[0] for line in captions.read_text().splitlines()[::8]]
    captions.write_text("".join(f"{name}\tA żółty polygon\n" for name in names), "utf-8")
    recipe = Recipe("caption", {"minutes": 0, "steps": 80, "warmup_steps": 5})
    card = train(task, [photos, captions], "m", recipe, monitor).card
    assert card.settings["start_from"] == heritage.SHIPPED
    tuned, shipped = (
        open_model(name, get_task("caption"), monitor) for name in ("m", heritage.SHIPPED)
    )
    assert tuned.vocabulary.pieces[: len(shipped.vocabulary)] == shipped.vocabulary.pieces
    assert len(tuned.vocabulary.encode(" żółty polygon")) == 2
    [result] = tuned.predict(CaptionRequest(photos=(photos / names[0],)), monitor)
    assert result.caption == "A żółty polygon."
    kernels = (each.network.state_dict()["projection.kernel"].ravel() for each in (tuned, shipped))
    assert np.corrcoef(*kernels)[0, 1] > 0.9


def test_photos_that_the_starting_model_saw_are_never_held_out(write, monitor, home):
    task = get_task("caption")
    photos = [CaptionedPhoto(write(f"{i}.jpg", "x" * i), (f"Dog {i}",)) for i in range(1, 41)]
    shutil.copytree(store.find(heritage.SHIPPED).folder, home / "models" / "base")
    write(home / "models/base" / heritage.SEEN_FILE, heritage.seen_after(None, photos[:30]))
    photos[29] = CaptionedPhoto(write("copy.jpg", "x" * 30), ("Renamed",))
    settings = task.resolve_settings(
        Album(photos), CaptionSettings(start_from="base", width=8), monitor
    )
    split = task.split(Album(photos), settings, monitor)
    assert settings.width == CaptionSettings().width
    assert set(photos[:30]) < set(split.train.photos)
    marks = json.loads(task.fit_preprocessor(split, settings, monitor)[heritage.SEEN_FILE])
    assert len(marks) == 2 * (40 - len(split.test.photos)) + 1
    with pytest.raises(UserError, match="fair test"):
        task.split(Album(photos[:32]), settings, monitor)
    assert (
        task.resolve_settings(Album(photos), CaptionSettings(width=8), monitor).start_from == "none"
    )


def test_cider_matches_the_coco_scorer():
    references = [
        ["a dog runs on the grass", "a brown dog is running"],
        ["two children play in the water", "children swim in a pool"],
        ["a man rides a red bike", "a cyclist on the road"],
    ]
    captions = ["a dog is running on the grass", "children play in a pool a pool", "a cat"]
    scores = cider(
        [list(map(str.split, own)) for own in references], list(map(str.split, captions))
    )
    assert scores == pytest.approx([3.2773, 2.6844, 0.0], abs=1e-4)


def test_an_interrupted_batch_skips_what_is_done(vgg_weights, monitor):
    photos, request = list_photos([sample_photo(), FLOWER], monitor), CaptionRequest()
    model = open_model(heritage.SHIPPED, get_task("caption"), monitor)
    results = Batch(photos, heritage.SHIPPED, request, monitor).run(model, "Captioning", monitor)
    first = next(results)
    monitor.stop()
    with pytest.raises(Cancelled):
        next(results)
    monitor = Monitor()
    again = Batch(photos, heritage.SHIPPED, request, monitor)
    assert (again.done, again.pending) == ({sample_photo(): first}, photos[1:])
    assert Batch(photos, heritage.SHIPPED, CaptionRequest(beam=1), monitor).pending == photos


def test_a_review_follows_a_moved_photo_and_outlives_a_changed_one(tmp_path):
    def captions(**digests):
        photos = [Photo(tmp_path / name, digest) for name, digest in digests.items()]
        return [review and review.caption for review in notebook.reviews(photos).values()]

    notebook, changed = Notebook(), Photo(tmp_path / "a", "9")
    notebook.keep_reviews({Photo(tmp_path / n, d): Review(n, True, True) for n, d in ("a1", "b2")})
    assert notebook.reviews([changed]) == {changed: Review("a", True, False, photo_changed=True)}
    assert captions(a="2", b="3", c="1") == ["b", None, "a"]
    notebook.keep_reviews(
        {Photo(tmp_path / "a", "2"): Review("new"), Photo(tmp_path / "c", "1"): None}
    )
    assert captions(a="2", c="1", d="1") == ["new", None, "a"]
    notebook.close()


def test_exports_read_back_as_training_data(write, tmp_path, monitor):
    lines = [
        export.Line(write("b.jpg copy.jpg", "1"), "-5 degrees, at night", "edited"),
        export.Line(write("c.png", "2"), "A cat", "edited"),
    ]
    write("c.png.txt", "An older caption")
    for file, text in export.text_files(lines).items():
        write(file, text)
    files = (
        write("c.csv", to_csv(export.caption_rows(lines))),
        write("c.json", export.to_json(lines)),
    )
    for source in (*files, tmp_path):
        photos = read_album([source], "", monitor).photos
        assert [(each.path, *each.captions) for each in photos] == [line[:2] for line in lines]


def test_the_general_caption_streams_and_alt_text_is_short(smolvlm_weights, monitor):
    request = CaptionRequest(photos=(FLOWER,), style="alt-text")
    [result] = open_model("smolvlm", get_task("caption"), monitor).predict(request, monitor)
    assert "flower" in result.caption
    assert result.caption == alt_text(result.caption)
    drafts = [each.value.text for each in monitor.of(Partial) if isinstance(each.value, Writing)]
    assert len(drafts) > 3
    assert drafts[-1].startswith(drafts[0])


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("In this image we can see a cat on a sofa. It sleeps.", "A cat on a sofa."),
        ("A black and white photo of St. Paul's at night", "St. Paul's at night."),
        ("This is an image of a dog.", "A dog."),
        ("A man takes a picture of horse No. 5.", "A man takes a picture of horse No. 5."),
        ("A mug with an image of a cat.", "A mug with a picture of a cat."),
        ('A sign says "Open."', 'A sign says "Open".'),
        (
            "A woman in an orange space suit smiles at the camera in front of a flag, with a "
            "model of the space shuttle and a helmet on the table beside her.",
            "A woman in an orange space suit smiles at the camera in front of a flag, with a "
            "model of the space shuttle.",
        ),
    ],
)
def test_alt_text_is_one_plain_sentence(answer, expected):
    assert alt_text(answer) == expected


@given(st.lists(st.sampled_from(["a", "the", "image", "of", "dog,", "with", "runs.", "y" * 90])))
def test_alt_text_keeps_its_limits(words):
    text = alt_text(" ".join(["Dog", *words]))
    assert len(text) <= 125
    assert "image of " not in text.lower()
    assert text.index(".") == len(text) - 1


def test_a_description_ends_at_a_loop_and_with_a_whole_sentence():
    style, text = STYLES["detailed"], "A cat. It sits. It sits."
    assert style.is_enough(text)
    assert style.finish(f"{text} And") == "A cat. It sits."
    assert style.finish("A cat. In detail:\n\n1.") == "A cat."
