"""Which of a photo's captions counts, and what follows a file that is rewritten."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.data.photo_metadata import PhotoMetadata
from seqstudio.data.photo_metadata.history import ExportHistory
from seqstudio.tasks.caption import store as storing
from seqstudio.tasks.caption.captioner import CaptionResult, Description
from seqstudio.tasks.caption.entry import (
    Entry,
    Selection,
    join_keywords,
    load_entries,
    split_keywords,
)
from seqstudio.tasks.caption.export import caption_rows
from seqstudio.tasks.caption.store import Annotations, CaptionStore, ModelCaption, Photo, Review
from seqstudio.tasks.caption.translated_records import RecordTranslation
from seqstudio.tasks.caption.translations import CaptionTranslation
from seqstudio.tasks.caption.variants import Variant

VGG = Variant("v 3", "vgg")
SHORT, DETAILED, ALT = (
    Variant(f"g {style}", "general", "General", True, style)
    for style in ("short", "detailed", "alt-text")
)
GUESS = Description(caption="A man walks.", alternatives=("A man runs.",), doubt="It is unsure.")
PHOTO = Photo(Path("/photos/a.jpg"), "1")


def entry_with(captions, **fields):
    entry = Entry(PHOTO, "a.jpg", **{"selection": Selection(SHORT, VGG)} | fields)
    for variant, made in captions.items():
        made = Description(caption=made) if isinstance(made, str) else made
        entry.add(variant, CaptionResult(PHOTO.path, made))
    return entry


def test_the_users_caption_counts_then_the_photos_then_the_general_one_then_vggs():
    entry = entry_with({VGG: GUESS})
    assert (entry.caption, entry.source, entry.status) == ("A man walks.", "vgg", "doubtful")
    entry = entry_with({SHORT: "An ostrich.", VGG: GUESS})
    assert (entry.caption, entry.source, entry.doubt) == ("An ostrich.", "general", "")
    entry.metadata = PhotoMetadata("Olga at the zoo")
    assert (entry.caption, entry.source, entry.doubt) == ("Olga at the zoo", "existing", "")
    entry.review = Review("A man runs.")
    assert (entry.source, entry.doubt) == ("vgg", GUESS.doubt)
    for review in (Review("A man runs.", checked=True), Review("A man runs.", edited=True)):
        assert not replace(entry, review=review).doubt


@given(st.lists(st.tuples(st.sampled_from([SHORT, DETAILED, ALT]), st.booleans())))
def test_no_change_of_style_brings_back_vggs_caption_or_an_older_one(steps):
    entry, earlier = entry_with({SHORT: "short", VGG: GUESS}), (SHORT.key,)
    for variant, finished in steps:
        before, earlier = entry.caption, (variant.key, *earlier)
        entry.selection = Selection(variant, VGG, earlier)
        if finished:
            entry.add(variant, CaptionResult(PHOTO.path, Description(caption=variant.style)))
        assert entry.caption == (variant.style if variant.key in entry.captions else before)


def test_an_exported_caption_is_still_its_models():
    exported = PhotoMetadata("A man  walks.", alt_text="A man walks.")
    entry = entry_with({VGG: GUESS}, metadata=exported)
    assert (entry.source, entry.doubt) == ("vgg", GUESS.doubt)
    entry = entry_with({VGG: GUESS, SHORT: "An ostrich."}, metadata=exported)
    entry.history = ExportHistory(texts=("A man walks.",))
    assert entry.caption == entry.alt_text == "An ostrich."
    entry.selection = Selection()
    assert (entry.source, entry.doubt) == ("vgg", GUESS.doubt)


def test_what_was_not_recognised_or_never_judged_is_not_exported_as_a_caption():
    unknown = Description(caption="Nothing was recognised.", recognised=False)
    entry = entry_with({VGG: unknown})
    assert (entry.statement, entry.status) == (unknown.caption, "doubtful")
    assert (entry.record().caption, entry.keywords, entry.alt_text) == ("", (), "")
    old = ModelCaption(Variant("old 3"), Description(caption="A man walks."), judged=False)
    entry = entry_with({})
    entry.captions = {old.variant.key: old}
    assert (entry.caption, entry.maker_of("A man walks.")) == ("", old)


def test_keywords_are_the_photos_and_the_captions_until_the_user_types():
    entry = entry_with(
        {SHORT: "A dog on a beach."}, metadata=PhotoMetadata(keywords=("Rex", "Dog"))
    )
    assert entry.keywords == ("Rex", "Dog", "beach")
    entry.annotations = entry.with_keywords("dog, Cornwall ,")
    record = entry.record()
    assert (record.keywords, record.removed_keywords) == (("dog", "Cornwall"), ("Rex",))


@given(st.lists(st.text("ab, ", min_size=1).map(str.strip).filter(bool), unique=True))
def test_keywords_survive_being_shown_as_a_line(keywords):
    assert list(split_keywords(join_keywords(keywords))) == keywords


@pytest.fixture
def stored():
    with closing(CaptionStore()) as store:
        yield store


def test_everything_follows_a_rewritten_file_and_then_its_copy(stored, tmp_path, monitor):
    before, after = Photo(tmp_path / "a.jpg", "1"), Photo(tmp_path / "a.jpg", "2")
    stored.save_description(before, "key short", GUESS)
    for caption in ("Mine", "Ours"):
        stored.save_reviews({before: Review(caption, True, True)})
    stored.save_annotations({before: Annotations("Rex", "A dog")})
    stored.carry_over(before, after)
    for photo in (after, Photo(tmp_path / "copy.jpg", "2")):
        assert stored.reviews([photo]) == {photo: Review("Ours", True, True)}
        assert stored.annotations([photo]) == {photo: Annotations("Rex", "A dog")}
        assert stored.own_captions(photo) == ["Ours", "Mine"]
    assert stored.model_captions([after], monitor)["2"]["key short"].description == GUESS


def test_rewriting_a_changed_photo_does_not_bring_back_its_check_mark(stored, tmp_path):
    first, changed, rewritten = (Photo(tmp_path / "a.jpg", digest) for digest in "123")
    stored.save_reviews({first: Review("Mine", True, True)})
    stored.carry_over(changed, rewritten)
    assert stored.reviews([rewritten])[rewritten] == Review("Mine", True, photo_changed=True)


def test_a_file_is_read_again_only_once_it_has_changed(stored, write, monitor, monkeypatch):
    read, hashed = [], storing.content_hash
    monkeypatch.setattr(storing, "_SETTLED_SECONDS", -1)
    monkeypatch.setattr(storing, "content_hash", lambda path: read.append(path) or hashed(path))
    file = write("a.jpg", "one")
    first, second = (stored.identify([file], monitor) for _ in range(2))
    assert (first, read) == (second, [file])
    assert stored.identify([write("a.jpg", "another")], monitor) != first


def test_keywords_follow_the_caption_but_for_those_added_or_removed():
    entry = entry_with({SHORT: "A dog with a ball on a beach."})
    entry.annotations = entry.with_keywords("dog, beach, Rex, snow")
    entry.review = Review("A fox in the snow.", edited=True)
    assert entry.keywords == ("Rex", "snow", "fox")
    entry.annotations = entry.with_keywords("Rex, snow, fox, 2024")
    entry.review = Review("A cat with a ball.", edited=True)
    assert entry.keyword_line == "Rex, snow, 2024, cat"
    for typed in ("ca", "cat"):
        entry.annotations = entry.with_keywords(typed)
    entry.review = Review("A lynx.", edited=True)
    assert entry.keywords == ("cat", "lynx")


def test_a_photos_own_caption_gives_no_keywords_and_no_alt_text():
    own = PhotoMetadata("Annual entry by Sue", keywords=("club",))
    entry = entry_with({SHORT: "A dog."}, metadata=own)
    assert (entry.keywords, entry.alt_text, entry.description) == (("club",), "", "A dog.")


@pytest.mark.parametrize(
    ("caption", "keyword"),
    [("Probably an ostrich.", "ostrich"), ("Probably French bread.", "bread")],
)
def test_a_hedge_is_no_keyword(caption, keyword):
    keywords = " ".join(entry_with({VGG: caption}).keywords)
    assert (keyword in keywords, "probably" in keywords) == (True, False)


def test_an_edit_stays_with_its_file_and_not_with_an_identical_one(stored, write, monitor):
    def captions(*files):
        entries = load_entries(stored.identify(files, monitor), Selection(), monitor)
        return [entry.caption for entry in entries]

    one, twin = write("a.jpg", "same"), write("b.jpg", "same")
    captions(one, twin)
    stored.save_reviews({stored.identify([one], monitor)[0]: Review("Mine", True)})
    assert captions(one, twin) == ["Mine", ""]
    twin = twin.rename(twin.with_name("c.jpg"))
    assert captions(one, twin) == ["Mine", ""]
    assert captions(one.rename(one.with_name("d.jpg")), twin) == ["Mine", ""]
    assert captions(write("later/copy.jpg", "same")) == ["Mine"]


def test_a_doubtful_translation_is_marked_in_the_table():
    records = {PHOTO: entry_with({SHORT: "Two dogs."}).record()}
    found = {PHOTO: CaptionTranslation("Trois chiens.", "a number differs")}
    RecordTranslation("fr", records).add_to(records, found)
    row = dict(zip(*caption_rows([records[PHOTO]]), strict=True))
    assert (row["alt_text_fr"], row["doubt_fr"]) == ("Trois chiens.", "a number differs")
