"""What `seqstudio caption` says of its doubts, writes beside and into photos, and finds again."""

import csv
import json
from contextlib import closing

import pytest
from PIL import Image

from seqstudio.core.jobs import Monitor
from seqstudio.data.captions import read_captions
from seqstudio.data.photo_metadata import read_metadata
from seqstudio.data.photo_metadata.merging import NewMetadata
from seqstudio.data.photo_metadata.writer import MetadataWriter
from seqstudio.models.registry import find_model
from seqstudio.tasks.caption.captioner import Description
from seqstudio.tasks.caption.entry import Selection, load_entries
from seqstudio.tasks.caption.settings import CaptionRequest
from seqstudio.tasks.caption.store import Annotations, CaptionStore, Review, list_photos
from seqstudio.tasks.caption.task import SMOLVLM, TASK
from seqstudio.tasks.caption.variants import Variant
from tests import mozilla_registry

registry = mozilla_registry.registry

CAT, DOG = "A cat is looking at the camera.", "A dog runs on the beach."
MADE = {
    "cat.jpg": Description(caption=CAT),
    "dog.png": Description(caption=DOG, doubt="It may not be a dog."),
    "fog.jpg": Description(caption="Nothing was recognised.", recognised=False),
}


def variant(name=TASK.starter):
    return Variant.of(find_model(name, TASK.name), CaptionRequest())


@pytest.fixture
def album(hub, write, tmp_path):
    """Photos whose captions are stored already, so that no network is loaded."""
    for name, colour in zip(MADE, ("red", "blue", "grey"), strict=True):
        Image.new("RGB", (32, 32), colour).save(write(f"album/{name}", ""))
    with closing(CaptionStore()) as store:
        for photo in list_photos([tmp_path / "album"], Monitor()):
            store.save_description(photo, variant().key, MADE[photo.path.name])
    return tmp_path / "album"


def entries(album):
    return load_entries(list_photos([album], Monitor()), Selection.of(variant()), Monitor())


def rows(text):
    return list(csv.DictReader(text.splitlines()))


def test_doubts_go_to_standard_error_and_only_real_captions_into_files(run, album):
    status, out, err = run("caption", album, "--metadata", "--txt")
    assert (status, out.splitlines()[0], len(rows(out))) == (0, "file,caption", 3)
    assert "dog.png: Doubtful. It may not be a dog." in err
    assert "Of 3 captions, 2 are doubtful and 1 more is unchecked." in err
    assert f"1 doubtful caption is in the metadata, unchecked: {album / 'dog.png'}" in err
    assert "not written to any file" in err
    written = {file.name for file in album.iterdir()} - set(MADE)
    assert written == {"cat.xmp", "cat.txt", "dog.xmp", "dog.txt"}
    assert "cat" in read_metadata(album / "cat.jpg").keywords
    assert entries(album)[1].doubt == "It may not be a dog."
    assert "2 photos were up to date" in run("caption", album, "--metadata").err


def test_a_photos_own_caption_is_replaced_only_by_force(run, album, write):
    write("album/cat.txt", "Our Tom")
    status, _, err = run("caption", album, "--metadata")
    assert (status, read_metadata(album / "cat.jpg").caption) == (1, "Our Tom")
    assert "another caption in cat.txt. --force" in err
    assert run("caption", album, "--metadata", "--force").status == 0
    assert read_metadata(album / "cat.jpg").caption == CAT


def test_embedding_writes_the_users_caption_and_keeps_all_that_is_stored(run, album):
    cat = entries(album)[0].photo
    with closing(CaptionStore()) as store:
        store.save_reviews({cat: Review("Tom on the sofa.", edited=True, checked=True)})
    status, out, err = run("caption", album, "--embed")
    assert (status, rows(out)[0]["caption"], list(album.glob("*.xmp"))) == (0, CAT, [])
    assert "your own caption" in err
    assert read_metadata(cat.path).caption == "Tom on the sofa."
    after, dog, _ = entries(album)
    assert (after.photo.digest != cat.digest, after.checked, bool(dog.doubt)) == (True, True, True)
    assert "3 photos were done before" in run("caption", album).err
    assert rows(run("caption", "--search", "sofa tom").out)[0]["caption"] == "Tom on the sofa."


