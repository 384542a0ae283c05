from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from seqstudio.core.jobs import Monitor
from seqstudio.data.images import read_photo
from seqstudio.models.answers import Answer
from seqstudio.tasks.caption.plain_pictures import is_featureless, plain_colour
from seqstudio.tasks.caption.prompted import STYLES, PromptedCaptioner, doubt_of
from seqstudio.tasks.caption.sample import sample_photo
from seqstudio.tasks.caption.settings import CaptionRequest

PHOTO = read_photo(sample_photo(), 512)


def answer_of(*tokens, opening="This photo shows"):
    answer = Answer(opening, opening)
    for text, probability in tokens:
        answer = answer.extended(answer.text + text, probability)
    return answer


class Measurer:
    """A family that goes on from the opening with the picture's width."""

    side, batch_size = 512, 3

    def __init__(self, _checkpoint, _monitor):
        pass

    def encode(self, photos, _monitor):
        return [photo.width for photo in photos]

    def answer(self, widths, prompt, _is_enough, _monitor):
        return [answer_of((f" {width} pixels.", 1), opening=prompt.opening) for width in widths]


def described(pictures, style="short"):
    captioner = PromptedCaptioner(f"{__name__}:Measurer", None, Monitor())
    named = [(Path(str(number)), picture) for number, picture in enumerate(pictures)]
    return list(captioner.describe_many(named, CaptionRequest(style=style), Monitor()))


def text_on(size, ground, ink):
    draw = ImageDraw.Draw(picture := Image.new("RGB", size, ground))
    for top in range(60, size[1] - 60, 28):
        draw.text((60, top), "The quick brown fox jumps over the lazy dog again", ink, font_size=20)
    return picture


@pytest.mark.parametrize("style", STYLES)
def test_each_kind_of_picture_is_called_what_it_is_in_its_own_place(style):
    page, screen = text_on((620, 880), "white", "black"), text_on((800, 500), "#223", "white")
    red, smaller = Image.new("RGB", (64, 64), "red"), PHOTO.reduce(2)
    made = described([PHOTO, page, smaller, red, screen, PHOTO], style)
    assert [(each.caption, bool(each.doubt)) for each in made] == [
        ("640 pixels.", False),
        ("A scanned page of 620 pixels.", True),
        ("320 pixels.", False),
        ("A plain red background.", False),
        ("A screenshot of 800 pixels.", True),
        ("640 pixels.", False),
    ]


def test_a_gradient_is_doubtful():
    [made] = described([Image.linear_gradient("L").convert("RGB")])
    assert "next to nothing" in made.doubt


def test_the_weakest_content_word_is_named():
    tokens = (" two", 0.1), (" dogs", 0.9), (" fight", 0.3), ("ing", 0.5), (" on", 0.1), (".", 0.1)
    assert doubt_of(answer_of(*tokens), "Two dogs fighting on.") == "It was unsure of “fighting”."
    assert doubt_of(answer_of(*tokens), "Two dogs.") == ""
    assert doubt_of(answer_of((" dogs.", 0.9), (" Cats", 0.01)), "Dogs. Cats") == ""


def test_filler_and_digits_raise_no_doubt():
    tokens = (" 3", 0.01), (" dogs", 0.9), (" looking", 0.01), (" up.", 0.9)
    assert doubt_of(answer_of(*tokens), "3 dogs looking up.") == ""


@given(st.tuples(*[st.integers(0, 255)] * 3))
def test_every_single_colour_has_a_name(colour):
    assert plain_colour(Image.new("RGB", (3, 2), colour))


def test_noise_leaves_a_picture_blank_and_one_word_does_not():
    noise = np.random.default_rng(0).integers(0, 12, (1200, 1600, 3), np.uint8)
    picture = Image.fromarray(noise)
    assert plain_colour(picture) == "black"
    ImageDraw.Draw(picture).text((700, 600), "Hello", "white", font_size=30)
    assert (plain_colour(picture), is_featureless(picture)) == ("", False)
