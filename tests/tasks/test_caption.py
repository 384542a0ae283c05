import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.__main__ import main
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Monitor, Notice, Partial, Phase
from seqstudio.data.captions import CaptionDataset, CaptionedPhoto, read_captions
from seqstudio.data.export import to_csv
from seqstudio.models import store
from seqstudio.models.answers import Answer
from seqstudio.models.onnx import open_graphs
from seqstudio.models.registry import open_model
from seqstudio.models.spec import deferred
from seqstudio.models.vgg16 import FEATURES
from seqstudio.models.vocabulary import END, START
from seqstudio.tasks.caption import export
from seqstudio.tasks.caption.captioner import Draft
from seqstudio.tasks.caption.network import CaptionNetwork
from seqstudio.tasks.caption.prompted import STYLES, alt_text
from seqstudio.tasks.caption.sample import sample_photo
from seqstudio.tasks.caption.scoring import cider
from seqstudio.tasks.caption.settings import CaptionRequest, CaptionSettings
from seqstudio.tasks.caption.store import CaptionBatch, CaptionStore, Photo, Review, list_photos
from seqstudio.tasks.caption.task import SEEN_FILE, SMOLVLM, TASK
from seqstudio.training.evaluation import evaluate
from seqstudio.training.leakage import remove_leaks, seen_by
from seqstudio.training.recipes import Recipe
from seqstudio.training.trainer import train

FLOWER = sample_photo().with_name("flower.jpg")


def test_features_are_cached_by_content(vgg_weights, write, monitor, monkeypatch):
    model = open_model(TASK.starter, TASK, monitor)
    first, other = model.feature_files([sample_photo(), FLOWER], monitor).values()
    monkeypatch.setattr(model, "_encode", lambda *_: pytest.fail("It was encoded again."))
    copy = write("copy.jpg", sample_photo().read_bytes())
    assert model.feature_files([copy], monitor) == {copy: first}
    assert not np.array_equal(np.load(first), np.load(other))


def test_a_bad_file_is_listed_and_the_batch_finishes(vgg_weights, write, monitor):
    photos = (sample_photo(), write("bad.jpg", "no"), sample_photo().with_name("flower.jpg"))
    model = open_model("vgg16-flickr8k", TASK, monitor)
    first, bad, last = model.predict(CaptionRequest(photos=photos), monitor)
    assert "bad.jpg is not a photo" in bad.error
    assert len(first.caption.split()) >= 4
    assert first.caption != last.caption
    assert monitor.of(Notice) == []
    made = last.description
    assert made.objects[0][0] == "daisy"
    assert made.alternatives
    assert made.caption not in made.alternatives


def test_copies_of_a_photo_stay_on_one_side(write, monitor):
    photos = [CaptionedPhoto(write(f"{i}.jpg", f"{i % 10}"), ("A dog",)) for i in range(40)]
    split = TASK.split(CaptionDataset(photos), CaptionSettings(), monitor)
    contents = [{photo.path.read_text() for photo in part.photos} for part in vars(split).values()]
    assert list(map(len, contents)) == [8, 1, 1]


def test_the_model_is_kept_when_the_photos_vanish_mid_run(vgg_weights, tmp_path, tiny, recorder):
    photos, captions = TASK.write_sample(tmp_path)
    captions.write_text("".join(captions.read_text().splitlines(keepends=True)[:6]))
    monitor = recorder(lambda _, event: event == Phase("Training") and shutil.rmtree(photos))
    trained = train(TASK, [photos, captions], "m", Recipe("caption", tiny("caption")), monitor)
    assert "could not be scored" in trained.summary
    assert store.find("m").card().training.steps == 30


def test_parts_dropped_one_by_one_add_up(write, tmp_path):
    paths = []
    old, new = (write(name, "a.jpg\tA dog\n") for name in ("old.txt", "train-captions.txt"))
    lists = [write(f"{part}.txt", "a.jpg\n") for part in ("train", "val")]
    for dropped in (old, tmp_path, lists[0], new, lists[1]):
        paths = TASK.with_paths(paths, [dropped])
    assert paths == [tmp_path, lists[0], new, lists[1]]


