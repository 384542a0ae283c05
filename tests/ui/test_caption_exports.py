"""Exports say how sure their captions are, and ask before metadata gets a doubt or loses a text."""

import csv

import pytest
from PIL import Image

from seqstudio.core.paths import content_hash
from seqstudio.data.photo_metadata import read_metadata
from seqstudio.data.photo_metadata.merging import NewMetadata
from seqstudio.data.photo_metadata.writer import MetadataWriter
from seqstudio.tasks.caption.captioner import CaptionResult, Description

CAT, DOG = "A cat is on the bed.", "A dog runs."
MADE = {
    "cat.jpg": Description(caption=CAT),
    "dog.gif": Description(caption=DOG, doubt="It may not be a dog."),
}


@pytest.fixture
def album(write, tmp_path):
    for name, colour in zip(MADE, ("red", "blue"), strict=True):
        Image.new("RGB", (32, 32), colour).save(write(f"album/{name}", ""))
    return tmp_path / "album"


@pytest.fixture
def page(hub, user, album):
    """The page with the album open. No captioner is on disk, so its captions are given."""
    page = user.go("caption")
    page.open_paths([album])
    user.until(lambda: page.photo_list.entries and not page.busy)
    results = [CaptionResult(album / name, made) for name, made in MADE.items()]
    page.photo_list.add_captions(page.photo_list.selection.vgg, results)
    return page


@pytest.fixture
def export(user, page):
    def export(title, *answers):
        [action] = [each for each in page.exporter.menu.actions() if title in each.text()]
        action.trigger()
        user.until(lambda: not page.exporter.runner.busy)
        for answer in answers:
            user.press(answer, page.banner)
            user.until(lambda: not page.exporter.runner.busy)
        return page.banner.text.text()

    return export


def test_every_export_counts_the_doubtful_and_the_unchecked(export, user, tmp_path):
    counts = "Of 2 captions, 1 is doubtful and 1 more is unchecked."
    for title in ("Copy all", "CSV", "JSON", ".txt"):
        if title in ("CSV", "JSON"):
            user.save_as(tmp_path / f"captions.{title.lower()}")
        assert counts in export(title)
    cat, dog = csv.DictReader((tmp_path / "captions.csv").read_text("utf-8-sig").splitlines())
    assert (cat["file"], cat["doubt"], dog["doubt"]) == ("cat.jpg", "", "It may not be a dog.")
    assert ("cat" in cat["keywords"], cat["alt_text"]) == (True, CAT)


def test_a_doubtful_caption_goes_into_metadata_only_on_request(export, page, album):
    cat, dog = page.photo_list.entries
    export("sidecar", "Review them")
    assert (page.gallery.model.shown, list(album.glob("*.xmp"))) == ([dog], [])
    assert "Left out 1 doubtful caption" in export("sidecar", "Leave out the doubtful")
    assert [file.name for file in album.glob("*.xmp")] == ["cat.xmp"]
    assert "A sidecar for dog.gif" in export("into the photos", "Write all")
    assert (cat.metadata.caption, dog.metadata.caption, dog.status) == (CAT, DOG, "doubtful")


def test_writing_into_photos_keeps_check_marks_and_asks_before_replacing(export, page):
    photos = page.photo_list
    cat, dog = photos.entries
    for entry in (cat, dog):
        photos.check(entry, True)
    assert "into 1 photo" in export("into the photos", "Write")
    assert (cat.photo.digest, cat.checked) == (content_hash(cat.photo.path), True)

    MetadataWriter(cat.photo.path, NewMetadata("Our Tom"), embed=True).write(replace=True)
    photos.edit(cat, "Tom asleep.")
    photos.annotate(cat, keywords="pets")
    assert "cat.jpg has another caption" in export("into the photos", "Write")
    assert "Left as they were: cat.jpg" in export(
        "into the photos", "Write", "Keep and write the rest"
    )
    assert read_metadata(cat.photo.path).caption == "Our Tom"
    export("into the photos", "Write", "Replace")
    found = read_metadata(cat.photo.path)
    assert (found.caption, found.alt_text, found.keywords) == (cat.caption, cat.caption, ("pets",))

    assert (cat.existing, cat.originals) == ("", ["Our Tom"])
    (menu := page.detail.others.menu()).aboutToShow.emit()
    next(action for action in menu.actions() if action.text() == "Our Tom").trigger()
    assert cat.source == "existing"
    export("into the photos", "Write all")
    found = read_metadata(cat.photo.path)
    assert (found.caption, found.alt_text, found.keywords) == ("Our Tom", "", ("pets",))


@pytest.mark.parametrize(
    "steps", [("sidecar", "Write all"), ("into the photos", "Write all"), (".txt",)]
)
def test_an_earlier_export_is_updated_without_a_question(steps, export, page):
    cat = page.photo_list.entries[0]
    for caption, keywords in (("A dog on a sofa.", ("dog", "sofa")), ("A fox.", ("fox",))):
        page.photo_list.edit(cat, caption)
        export(*steps)
        found = read_metadata(cat.photo.path)
        assert (found.caption, cat.keywords, cat.originals) == (caption, keywords, [])
        assert found.keywords == (() if steps == (".txt",) else keywords)


def test_only_the_checked_captions_can_be_exported(export, page, album):
    page.exporter.only_checked.trigger()
    assert "No caption is checked" in export(".txt")
    page.photo_list.check(page.photo_list.entries[0], True)
    assert export(".txt").splitlines()[1:] == [
        "The caption is checked.",
        "Left out 1 unchecked caption.",
    ]
    page.exporter.only_checked.trigger()
    assert "changes 2 original photo files" in export("into the photos")
    export("sidecar", "Only the 1 checked")
    assert sorted(file.name for file in album.glob("*.[tx]*")) == ["cat.txt", "cat.xmp"]
    page.photo_list.check(page.photo_list.entries[1], True)
    assert "Both captions are checked." in export("Copy all")


def test_typed_alt_text_is_counted_and_marked_when_the_caption_changes(page, user):
    alt_text = page.detail.alt_text
    assert page.detail.verdict.text().startswith("Nobody has checked it.")
    user.type(alt_text.field, "A grey cat")
    assert (alt_text.count.text(), alt_text.notice.isHidden()) == ("10/125", True)
    user.type(page.detail.editor, "A lynx.")
    assert (alt_text.field.text(), alt_text.notice.isHidden()) == ("A grey cat", False)
    user.press("Still right", alt_text)
    assert alt_text.notice.isHidden()
    one_line = alt_text.field.height()
    alt_text.field.insertPlainText(" on a sofa" * 30)
    user.until(lambda: alt_text.field.height() > one_line)
