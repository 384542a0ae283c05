"""How often screenshots, pages and photos are told apart, and how long that takes.

python benchmarks/picture_kinds.py FOLDER

FOLDER has the subfolders photo, screenshot and page.
"""

import argparse
import time
from collections import Counter
from pathlib import Path
from typing import get_args

import numpy as np

from seqstudio.data.images import read_photo
from seqstudio.tasks.caption.picture_kinds import PictureKind, picture_kind


def main() -> None:
    """Print the confusion table, with the CPU time for each true kind."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--side", type=int, default=224, help="224 for VGG, 512 for SmolVLM")
    options = parser.parse_args()
    kinds = get_args(PictureKind)
    print("True kind", *kinds, "median ms", "95th percentile ms", sep="\t")
    for kind in kinds:
        called: Counter[str] = Counter()
        times = []
        for path in sorted((options.folder / kind).iterdir()):
            photo = read_photo(path, options.side)
            start = time.process_time()
            called[picture_kind(photo)] += 1
            times.append(1000 * (time.process_time() - start))
        usual, slow = np.percentile(times, [50, 95])
        print(kind, *(called[name] for name in kinds), f"{usual:.1f}", f"{slow:.1f}", sep="\t")


if __name__ == "__main__":
    main()
