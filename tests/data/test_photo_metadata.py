"""Reading the captions that photos have, and writing ours without harm to anything else."""

import hashlib
import io
import os
import shutil
import signal
import struct
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, PngImagePlugin

from benchmarks.caption_metadata import check
from seqstudio.core.errors import UserError
from seqstudio.data.files import PHOTO_SUFFIXES, files_below
from seqstudio.data.photo_metadata import PhotoMetadata, read_metadata, writer
from seqstudio.data.photo_metadata.blocks import Splice
from seqstudio.data.photo_metadata.filler import is_filler
from seqstudio.data.photo_metadata.merging import NewMetadata
from seqstudio.data.photo_metadata.reader import same_text
from seqstudio.data.photo_metadata.writer import MetadataWriter, Written

needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="ExifTool is missing")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs links, modes and signals")

DOG = NewMetadata("A dog.", "A dog asleep", ("dog", "sofa"), {"de": "Ein Hund."})
NAMESPACES = (
    'xmlns:d="http://purl.org/dc/elements/1.1/" xmlns:darktable="http://darktable.sf.net/" '
    'xmlns:i="http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/" '
    'xmlns:lr="http://ns.adobe.com/lightroom/1.0/" '
    'xmlns:photoshop="http://ns.adobe.com/photoshop/1.0/"'
)
PICTURE = Image.effect_mandelbrot((48, 32), (-2, -1, 1, 1), 50).convert("RGB")


def packet(*descriptions):
    """XMP with an rdf:Description for each text, which is its attributes or its elements."""
    parts = (
        f'<rdf:Description rdf:about="" {NAMESPACES}'
        + (f">{each}</rdf:Description>" if each.startswith("<") else f" {each}/>")
        for each in descriptions
    )
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f"{''.join(parts)}</rdf:RDF></x:xmpmeta>"
    ).encode()


def described(text, **translations):
    texts = {**translations, "x-default": text}.items()
    items = "".join(f'<rdf:li xml:lang="{code}">{each}</rdf:li>' for code, each in texts)
    return f"<d:description><rdf:Alt>{items}</rdf:Alt></d:description>"


def bag(*keywords, name="d:subject"):
    return (
        f"<{name}><rdf:Bag>{''.join(f'<rdf:li>{k}</rdf:li>' for k in keywords)}</rdf:Bag></{name}>"
    )


def exif(description=None, comment=None, **windows):
    tags = Image.Exif()
    tags[0x010F] = "Maker"
    if description is not None:
        tags[0x010E] = description
    if comment:
        tags.get_ifd(0x8769)[0x9286] = comment
    for name, text in windows.items():
        tags[{"xp_comment": 0x9C9C, "xp_keywords": 0x9C9E}[name]] = text.encode("utf-16-le")
    return tags


def records(caption, *keywords, charset=b""):
    sets = [(1, 90, charset)] if charset else []
    sets += [
        (2, 0, b"\0\4"),
        *((2, 25, each) for each in keywords),
        (2, 80, b"Ann"),
        (2, 120, caption),
    ]
    return b"".join(struct.pack(">BBBH", 0x1C, a, b, len(value)) + value for a, b, value in sets)


def segment(marker, content):
    return struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content


def photoshop(iptc, digest_of=None):
    """A JPEG segment with IPTC records, and the digest of those that the XMP was in step with."""
    resources = [(0x0404, iptc)] + (
        [(0x0425, hashlib.md5(digest_of).digest())] if digest_of else []
    )
    parts = (
        b"8BIM" + struct.pack(">HHI", n, 0, len(v)) + v + bytes(len(v) % 2) for n, v in resources
    )
    return segment(0xED, b"Photoshop 3.0\0" + b"".join(parts))


def png_text(**texts):
    info = PngImagePlugin.PngInfo()
    for name, text in texts.items():
        info.add_text(name, text, zip=True)
    return info


@pytest.fixture
def photo(tmp_path):
    def photo(name="dog.jpg", trailer=b"", **options):
        file = tmp_path / name
        if "xmp" in options and file.suffix == ".png":
            options["pnginfo"] = PngImagePlugin.PngInfo()
            options["pnginfo"].add_itxt("XML:com.adobe.xmp", options.pop("xmp").decode(), zip=True)
        if "xmp" in options and file.suffix == ".tif":
            options["tiffinfo"] = {700: options.pop("xmp")}
        if options.pop("frames", False):
            options |= {"save_all": True, "append_images": [PICTURE.rotate(180)]}
        options.pop("picture", PICTURE).copy().save(file, **options)
        file.write_bytes(file.read_bytes() + trailer)
        return file

    return photo


