"""How often a captioner names the subject, and whether it marks the captions that do not.

python benchmarks/caption_subjects.py --data FOLDER

The words that count for each photo are model-labelled.
"""

import re
from pathlib import Path

from harness import data_folder, lines_of, print_header, print_row, scratch_library

from seqstudio.core.jobs import Monitor
from seqstudio.data.captions import read_captions
from seqstudio.models.registry import open_model
from seqstudio.tasks.caption.scoring import score
from seqstudio.tasks.caption.settings import CaptionRequest
from seqstudio.tasks.caption.task import TASK

SAMPLES = {
    "astronaut.jpg": "astronaut|woman",
    "baby-bear.jpg": "baby|teddy",
    "cat.jpg": "cat",
    "coffee.jpg": "coffee|cup",
    "dog-human.jpg": "dog",
    "jockey.jpg": "jockey|horse",
    "plane.jpg": "airplane|plane",
    "soccer.jpg": "soccer",
    "surfing.jpg": "surf",
}


def captioned(model: str, photos: list[Path]):
    return open_model(model, TASK, Monitor()).predict(CaptionRequest(photos=photos), Monitor())


def subjects(data: Path) -> None:
    objects = dict(line.split("\t") for line in lines_of(data / "objects/subjects.tsv")[1:])
    print_header("Photos", "Model", "Named", "Named, marked", "Wrong, unmarked", "Missed")
    for folder, words in (("objects", objects), ("samples", SAMPLES)):
        for model in (TASK.starter, "smolvlm"):
            named, missed = [], []
            for result in captioned(model, [data / folder / name for name in words]):
                pattern = rf"\b({words[result.photo.name]})"
                (named if re.search(pattern, result.caption, re.I) else missed).append(result)
            marked = sum(bool(each.description.doubt) for each in named)
            unmarked = sum(not each.description.doubt for each in missed)
            names = " ".join(each.photo.stem for each in missed)
            print_row([folder, model, f"{len(named)} of {len(words)}", marked, unmarked, names])


def flickr8k_test(data: Path) -> None:
    paths = [data / "images", *sorted(data.glob("flickr8k.*.txt"))]
    photos = [each for each in read_captions(paths, "", Monitor()).photos if each.part == "test"]
    results = captioned(TASK.starter, [photo.path for photo in photos])
    scores = score(photos, [each.caption for each in results], Monitor()).scores
    marked = sum(bool(each.description.doubt) for each in results)
    replaced = sum(not each.description.attention for each in results)
    print_header("Flickr8k's test photos", "Marked", "Not the decoder's sentence", "Scores")
    print_row([len(results), marked, replaced, scores])


if __name__ == "__main__":
    with scratch_library():
        subjects(data_folder(__doc__) / "captioning")
        flickr8k_test(data_folder(__doc__) / "captioning")