@pytest.mark.parametrize("decoder", ["attention", "inject", "merge"])
def test_word_by_word_decoding_matches_training(tiny, decoder):
    network = CaptionNetwork(CaptionSettings(**tiny("caption", decoder=decoder)), 12)
    vgg = np.random.default_rng(0).random((1, FEATURES), np.float32)
    tokens = np.array([[START, 5, 9, 7, END]], np.int32)
    cache, loss = network.begin(vgg), 0.0
    for index in range(4):
        logits, cache = network.step(tokens[:, index], cache)
        loss += np.logaddexp.reduce(logits[0].numpy()) - float(logits[0, tokens[0, index + 1]])
    measured = network.compute_loss((vgg, tokens[:, :-1], tokens[:, 1:]), (), training=False)
    assert float(measured.loss) == pytest.approx(loss, 1e-4)
    other = network.compute_loss((0 * vgg, tokens[:, :-1], tokens[:, 1:]), (), training=False)
    assert float(other.loss) != pytest.approx(loss, 1e-4)


def test_training_goes_on_from_the_shipped_model_and_learns_new_words(
    vgg_weights, tmp_path, monitor
):
    photos, captions = TASK.write_sample(tmp_path)
    names = [line.split("\t")[0] for line in captions.read_text().splitlines()[::8]]
    captions.write_text("".join(f"{name}\tA żółty polygon\n" for name in names), "utf-8")
    recipe = Recipe("caption", {"minutes": 0, "steps": 80, "warmup_steps": 5})
    card = train(TASK, [photos, captions], "m", recipe, monitor).card
    assert card.settings["start_from"] == TASK.starter
    tuned, shipped = (open_model(name, TASK, monitor) for name in ("m", TASK.starter))
    assert tuned.vocabulary.pieces[: len(shipped.vocabulary)] == shipped.vocabulary.pieces
    assert len(tuned.vocabulary.encode(" żółty polygon")) == 2
    [result] = tuned.predict(CaptionRequest(photos=(photos / names[0],)), monitor)
    assert (result.caption, result.description.doubt) == ("A żółty polygon.", "")
    assert [len(bytes.fromhex(each)) for each in result.description.attention] == [49] * 3
    # It knows that it has only seen shapes.
    [result] = tuned.predict(CaptionRequest(photos=(FLOWER,)), monitor)
    assert result.caption == "Probably a daisy."
    assert result.description.doubt
    kernels = (store.find(n).weights()["projection.kernel"].ravel() for n in ("m", TASK.starter))
    assert np.corrcoef(*kernels)[0, 1] > 0.9


def test_photos_that_the_starting_model_saw_are_never_held_out(write, monitor, home):
    photos = [CaptionedPhoto(write(f"{i}.jpg", "x" * i), (f"Dog {i}",)) for i in range(1, 41)]
    # As a released model, which lists its photos in JSON.
    base = shutil.copytree(store.find(TASK.starter).folder, home / "models" / "base")
    (base / store.IDS_FILE).unlink()
    seen = TASK.example_ids(CaptionDataset(photos[:30]), monitor).ids
    write(base / SEEN_FILE, json.dumps([f"{each:011x}" for each in seen]))
    photos[29] = CaptionedPhoto(write("copy.jpg", "x" * 30), ("Renamed",))
    settings = TASK.resolve_settings(
        CaptionDataset(photos), CaptionSettings(start_from="base", width=8), monitor
    )
    split = TASK.split(CaptionDataset(photos), settings, monitor)
    assert settings.width == CaptionSettings().width
    assert set(photos[:30]) < set(split.train.photos)
    ids = remove_leaks(TASK, split, settings, monitor).ids
    assert set(ids["base"]) == set(seen)
    assert len(ids["train"]) == 2 * len(split.train.photos)
    with pytest.raises(UserError, match="fair test"):
        TASK.split(CaptionDataset(photos[:32]), settings, monitor)
    assert (
        TASK.resolve_settings(CaptionDataset(photos), CaptionSettings(width=8), monitor).start_from
        == "none"
    )