def put(file, new=DOG, embed=False, replace=False):
    return MetadataWriter(file, new, embed).write(replace)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic", "avif"])
def test_embedded_xmp_is_read_in_each_format(photo, suffix):
    xmp = packet('i:AltTextAccessibility="Rex"', described("Our dog", de="Hund"), bag("pet", "Pet"))
    assert read_metadata(photo(f"dog.{suffix}", xmp=xmp)) == PhotoMetadata(
        "Our dog", "Rex", ("pet",), "the photo's XMP data"
    )


@pytest.mark.parametrize(
    ("options", "caption"),
    [
        ({"xmp": packet('d:description="Café"')}, "Café"),
        ({"exif": exif("Café".encode())}, "Café"),
        ({"exif": exif("Café".encode("cp1252"))}, "Café"),
        ({"exif": exif(comment=b"UNICODE\0" + "Наш пёс".encode("utf-16-le"))}, "Наш пёс"),
        ({"exif": exif(comment=b"UNICODE\0" + "Наш пёс".encode("utf-16-be"))}, "Наш пёс"),
        ({"exif": exif("SONY DSC", b"ASCII\0\0\0Rex   ")}, "Rex"),
        ({"exif": exif(xp_comment="Café")}, "Café"),
        ({"extra": photoshop(records("Café".encode("cp1252")))}, "Café"),
        ({"extra": photoshop(records("Пёс".encode(), charset=b"\x1b%G"))}, "Пёс"),
        ({"extra": photoshop(records("Пёс".encode("iso8859-5"), charset=b"\x1b-L"))}, "Пёс"),
        ({"name": "dog.png", "pnginfo": png_text(Description="Café")}, "Café"),
        ({"exif": exif("OLYMPUS DIGITAL CAMERA   "), "xmp": packet(described("SONY DSC"))}, ""),
        ({"exif": exif(" " * 30, bytes(40))}, ""),
        ({"exif": exif("DCIM\\100MEDIA\\DJI_0001.JPG", b"ASCII\0\0\0Screenshot")}, ""),
        ({"name": "dog.tif", "description": "ImageJ=1.53\nimages=3"}, ""),
        ({"exif": exif("My new digital camera")}, "My new digital camera"),
        ({"exif": b"Exif\0\0II*\0\xff\xff\xff\xff", "xmp": b"<x:xmpmeta"}, ""),
    ],
)
def test_captions_are_told_from_filler_in_any_character_set(photo, options, caption):
    assert read_metadata(photo(**options)).caption == caption


def test_the_caption_that_counts_follows_the_metadata_working_group(photo, write):
    xmp, iptc = packet(described("XMP"), bag("new")), records(b"IPTC", b"old")

    def read(**options):
        found = read_metadata(photo(xmp=xmp, **options))
        return found.caption, found.keywords

    write("dog.txt", "Text")
    assert read_metadata(photo()) == PhotoMetadata("Text", origin="dog.txt")
    assert read(extra=photoshop(iptc)) == ("XMP", ("new", "old"))
    assert read(extra=photoshop(iptc, iptc)) == ("XMP", ("new",))
    assert read(extra=photoshop(iptc, b"earlier"))[0] == "IPTC"
    assert read(exif=exif("Exif", xp_keywords="a;b")) == ("Exif", ("new", "a", "b"))
    write("dog.xmp", packet(described("Adobe")))
    assert read(exif=exif("Exif")) == ("Adobe", ("new",))
    write("dog.jpg.xmp", packet(described("darktable")))
    assert read()[0] == "darktable"


