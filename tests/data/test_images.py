import numpy as np
import pytest
from PIL import Image

from seqstudio.core.errors import UserError
from seqstudio.data import images
from seqstudio.data.images import page_count, read_photo


@pytest.mark.parametrize("suffix", ["JPG", "png", "webp", "tiff", "gif", "bmp", "heic", "avif"])
def test_every_format_gives_the_same_colour(tmp_path, suffix):
    Image.new("RGB", (64, 64), (204, 51, 0)).save(tmp_path / f"a.{suffix}")
    pixel = read_photo(tmp_path / f"a.{suffix}", 224).getpixel((5, 5))
    assert pixel == pytest.approx((204, 51, 0), abs=6)


@pytest.mark.parametrize(
    ("image", "seen"),
    [
        (Image.new("RGBA", (8, 8), (0, 0, 0, 0)), (255, 255, 255)),
        (Image.new("CMYK", (8, 8), (255, 0, 0, 0)), (0, 255, 255)),
        (Image.new("L", (8, 8), 90), (90, 90, 90)),
        (Image.fromarray(np.full((8, 8), 32896, np.uint16)), (128, 128, 128)),
    ],
)
def test_any_mode_is_read_as_the_eye_sees_it(tmp_path, image, seen):
    image.save(tmp_path / "a.tiff")
    assert read_photo(tmp_path / "a.tiff", 224).getpixel((0, 0)) == seen


def test_a_rotated_photo_comes_out_upright_and_broken_exif_is_ignored(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 20)).save(tmp_path / "turned.jpg", exif=exif)
    Image.new("RGB", (40, 20)).save(tmp_path / "broken.jpg", exif=b"Exif\0\0nonsense")
    assert read_photo(tmp_path / "turned.jpg", 224).size == (20, 40)
    assert read_photo(tmp_path / "broken.jpg", 224).size == (40, 20)


def test_a_large_jpeg_is_decoded_small_and_a_larger_one_refused(tmp_path, monkeypatch):
    Image.new("RGB", (4000, 4000)).save(tmp_path / "big.jpg")
    assert read_photo(tmp_path / "big.jpg", 224).size == (500, 500)
    monkeypatch.setattr(images, "MAX_MEGAPIXELS", 10)
    with pytest.raises(UserError, match="16 megapixels"):
        read_photo(tmp_path / "big.jpg", 224)


def test_a_damaged_photo_is_named(write):
    with pytest.raises(UserError, match=r"a\.jpg is not a photo"):
        read_photo(write("a.jpg", "hello"), 224)


def test_twelve_bits_in_a_sixteen_bit_file_are_not_dark(tmp_path):
    Image.fromarray(np.array([[0, 2048, 4000]], np.uint16)).save(tmp_path / "a.tif")
    assert np.asarray(read_photo(tmp_path / "a.tif", 8))[0, :, 0].tolist() == [0, 128, 249]


def test_a_tiff_that_breaks_off_has_its_first_page(tmp_path):
    file, page = tmp_path / "a.tif", Image.new("RGB", (64, 64))
    page.save(file, save_all=True, append_images=[page, page])
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert (read_photo(file, 64).size, page_count(file)) == ((64, 64), 1)


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_huge_photo_is_reduced_with_every_part_in_place(tmp_path, orientation):
    image, exif = Image.new("LA", (5001, 4000)), Image.Exif()
    image.paste((0, 255), (0, 0, 5001, 1000))
    exif[0x0112] = orientation
    image.save(tmp_path / "a.png", exif=exif, compress_level=1)
    seen = np.asarray(read_photo(tmp_path / "a.png", 224))
    seen = np.rot90(seen) if orientation == 6 else seen
    assert seen.shape == (2000, 2501, 3)
    assert (seen[:500].max(), seen[500:].min()) == (0, 255)


@pytest.mark.parametrize("suffix", ["tiff", "webp", "heic", "avif"])
def test_a_rotated_photo_is_turned_once_in_any_format(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (128, 64)).save(tmp_path / f"a.{suffix}", exif=exif.tobytes())
    assert read_photo(tmp_path / f"a.{suffix}", 224).size == (64, 128)


@pytest.mark.parametrize(("ink", "backdrop"), [("white", (64, 64, 64)), ("navy", (255, 255, 255))])
def test_a_logo_on_transparency_stays_visible(tmp_path, ink, backdrop):
    logo = Image.new("RGBA", (80, 40))
    logo.paste(ink, (20, 10, 60, 30))
    logo.save(tmp_path / "logo.png")
    assert read_photo(tmp_path / "logo.png", 224).getpixel((0, 0)) == backdrop
