"""Example text: the language reference that comes with every Python."""

import re
from pathlib import Path
from pydoc_data.topics import topics

from seqstudio.core.paths import write_text


def write_sample_text(folder: Path) -> list[Path]:
    paragraphs = (part for topic in topics.values() for part in topic.split("\n\n"))
    prose = (" ".join(part.split()) for part in paragraphs if re.match(r"[A-Z].{60}", part))
    file = folder / "python-reference.txt"
    write_text(file, "\n\n".join(dict.fromkeys(prose)) + "\n")
    return [file]