def test_xmp_with_a_document_type_is_not_read(photo, write):
    declaration = b'<!DOCTYPE x [<!ENTITY name "Rex">]>'
    write("dog.xmp", declaration + packet(described("Our &name;")))
    assert read_metadata(photo()).caption == ""


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_a_file_that_is_cut_short_never_raises_and_is_never_made_worse(photo, suffix):
    file = photo(f"dog.{suffix}", xmp=packet(described("A dog.")))
    whole = file.read_bytes()
    for size in range(0, len(whole) // 2, len(whole) // 20):
        file.write_bytes(whole[:size])
        assert read_metadata(file).caption in ("", "A dog.")
        try:
            assert not put(file, embed=True).in_photo
        except UserError:
            assert file.read_bytes() == whole[:size]


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@settings(max_examples=15)
@given(caption=st.text(min_size=1).map("A {}.".format), embed=st.booleans())
def test_any_caption_reads_back_and_writing_it_again_changes_nothing(
    photo, tmp_path, suffix, caption, embed
):
    (tmp_path / "dog.xmp").unlink(missing_ok=True)
    file, new = photo(f"dog.{suffix}", exif=exif("Old")), NewMetadata(caption, "", ("dog",))
    assert put(file, new, embed, replace=True).in_photo == embed
    found, before = read_metadata(file), contents(tmp_path)
    assert same_text(found.caption, caption)
    assert found.keywords == ("dog",)
    again = put(file, new, embed)
    assert (again.conflict, again.in_photo, again.in_sidecar) == ("", False, False)
    assert contents(tmp_path) == before


def test_a_sidecar_keeps_another_programs_edits(photo, write):
    crop = '<rdf:Seq><rdf:li darktable:operation="crop"/></rdf:Seq>'
    history = f"<darktable:history>{crop}</darktable:history>"
    sidecar = write("dog.jpg.xmp", packet('darktable:xmp_version="5"', history + bag("Dog", "Rex")))
    file = photo()
    before = file.read_bytes()
    assert put(file) == Written(in_sidecar=True)
    assert read_metadata(file) == PhotoMetadata(
        "A dog.", "A dog asleep", ("Dog", "Rex", "sofa"), "dog.jpg.xmp"
    )
    assert history in sidecar.read_text("utf-8")
    assert 'darktable:xmp_version="5"' in sidecar.read_text("utf-8")
    assert (file.read_bytes(), file.with_suffix(".xmp").exists()) == (before, False)


def test_each_file_of_one_stem_keeps_its_own_sidecar(photo, write, tmp_path):
    write("raw.CR2", "raw")
    theirs = write("raw.xmp", packet(described("The RAW file's")))
    before, first = theirs.read_bytes(), photo("dog.jpg")
    put(first, NewMetadata("First"))
    later, developed = photo("dog.png"), photo("raw.jpg")
    assert read_metadata(later).caption == read_metadata(developed).caption == ""
    for file in (later, developed):
        put(file)
    assert {f.name for f in tmp_path.glob("*.xmp")} == {
        "dog.xmp",
        "dog.png.xmp",
        "raw.xmp",
        "raw.jpg.xmp",
    }
    assert (theirs.read_bytes(), read_metadata(first).caption) == (before, "First")


def test_a_damaged_sidecar_is_left_as_it_is(photo, write):
    sidecar = write("dog.xmp", "<x:xmpmeta half of someone's edits")
    with pytest.raises(UserError, match=r"dog\.xmp is not valid XMP"):
        put(photo(), replace=True)
    assert sidecar.read_text().endswith("edits")


@pytest.mark.parametrize("embed", [False, True])
@pytest.mark.parametrize(
    ("options", "beside"),
    [
        ({"exif": exif("Mine")}, {}),
        ({"exif": exif(xp_comment="Mine")}, {}),
        ({"extra": photoshop(records(b"Mine"), b"earlier")}, {}),
        ({"xmp": packet(described("Mine", fr="Le mien"))}, {}),
        ({"xmp": packet('i:AltTextAccessibility="Mine"')}, {}),
        ({"xmp": packet(described("A dog.", DE="Mine"))}, {}),
        ({"name": "dog.png", "pnginfo": png_text(Description="Mine")}, {}),
        ({"name": "dog.tif", "description": "Mine"}, {}),
        ({}, {"dog.txt": b"Mine"}),
        ({}, {"dog.xmp": packet(described("Mine")), "dog.jpg.xmp": packet(described("Mine"))}),
    ],
)
def test_nothing_is_replaced_unasked_and_nothing_stale_is_left(
    photo, write, tmp_path, options, beside, embed
):
    file = photo(**options)
    for name, content in beside.items():
        write(name, content)
    before = contents(tmp_path)
    assert put(file, embed=embed).conflict == MetadataWriter(file, DOG, embed).conflict() != ""
    assert contents(tmp_path) == before
    put(file, embed=embed, replace=True)
    assert (read_metadata(file).caption, read_metadata(file).alt_text) == ("A dog.", "A dog asleep")
    for each in [*tmp_path.glob("*.xmp"), *([file] if embed else [])]:
        assert all(old not in each.read_bytes() for old in (b"Mine", b"M\0i\0n\0e", b"Le mien"))


def test_a_sidecar_takes_over_the_translations_that_it_would_hide(photo):
    file = photo(xmp=packet(described("A dog.", fr="Un chien.")))
    put(file)
    assert "Un chien." in file.with_suffix(".xmp").read_text("utf-8")


@pytest.mark.parametrize("embed", [False, True])
def test_keywords_are_removed_only_on_request(photo, embed):
    xmp = packet(bag("Secret") + bag("People|Secret", name="lr:hierarchicalSubject"))
    file = photo(xmp=xmp, exif=exif(xp_keywords="secret"), extra=photoshop(records(b"", b"Secret")))
    new = NewMetadata("A dog.", removed_keywords=("secret",))
    assert put(file, new, embed).conflict
    put(file, new, embed, replace=True)
    assert read_metadata(file).keywords == ()
    assert (b"ecret" in file.read_bytes().replace(b"\0", b"")) != embed


def camera_with_preview(photo):
    """A JPEG whose maker notes hold the offset of a preview that follows the image."""
    PICTURE.save(preview := io.BytesIO(), "JPEG")
    tags = exif()
    tags.get_ifd(0x8769)[0x927C] = b"preview at HERE"
    file = photo(exif=tags)
    content = file.read_bytes()
    offset = len(content) - content.index(b"Exif\0\0") - 6
    file.write_bytes(content.replace(b"HERE", struct.pack(">I", offset)) + preview.getvalue())
    return file


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda photo: photo("dog.heic"), "only JPEG"),
        (lambda photo: photo("dog.dng", format="TIFF"), "only JPEG"),
        (lambda photo: photo(xmp=b"<x:xmpmeta"), "damaged"),
        (lambda photo: photo(xmp=packet(bag("x" * 64_900))), "64 kB"),
        (lambda photo: photo(extra=segment(0xEB, b"JP\0\1\0\0\0\1....jumb....jumdc2pa")), "Cred"),
        (camera_with_preview, "camera's own data"),
    ],
)
def test_a_photo_that_could_be_harmed_gets_a_sidecar(photo, make, reason):
    file = make(photo)
    before, outcome = file.read_bytes(), put(file, embed=True)
    assert reason in outcome.why_not_embedded
    assert (file.read_bytes(), read_metadata(file).origin) == (before, "dog.xmp")


