"""Screenshots and pages are told from photos, and lookalikes stay photos."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from seqstudio.data.images import read_photo
from seqstudio.tasks.caption.picture_kinds import picture_kind
from seqstudio.tasks.caption.sample import sample_photo, write_sample
from tests.tasks import drawn_pictures as drawn


@pytest.mark.parametrize(
    "draw",
    [drawn.terminal, drawn.editor, drawn.spreadsheet, drawn.chat, drawn.web_page, drawn.desktop],
)
def test_screenshots(draw):
    screen = draw()
    assert picture_kind(screen) == "screenshot"
    assert picture_kind(drawn.as_jpeg(screen)) == "screenshot"
    assert picture_kind(screen.resize((2 * screen.width, 2 * screen.height))) == "screenshot"


def test_dark_theme():
    assert picture_kind(drawn.editor("#1e1e1e", "#2d2d30", "#cccccc")) == "screenshot"


@pytest.mark.parametrize("draw", [drawn.letter, drawn.form, drawn.receipt])
def test_pages(draw):
    page = draw()
    versions = {
        "rendered": page,
        "turned": page.rotate(90, expand=True),
        "yellowed": drawn.scanned(page),
        "level, with its noise compressed away": drawn.as_jpeg(
            drawn.scanned(page, skew=0, noise=1)
        ),
        "noisy": drawn.scanned(page, noise=10),
        "photographed": drawn.scanned(page, skew=4, shadow=0.4),
        "1-bit": drawn.scanned(page).convert("L").point(lambda shade: 255 * (shade > 170)),
    }
    kinds = {name: picture_kind(image.convert("RGB")) for name, image in versions.items()}
    assert kinds == dict.fromkeys(versions, "page")


def test_large_scan_decoded_at_reduced_size(tmp_path):
    drawn.scanned(drawn.letter()).resize((2480, 3508)).save(tmp_path / "scan.jpg")
    assert picture_kind(read_photo(tmp_path / "scan.jpg", 224)) == "page"


@pytest.mark.parametrize(
    "draw",
    [
        drawn.sign,
        drawn.logo,
        drawn.product,
        drawn.captioned_photo,
        drawn.bricks,
        drawn.blinds,
        drawn.keyboard,
        drawn.dots,
    ],
)
def test_lookalikes_stay_photos(draw):
    picture = draw()
    assert picture_kind(picture) == "photo"
    assert picture_kind(drawn.scanned(picture, skew=1)) == "photo"


def test_samples_are_photos(tmp_path):
    shapes, _ = write_sample(tmp_path)
    paths = [sample_photo(), *shapes.iterdir()]
    assert {picture_kind(read_photo(path, 224)) for path in paths} == {"photo"}


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    width=st.integers(1, 700),
    height=st.integers(1, 700),
    ground=st.integers(0, 255),
    specks=st.sampled_from([0, 0.0001, 0.01, 0.03, 0.1, 0.5]),
)
def test_blank_and_speckled_pictures_of_any_size_are_photos(width, height, ground, specks):
    marked = np.random.default_rng(0).random((height, width)) < specks
    pixels = np.where(marked, 255 - ground, ground).astype(np.uint8)
    assert picture_kind(Image.fromarray(pixels).convert("RGB")) == "photo"


@pytest.mark.parametrize("size", [(128, 20_000), (20_000, 128)])
def test_very_long_picture(size):
    picture = Image.new("RGB", size, "white")
    picture.paste("black", (0, 0, 50, 50))
    assert picture_kind(picture) == "photo"
