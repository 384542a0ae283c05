"""Check with ExifTool that captions are written into photos, and that nothing else changes.

    python benchmarks/caption_metadata.py FOLDER...

It works on copies. Each photo is written three ways: as a sidecar, into the file, and into the
file again with another caption. ExifTool must then read the caption, its translation, the alt text
and the keywords. Every other tag, every embedded preview and every frame's pixels must be as they
were, and `-validate` must find nothing new.
"""

import argparse
import hashlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from PIL import Image, ImageSequence

from seqstudio.core.errors import UserError
from seqstudio.core.paths import content_hash
from seqstudio.data.files import PHOTO_SUFFIXES, expand_folders
from seqstudio.data.photo_metadata import read_metadata
from seqstudio.data.photo_metadata.merging import NewMetadata
from seqstudio.data.photo_metadata.sidecars import xmp_files
from seqstudio.data.photo_metadata.writer import MetadataWriter

FIRST = NewMetadata(
    "A café <by> the sea & 猫.", "Tables by the sea", ("café", "sea"), {"de": "Ein Café am Meer."}
)
SECOND = NewMetadata("A dog.", "A dog asleep", ("dog",), {"de": "Ein Hund."})

OURS = re.compile(r"XMP-dc:(Description|Subject)|XMP-iptcCore:AltTextAccessibility")
# These give a place in the file, or its size. What they point to is compared.
LAYOUT = re.compile(
    r"(System|ExifTool):.*|.*:(Thumbnail|Strip|Tile)Offsets?|.*:(Preview|MP|Other)ImageStart"
    r"|MPImage1:MPImageLength|RIFF:(WebP_Flags|ImageWidth|ImageHeight)|File:FileType"
)
REPLACED = re.compile(
    r".*:(ImageDescription|Caption-Abstract|UserComment|XP(Title|Comment|Subject)|Description"
    r"|(Current)?IPTCDigest)"
)


def read_tags(files):
    """Every tag of each file, as a count of (name, value). Binary values are included."""
    options = ["-a", "-G1:4", "-s", "-ee", "-u", "-b", "-n", "-j", "-validate", "-all"]
    listing = "\n".join(map(str, files)).encode()
    output = subprocess.run(["exiftool", *options, "-@", "-"], input=listing, capture_output=True)
    found = {}
    for tags in json.loads(output.stdout or "[]", parse_int=str, parse_float=str):
        file = Path(tags.pop("SourceFile"))
        found[file] = Counter(
            (re.sub(r":(Copy\d+)?:", ":", name), str(each))
            for name, value in tags.items()
            for each in (value if isinstance(value, list) else [value])
        )
    return found


def pixels(file):
    digest = hashlib.sha256()
    with suppress(Exception), Image.open(file) as image:
        for frame in ImageSequence.Iterator(image):
            digest.update(frame.convert("RGBA").tobytes())
    return digest.hexdigest()


def unread(tags, new):
    """What ExifTool does not read back."""
    wanted = [
        ("XMP-dc:Description", new.caption),
        ("XMP-iptcCore:AltTextAccessibility", new.alt_text),
        *((f"XMP-dc:Description-{code}", text) for code, text in new.translations.items()),
        *(("XMP-dc:Subject", keyword) for keyword in new.keywords),
    ]
    return [f"{name} is not {text!r}" for name, text in wanted if (name, text) not in tags]


def complaints(tags):
    found = (value for name, value in tags if name in ("ExifTool:Warning", "ExifTool:Error"))
    return {re.sub(r" \[x\d+\]$", "", value) for value in found}


def differences(before, after, new, had_caption):
    """The tags that changed and should not have, and ExifTool's new complaints."""
    changed = {name for name, _ in (before - after) + (after - before)}
    faults = [
        f"{name} changed"
        for name in sorted(changed)
        if not (OURS.match(name) or LAYOUT.fullmatch(name))
        and not (had_caption and REPLACED.fullmatch(name))
    ]
    lost = [
        value for name, value in before if name == "XMP-dc:Subject" and (name, value) not in after
    ]
    faults += [f"lost the keyword {keyword!r}" for keyword in lost]
    return faults + unread(after, new) + sorted(complaints(after) - complaints(before))


def write_all(photos, new, embed, counts, faults):
    """Write each photo twice, and return the outcomes of the first time."""
    outcomes = {}
    for photo in photos:
        try:
            outcomes[photo] = MetadataWriter(photo, new, embed).write(replace=True)
            again = MetadataWriter(photo, new, embed).write()
        except UserError as error:
            counts[f"refused: {str(error).replace(photo.name, 'FILE')[:60]}"] += 1
            continue
        if again.in_photo or again.in_sidecar or again.conflict:
            faults.append((photo, "writing it again was not a no-op"))
        if read_metadata(photo).caption != new.caption:
            faults.append((photo, "our own reader gives another caption"))
    return outcomes


def check(originals, work):
    """The counts of what was done, and the faults by photo."""
    counts, faults, photos = Counter(), [], []
    for number, original in enumerate(originals):
        (folder := work / str(number)).mkdir()
        photos.append(Path(shutil.copyfile(original, folder / original.name)))

    hashes = {photo: content_hash(photo) for photo in photos}
    sidecars = {p: xmp_files(p)[0] for p in write_all(photos, FIRST, False, counts, faults)}
    tags = read_tags(sidecars.values())
    for photo, sidecar in sidecars.items():
        found = unread(tags[sidecar], FIRST) + sorted(complaints(tags[sidecar]))
        found += ["the photo changed"] * (content_hash(photo) != hashes[photo])
        faults += [(photo, f"sidecar: {fault}") for fault in found]
        counts["sidecar"] += not found
        sidecar.unlink()

    before, frames = read_tags(photos), {photo: pixels(photo) for photo in photos}
    had_caption = {photo: bool(read_metadata(photo).caption) for photo in photos}
    for stage, new in (("embedded", FIRST), ("replaced", SECOND)):
        outcomes = write_all(photos, new, True, counts, faults)
        counts.update(
            f"sidecar, as {o.why_not_embedded}" for o in outcomes.values() if o.in_sidecar
        )
        photos = [photo for photo, outcome in outcomes.items() if outcome.in_photo]
        for photo, after in read_tags(photos).items():
            found = differences(before[photo], after, new, had_caption[photo])
            found += ["the pixels changed"] * (pixels(photo) != frames[photo])
            faults += [(photo, f"{stage}: {fault}") for fault in found]
            kind = next(value for name, value in before[photo] if name == "File:FileType")
            counts[f"{stage} {kind}"] += not found
    return counts, faults


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", metavar="FOLDER", nargs="+", type=Path)
    originals = expand_folders(parser.parse_args().folders, PHOTO_SUFFIXES)
    began = time.perf_counter()
    captioned = sum(bool(read_metadata(photo).caption) for photo in originals)
    each = (time.perf_counter() - began) / len(originals)
    print(f"{len(originals)} photos, {captioned} with a caption, read in {each * 1e3:.2f} ms each")
    with tempfile.TemporaryDirectory() as work:
        counts, faults = check(originals, Path(work))
    for photo, fault in faults:
        print(f"{photo.name}: {fault}")
    for what, count in sorted(counts.items()):
        print(f"{count:6} {what}")
    print(f"{len({photo for photo, _ in faults}):6} photos with a fault")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