def test_further_pictures_and_a_motion_photos_video_survive(photo):
    video = b"\0\0\0\x18ftypmp42" + bytes(range(256))
    file = photo(format="MPO", frames=True, trailer=video)
    with Image.open(file) as image:
        image.seek(1)
        before = image.tobytes()
    assert put(file, embed=True).in_photo
    with Image.open(file) as image:
        sizes = [entry["Size"] for entry in image.mpinfo[0xB002]]
        image.seek(1)
        assert image.tobytes() == before
    assert file.read_bytes()[sum(sizes) :] == video


def test_a_value_that_two_tags_share_is_not_erased(photo):
    rows = b"".join(struct.pack("<HHII", tag, 2, 8, 38) for tag in (0x010E, 0x013B))
    file = photo(exif=b"Exif\0\0II*\0\x08\0\0\0\x02\0" + rows + bytes(4) + b"Ann Lee\0")
    put(file, embed=True, replace=True)
    with Image.open(file) as image:
        assert dict(image.getexif()) == {0x010E: "A dog.", 0x013B: "Ann Lee"}


@posix_only
def test_links_permissions_and_dates_are_kept(photo, tmp_path):
    file, link, twin = photo(), tmp_path / "link.jpg", tmp_path / "twin.jpg"
    link.symlink_to(file)
    file.chmod(0o640)
    os.utime(file, (1e9, 1e9))
    assert put(link, embed=True).in_photo
    assert (link.is_symlink(), read_metadata(file).caption) == (True, "A dog.")
    assert (file.stat().st_mode & 0o777, file.stat().st_mtime) == (0o640, 1e9)
    twin.hardlink_to(file)
    assert "hard links" in put(twin, NewMetadata("Rex"), True, True).why_not_embedded
    assert twin.samefile(file)
    assert not twin.with_suffix(".xmp").stat().st_mode & 0o007