@pytest.mark.parametrize("decoder", ["attention", "merge"])
def test_a_trained_model_serves_as_it_scored_and_leaves_out_what_it_saw(
    decoder, vgg_weights, tmp_path, tiny, monitor
):
    photos, captions = paths = TASK.write_sample(tmp_path)
    captions.write_text("".join(captions.read_text().splitlines(keepends=True)[::7]))
    card = train(
        TASK, paths, "m", Recipe("caption", tiny("caption", decoder=decoder)), monitor
    ).card
    evaluation = evaluate("m", paths, {}, monitor)
    assert evaluation.scores == card.scores
    assert "has seen 10 of these 11 photos" in monitor.of(Notice)[-1].text
    assert evaluation.ranking[0].photo.path.parent == photos


def test_the_ids_of_a_released_model_are_those_of_its_photos_today(write, monitor):
    photo = CaptionedPhoto(write("dog.jpg", "A dog's pixels"), ("A dog", "Rex"))
    # What the release wrote into photos.json for this photo.
    released = {int(each, 16) for each in ["049d3a57ece", "cfbf0586eb2"]}
    assert set(TASK.example_ids(CaptionDataset([photo]), monitor).ids) == released


def test_the_shipped_model_knows_the_photos_that_it_saw(monitor):
    model = store.find(TASK.starter)
    assert set(seen_by(model, monitor)) == set(TASK.ids_in_assets(model))


