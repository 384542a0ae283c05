"""How often a captioner names the subject, on 60 photos of things that Flickr8k lacks.

python benchmarks/caption_subjects.py --data FOLDER

The words that count for each photo are model-labelled. It uses only the command, so with
PYTHONPATH set to another version it scores that one.
"""

import csv
import re
import subprocess
import sys
from pathlib import Path

from harness import data_folder, lines_of, print_header, print_row, scratch_library


def main(scratch: Path) -> None:
    folder = data_folder(__doc__) / "captioning/objects"
    subjects = dict(line.split("\t") for line in lines_of(folder / "subjects.tsv")[1:])
    print_header("Model", "Subjects named", "Missed")
    for model in ("vgg16-flickr8k", "smolvlm"):
        command = [sys.executable, "-m", "seqstudio", "caption", folder, "--model", model]
        printed = subprocess.check_output(command, cwd=scratch, encoding="utf-8")
        missed = [
            Path(file).stem
            for file, caption in csv.reader(printed.splitlines()[1:])
            if not re.search(rf"\b({subjects[Path(file).name]})", caption, re.IGNORECASE)
        ]
        print_row([model, f"{len(subjects) - len(missed)} of {len(subjects)}", " ".join(missed)])


if __name__ == "__main__":
    with scratch_library() as library:
        main(library)