@posix_only
def test_what_is_read_only_is_refused(photo, tmp_path):
    file = photo()
    file.chmod(0o444)
    with pytest.raises(UserError, match=r"dog\.jpg is read-only"):
        put(file, embed=True)
    tmp_path.chmod(0o555)
    with pytest.raises(UserError, match=r"folder .* is read-only"):
        put(file)
    tmp_path.chmod(0o755)
    assert put(file).in_sidecar


def test_a_copy_with_other_pixels_never_replaces_the_photo(photo, tmp_path, monkeypatch):
    file, right = photo("dog.tif"), writer.splices_for
    fault = Splice(500, 600, b"\x77" * 100)
    monkeypatch.setattr(writer, "splices_for", lambda *given: [*right(*given), fault])
    before = contents(tmp_path)
    with pytest.raises(UserError, match="did not read back whole"):
        put(file, embed=True)
    assert contents(tmp_path) == before


KILLED = """
import os, signal, sys
from pathlib import Path
from seqstudio.data.photo_metadata import merging, writer

def half_and_die(source, target, splices):
    target.write(source.read(300))
    target.flush()
    os.kill(os.getpid(), signal.SIGKILL)

writer.copy_spliced = half_and_die
writer.MetadataWriter(Path(sys.argv[1]), merging.NewMetadata("A dog."), True).write()
"""


@posix_only
def test_a_kill_in_mid_write_leaves_the_photo_whole(photo, tmp_path):
    file = photo()
    before = file.read_bytes()
    assert subprocess.run([sys.executable, "-c", KILLED, file]).returncode == -signal.SIGKILL
    assert len(contents(tmp_path)) == 2
    assert (file.read_bytes(), files_below(tmp_path, PHOTO_SUFFIXES)) == (before, [file])
    assert put(file, embed=True).in_photo


@needs_exiftool
def test_exiftool_reads_back_what_is_written_and_finds_all_else_unchanged(photo, tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    iptc = records(b"Old", b"kept", charset=b"\x1b%G")
    raw_iptc = {"Raw profile type iptc": f"\niptc\n{len(iptc)}\n{iptc.hex()}\n"}
    big_endian = PICTURE.convert("L").convert("I").convert("I;16B")
    photos = [
        photo("bare.jpg", progressive=True),
        photo("all.jpg", exif=exif("Old"), extra=photoshop(iptc, iptc), icc_profile=profile),
        photo("extended.jpg", xmp=packet(described("Old"), bag("kept"))),
        photo("pair.jpg", format="MPO", frames=True),
        photo("text.png", exif=exif("Old"), pnginfo=png_text(Description="Old", **raw_iptc)),
        photo("animated.png", icc_profile=profile, frames=True),
        photo("pages.tif", compression="tiff_lzw", description="Old", frames=True),
        photo("big.tif", big_tiff=True),
        photo("motorola.tif", picture=big_endian),
        photo("lossy.webp"),
        photo("clear.webp", picture=PICTURE.convert("RGBA").rotate(30), lossless=True),
        photo("animated.webp", exif=exif("Old"), frames=True),
    ]
    # What does not fit into one segment, ExifTool writes as extended XMP.
    long = f"-XMP-xmp:Label={'x' * 70_000}"
    subprocess.run(["exiftool", "-overwrite_original", "-@", "-", photos[2]], input=long.encode())
    assert b"/xmp/extension/" in photos[2].read_bytes()
    (work := tmp_path / "work").mkdir()
    counts, faults = check(photos, work)
    assert faults == []
    assert sum(n for what, n in counts.items() if what.startswith("replaced")) == len(photos)
    assert counts["sidecar"] == len(photos)


def test_a_programs_time_stamp_is_filler():
    stamps = "Converted: Tue Sep 28 18:11:55 1993", "Created on 2004-03-01T10:22:05Z"
    assert all(map(is_filler, stamps))
    assert not any(map(is_filler, ("Converted barn, 1993", "Scanned 1993", "Saved at 18:11:55")))