def test_the_shipped_graphs_equal_the_keras_network(monitor):
    model = store.find(TASK.starter)
    network = TASK.network_of(model)
    network.load_state_dict(model.weights())
    keras, onnx = network.graphs(), open_graphs(model, TASK.network_of, monitor)
    assert keras.keys() == onnx.keys()
    features = np.random.default_rng(0).random((2, FEATURES), np.float32)
    stepping = np.array([START, 50], np.int32), *keras["begin"](features)
    for name, inputs in (("begin", [features]), ("step", stepping), ("look", stepping)):
        for ours, theirs in zip(onnx[name](*inputs), keras[name](*inputs), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("model", ["vgg16-flickr8k", "smolvlm"])
def test_a_ready_captioner_needs_no_tensorflow(model, vgg_weights, smolvlm_weights):
    code = (
        "import sys; sys.modules['tensorflow'] = sys.modules['keras'] = None;"
        "from seqstudio.__main__ import main; sys.exit(main(sys.argv[1:]))"
    )
    command = [sys.executable, "-c", code, "caption", FLOWER, "--model", model]
    said = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert re.search(r"flower\.jpg,.*(daisy|flower)", said)


def test_ctrl_c_while_smolvlm_looks_ends_cleanly(smolvlm_weights):
    code = """
import signal, sys
from seqstudio.__main__ import main
from seqstudio.models.onnx import Session

run = Session.__call__
Session.__call__ = lambda *arguments: signal.raise_signal(signal.SIGINT) or run(*arguments)
sys.exit(main(sys.argv[1:]))
"""
    command = [sys.executable, "-c", code, "caption", FLOWER, "--model", "smolvlm"]
    ended = subprocess.run(command, check=False, capture_output=True, text=True)
    assert (ended.returncode, ended.stdout) == (130, "")


class Measurer:
    """A second family of captioner, which tells a photo's size."""

    side, batch_size = 1000, 2

    def __init__(self, _checkpoint, _monitor):
        pass

    def encode(self, photos, _monitor):
        return [photo.width for photo in photos]

    def answer(self, widths, _prompt, _is_enough, _monitor):
        return [Answer(f"It is {width} pixels wide.") for width in widths]


def test_a_second_ready_captioner_has_captions_of_its_own(smolvlm_weights, monkeypatch, capsys):
    build = deferred(
        "seqstudio.tasks.caption.prompted:PromptedCaptioner", f"{__name__}:Measurer", ()
    )
    second = replace(SMOLVLM, name="measurer", files=(), memory=0, load=build)
    monkeypatch.setattr(type(TASK), "models", (*TASK.models, second))
    for model, said in (("smolvlm", "A flower"), ("measurer", "It is 640 pixels wide.")):
        assert main(["caption", str(FLOWER), "--model", model, "--style", "short"]) == 0
        assert said in capsys.readouterr().out


def test_evaluate_shows_and_saves_the_best_and_worst(vgg_weights, write, tmp_path, capsys):
    for photo, caption in ((FLOWER, "An orange flower"), (sample_photo(), "A <b> pagoda")):
        write(f"album/{photo.name}", photo.read_bytes())
        write(f"album/{photo.stem}.txt", caption)
    file = tmp_path / "gallery.html"
    assert main(["evaluate", TASK.starter, str(tmp_path / "album"), "--gallery", str(file)]) == 0
    said, page = capsys.readouterr().err, file.read_text("utf-8")
    assert said.index("Best: ") < said.index("Worst: ")
    assert (page.count("<img "), "A &lt;b&gt; pagoda" in page) == (2, True)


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
    results = CaptionBatch(photos, TASK.starter, request, monitor).run("Captioning", monitor)
    first = next(results)
    monitor.stop()
    with pytest.raises(Cancelled):
        next(results)
    monitor = Monitor()
    again = CaptionBatch(photos, TASK.starter, request, monitor)
    assert (again.done, again.pending) == ({sample_photo(): first}, photos[1:])
    assert CaptionBatch(photos, TASK.starter, CaptionRequest(beam=1), monitor).pending == photos


def test_a_review_follows_a_moved_photo_and_outlives_a_changed_one(tmp_path):
    def captions(**digests):
        photos = [Photo(tmp_path / name, digest) for name, digest in digests.items()]
        return [review and review.caption for review in stored.reviews(photos).values()]

    stored, changed = CaptionStore(), Photo(tmp_path / "a", "9")
    stored.save_reviews({Photo(tmp_path / n, d): Review(n, True, True) for n, d in ("a1", "b2")})
    assert stored.reviews([changed]) == {changed: Review("a", True, False, photo_changed=True)}
    assert captions(a="2", b="3", c="1") == ["b", None, "a"]
    stored.save_reviews(
        {Photo(tmp_path / "a", "2"): Review("new"), Photo(tmp_path / "c", "1"): None}
    )
    assert captions(a="2", c="1", d="1") == ["new", None, "a"]
    stored.close()


def test_exports_read_back_as_training_data(write, tmp_path, monitor):
    lines = [
        export.CaptionRecord(write("b.jpg copy.jpg", "1"), "-5 degrees, at night", "edited"),
        export.CaptionRecord(write("c.png", "2"), "A cat", "edited"),
    ]
    write("c.png.txt", "An older caption")
    for file, text in export.text_files(lines).items():
        write(file, text)
    files = (
        write("c.csv", to_csv(export.caption_rows(lines))),
        write("c.json", export.to_json(lines)),
    )
    for source in (*files, tmp_path):
        photos = read_captions([source], "", monitor).photos
        assert [(each.path, *each.captions) for each in photos] == [line[:2] for line in lines]


def test_the_general_caption_streams_and_alt_text_is_short(smolvlm_weights, monitor):
    request = CaptionRequest(photos=(FLOWER,), style="alt-text")
    [result] = open_model("smolvlm", TASK, monitor).predict(request, monitor)
    assert "flower" in result.caption
    assert result.caption == alt_text(result.caption)
    drafts = [each.value.text for each in monitor.of(Partial) if isinstance(each.value, Draft)]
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


def test_a_score_on_too_few_photos_is_not_quoted():
    scores = {"bleu4": 1.0, "cider": 0.0}
    assert "too few photos" in TASK.describe_scores(scores | {"photos": 2})
    assert "BLEU-4 1.000" in TASK.describe_scores(scores | {"photos": 20})
