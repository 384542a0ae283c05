import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from seqstudio.models.registry import open_model
from seqstudio.models.vgg16 import CLASSES, FEATURES
from seqstudio.tasks.caption.captioner import Description
from seqstudio.tasks.caption.checking import checked
from seqstudio.tasks.caption.novelty import Novelty, NoveltyDetector, photo_vectors
from seqstudio.tasks.caption.sample import sample_photo
from seqstudio.tasks.caption.settings import CaptionRequest
from seqstudio.tasks.caption.subjects import likely_subjects
from seqstudio.tasks.caption.task import TASK

OSTRICH, TABBY, TIGER_CAT, BEAGLE, SWEATSHIRT, TOILET, SINK = 9, 281, 282, 162, 841, 861, 896
DOGS = range(151, 269)
SENTENCE = "A man is walking on the street."


def probs_of(peaks):
    probs = np.full(CLASSES, (1 - sum(peaks.values())) / (CLASSES - len(peaks)), np.float32)
    probs[list(peaks)] = list(peaks.values())
    return probs


def photos(peaks, look, count):
    """The vectors and class probabilities of photos that are alike but for noise."""
    base = np.random.default_rng(look).random(FEATURES) ** 8
    features = base + 0.3 * np.random.default_rng(count).random((count, FEATURES))
    probs = np.tile(probs_of(peaks), (count, 1))
    return photo_vectors(features, probs), probs


@pytest.fixture(scope="module")
def of_dogs():
    return NoveltyDetector.fit(*photos({BEAGLE: 0.9}, 0, 40))


def check(peaks, look, detector, caption=SENTENCE, kind="photo"):
    [vector], [probs] = photos(peaks, look, 1)
    written = Description(caption=caption, alternatives=("Another.",), attention=("ff",))
    return checked(written, kind, probs, vector, detector)


def test_every_class_has_one_everyday_subject():
    for number in range(CLASSES):
        [(subject, probability)] = likely_subjects(probs_of({number: 1}), 0.5)
        assert probability == 1, subject
        assert subject.is_named_in(f"Look: {subject.phrase.upper()}!")


@pytest.mark.parametrize(
    ("peaks", "phrase"),
    [
        ({OSTRICH: 0.9}, "an ostrich"),
        ({TABBY: 0.45, TIGER_CAT: 0.45}, "a cat"),
        (dict.fromkeys(DOGS, 0.008), "a dog"),
        ({TOILET: 0.45, SINK: 0.45}, "a bathroom"),
    ],
)
def test_classes_add_up_to_a_subject(peaks, phrase):
    assert [each.subject.phrase for each in likely_subjects(probs_of(peaks), 0.8)] == [phrase]


@given(st.lists(st.integers(0, CLASSES - 1), min_size=1, max_size=8), st.floats(0.05, 0.9))
def test_likely_subjects_never_overlap(classes, least):
    found = likely_subjects(np.bincount(classes, minlength=CLASSES) / len(classes), least)
    assert sum(each.probability for each in found) <= 1.001
    assert all(each.probability >= least for each in found)


def test_a_familiar_photo_keeps_its_sentence_in_any_language(of_dogs):
    described = check({BEAGLE: 0.9}, 0, of_dogs, "Ein Hund im Garten.")
    assert (described.caption, described.doubt) == ("Ein Hund im Garten.", "")
    assert described.attention
    assert described.objects[0][0] == "beagle"


@pytest.mark.parametrize(
    ("probability", "caption", "is_doubted"),
    [
        (0.95, "A photo of an ostrich.", False),
        (0.6, "Probably an ostrich.", True),
        (0.3, "Possibly an ostrich.", True),
        (0.01, "The subject was not recognised.", True),
    ],
)
def test_an_outside_photo_gets_what_the_encoder_sees(of_dogs, probability, caption, is_doubted):
    described = check({OSTRICH: probability}, 1, of_dogs)
    assert (described.caption, bool(described.doubt)) == (caption, is_doubted)
    assert described.recognised == ("ostrich" in caption)
    assert (described.alternatives, described.attention) == ((SENTENCE,), ())


def test_an_odd_photo_of_the_models_own_subject_is_only_doubted(of_dogs):
    described = check({BEAGLE: 0.9}, 1, of_dogs, "Ein Hund im Garten.")
    assert described.caption == "Ein Hund im Garten."
    assert "unlike" in described.doubt


def test_a_screenshot_is_called_one_unless_the_model_learned_from_such(of_dogs):
    assert check({OSTRICH: 0.9}, 1, of_dogs, kind="screenshot").caption == "A screenshot."
    assert check({BEAGLE: 0.9}, 0, of_dogs, kind="screenshot").caption == SENTENCE


def test_a_model_without_a_detector_keeps_its_sentence_and_offers_the_subject():
    described = check({OSTRICH: 0.9}, 1, None)
    assert (described.caption, described.alternatives[0]) == (SENTENCE, "A photo of an ostrich.")
    assert "an ostrich" in described.doubt
    assert not check({SWEATSHIRT: 0.9}, 1, None).doubt
    assert not check({OSTRICH: 0.9}, 1, None, "Two birds run.").doubt


@pytest.mark.parametrize("count", [1, 3, 40])
def test_a_detector_is_stored_and_knows_its_own_photos(count):
    vectors, probs = photos({BEAGLE: 0.9}, 0, count)
    detector = NoveltyDetector.from_json(NoveltyDetector.fit(vectors, probs).to_json())
    assert {detector(vector) for vector in vectors} == {Novelty.FAMILIAR}
    assert detector(photos({OSTRICH: 0.9}, 1, 1)[0][0]) is Novelty.OUTSIDE


def test_the_shipped_model_invents_no_people(vgg_weights, tmp_path, monitor):
    Image.new("RGB", (300, 200), "blue").save(blank := tmp_path / "blank.png")
    request = CaptionRequest(photos=(sample_photo().with_name("flower.jpg"), blank))
    flower, nothing = open_model(TASK.starter, TASK, monitor).predict(request, monitor)
    assert flower.caption == "Probably a daisy."
    assert nothing.caption == "A blank picture."
