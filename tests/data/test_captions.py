import json

import pytest

from seqstudio.core.errors import UserError
from seqstudio.data.captions import read_captions, read_entries


@pytest.fixture
def photos(write, tmp_path):
    for name in ("a.jpg", "my b.PNG"):
        write(f"photos/{name}", name)
    return tmp_path / "photos"


@pytest.mark.parametrize(
    "content",
    [
        "a.jpg#0\tA dog , running .\na.jpg#1\ta dog\nmy b.PNG#0\tA cat .\n",
        'file,caption\na.jpg,"A dog, running."\na.jpg,A dog\nmy b.PNG,A cat\n',
        "image,caption\na.jpg,A dog, running\na.jpg,A dog\nmy b.png,A cat\n",
        "A dog, running;1;photos\\a.jpg\r\nA dog;2;photos\\a.jpg\r\nA cat;3;my b.PNG\r\n",
        'file,caption1,caption2,url\na.jpg,"A dog, running",A dog,https://example.org/a-long-way\n'
        "my b.PNG,A cat,,https://example.org/b\n",
        "a.jpg A dog, running\na.jpg A dog\nmy b.PNG A cat\n",
    ],
)
def test_any_layout_gives_the_same_captions(write, photos, monitor, content):
    album = read_captions([photos, write("c.txt", content)], "", monitor)
    assert [(photo.path.name, photo.captions) for photo in album.photos] == [
        ("a.jpg", ("A dog, running", "A dog")),
        ("my b.PNG", ("A cat",)),
    ]


def test_missing_photos_and_missing_captions_are_reported(write, photos, monitor):
    write("photos/c.txt", "a.jpg\tA dog\ngone.jpg\tA ghost\n")
    repairs = " ".join(read_captions([photos], "", monitor).repairs)
    assert "could not be found: gone.jpg" in repairs
    assert "no caption: my b.PNG" in repairs


def test_equal_names_are_told_apart_by_path_or_refused(write, photos, monitor):
    for folder in ("x", "y"):
        write(f"photos/{folder}/same.jpg", folder)
    album = read_captions([photos, write("c.txt", "y/same.jpg\tA dog\n")], "", monitor)
    assert [photo.path for photo in album.photos] == [photos / "y" / "same.jpg"]
    with pytest.raises(UserError, match="Several photos"):
        read_captions([photos, write("d.txt", "same.jpg\tA dog\n")], "", monitor)


def test_a_split_list_picks_its_photos(write, photos, monitor):
    files = [write("c.txt", "a.jpg\tA dog\nmy b.PNG\tA cat\n"), write("set.dev.txt", "a.jpg\n")]
    [photo] = read_captions([photos, *files], "", monitor).photos
    assert (photo.path.name, photo.part) == ("a.jpg", "validation")


EXPECTED = [("a.jpg", ("A dog, running", "A dog")), ("my b.PNG", ("A cat",))]
COCO = {
    "images": [{"id": 7, "file_name": "a.jpg"}, {"id": 9, "file_name": "my b.PNG"}],
    "annotations": [
        {"image_id": number, "caption": text}
        for number, text in ((7, "A dog, running.\n"), (9, "a cat"), (7, "A dog"))
    ],
}


@pytest.mark.parametrize(
    "files",
    [
        {"c.json": json.dumps(COCO)},
        {"c.json": json.dumps(dict(EXPECTED))},
        {"c.jsonl": "\n".join(json.dumps({"file_name": n, "text": t}) for n, t in EXPECTED)},
        {
            "a.txt": "A dog, running.\r\n\r\nA dog\r\n",
            "MY B.png.TXT": "\ufeffA cat",
            "notes.txt": "Hi",
        },
    ],
)
def test_a_folder_that_holds_its_captions_is_enough(write, photos, monitor, files):
    for name, content in files.items():
        write(f"photos/{name}", content)
    album = read_captions([photos], "", monitor)
    assert [(photo.path.name, photo.captions) for photo in album.photos] == EXPECTED


def test_whole_paths_need_no_folder(write, photos, monitor):
    file = write("sets/c.json", json.dumps([{"file": str(photos / "a.jpg"), "caption": "A dog"}]))
    assert [photo.path for photo in read_captions([file], "", monitor).photos] == [photos / "a.jpg"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "not valid JSON"),
        ("[1]", "holds no captions"),
        (json.dumps(COCO | {"annotations": [{"image_id": 7, "bbox": []}]}), "holds no captions"),
    ],
)
def test_other_json_gets_its_cause(write, photos, monitor, content, cause):
    with pytest.raises(UserError, match=cause):
        read_captions([photos, write("c.json", content)], "", monitor)


def test_bad_json_lines_are_refused_at_the_right_line(write, monitor):
    record = '{"file": "a.jpg", "caption": "A dog"}\n'
    file = write("c.jsonl", record * 2 + record.replace("}", ",}"))
    with pytest.raises(UserError, match="line 3"):
        read_entries(file, "", [], monitor)
