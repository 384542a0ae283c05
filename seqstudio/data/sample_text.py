"""Example text: the language reference that comes with every Python."""

import re
from pathlib import Path

from seqstudio.core.paths import write_text


def write_sample_text(folder: Path) -> list[Path]:
    """Write the prose of Python's language reference into `folder`, and return its file."""
    from pydoc_data.topics import topics

    paragraphs = (part for topic in topics.values() for part in topic.split("\n\n"))
    prose = (" ".join(part.split()) for part in paragraphs if re.match(r"[A-Z].{60}", part))
    file = folder / "python-reference.txt"
    write_text(file, "\n\n".join(dict.fromkeys(prose)) + "\n")
    return [file]