def test_a_file_that_cannot_be_written_does_not_stop_the_rest(run, album):
    (album / "cat.jpg").chmod(0o444)
    status, _, err = run("caption", album, "--embed")
    assert (status, "cat.jpg is read-only" in err) == (1, True)
    assert read_metadata(album / "dog.png").caption == DOG


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "json"])
def test_the_table_reads_back_as_training_data(run, album, write, tmp_path, suffix):
    write("album/cat.txt", "Our Tom")
    table = tmp_path / f"table.{suffix}"
    assert run("caption", album, "--table", table).status == 0
    photos = read_captions([album, table], "", Monitor()).photos
    assert [photo.captions for photo in photos] == [(CAT[:-1],), (DOG[:-1],)]
    if suffix != "xlsx":
        cat, dog, _ = (json.loads if suffix == "json" else rows)(table.read_text("utf-8-sig"))
        assert (cat["existing_caption"], dog["doubt"]) == ("Our Tom", "It may not be a dog.")
        assert ("beach" in dog["keywords"], dog["alt_text"]) == (True, DOG)
    assert "exists" in run("caption", album, "--table", table).err


def test_search_finds_what_was_captioned_by_the_caption_that_counts(run, album):
    with closing(CaptionStore()) as store:
        general = Description(caption="A fox in the snow.")
        store.save_description(entries(album)[1].photo, variant(SMOLVLM.name).key, general)
    run("caption", album)

    def found(*words):
        return [row["caption"] for row in rows(run("caption", "--search", *words).out)]

    assert (found("camera cat"), found("fox")) == ([CAT], [general.caption])
    assert found("recognised") == found("cat", album / "dog.png") == []
    assert "in quotes" in run("caption", "--search", "cat", "camera").err
    assert "Leave out --txt" in run("caption", "--search", "cat", "--txt").err
    assert "Name a photo" in run("caption").err


def test_translations_are_printed_and_written_beside_the_caption(run, album, registry):
    status, out, _ = run("caption", album, "--to", "Portuguese", "--metadata", "--txt")
    translation = rows(out)[0]["caption"]
    assert (status, "gato" in translation) == (0, True)
    assert f'xml:lang="pt">{translation}<' in (album / "cat.xmp").read_text("utf-8")
    assert read_metadata(album / "cat.jpg").caption == CAT
    assert [file.name for file in album.glob("*.txt")] == ["cat.txt"]


def by_another_program(photo, **fields):
    """Write into the file alone, as a program that knows no sidecars does."""
    alone = photo.rename(photo.with_stem("alone"))
    MetadataWriter(alone, NewMetadata(**fields), embed=True).write(replace=True)
    alone.rename(photo)


def test_a_caption_written_into_the_photo_later_outranks_our_sidecar(run, album):
    run("caption", album, "--metadata")
    by_another_program(album / "cat.jpg", caption="Annual entry by Sue")
    cat = entries(album)[0]
    assert (cat.caption, cat.source, cat.keywords) == ("Annual entry by Sue", "existing", ())
    assert "another caption in the photo's XMP" in run("caption", album, "--metadata").err
    assert rows(run("caption", "--search", "camera").out)[0]["caption"] == cat.caption
    run("caption", album, "--metadata", "--force")
    assert (entries(album)[0].caption, entries(album)[0].originals) == (CAT, [cat.caption])


@pytest.mark.parametrize("way", ["--metadata", "--embed", "--txt"])
def test_doubts_and_check_marks_outlast_a_change_that_leaves_the_pixels(run, album, way):
    with closing(CaptionStore()) as store:
        store.save_reviews({entries(album)[0].photo: Review(CAT, checked=True)})
    run("caption", album, way)
    for name in ("cat.jpg", "dog.png"):
        by_another_program(album / name, keywords=("five stars",))
    assert [entry.status for entry in entries(album)[:2]] == ["checked", "doubtful"]
    Image.new("RGB", (32, 32), "green").save(album / "cat.jpg")
    assert not entries(album)[0].checked


def test_only_force_replaces_a_text_file_that_we_wrote(run, album):
    run("caption", album, "--txt")
    with closing(CaptionStore()) as store:
        store.save_description(entries(album)[0].photo, variant().key, Description(caption=DOG))
    assert run("caption", album, "--txt").status == 1
    assert run("caption", album, "--txt", "--force").status == 0
    assert (entries(album)[0].metadata.caption, entries(album)[0].originals) == (DOG, [])


def test_alt_text_is_translated_with_the_caption(run, album, registry, tmp_path):
    with closing(CaptionStore()) as store:
        store.save_annotations({entries(album)[1].photo: Annotations(alt_text="A black horse.")})
    run("caption", album, "--to", "Portuguese", "--metadata", "--table", tmp_path / "t.csv")
    cat, dog, _ = rows((tmp_path / "t.csv").read_text("utf-8-sig"))
    assert (cat["alt_text_pt"], cat["doubt_pt"]) == (cat["caption_pt"], "")
    assert "cavalo" in dog["alt_text_pt"]
    assert f'xml:lang="pt">{dog["alt_text_pt"]}<' in (album / "dog.xmp").read_text("utf-8")
