"""Count the short texts and twelve-row tables that are read right with no encoding named.

Sentences come from the system's gettext catalogues, and names from Babel.
"""

import random
import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from babel import Locale

from seqstudio.core.errors import UserError
from seqstudio.data.text import decode

LANGUAGES = {
    "cp1252": ["de", "fr", "es", "pt", "it", "sv", "da", "fi", "nl", "en"],
    "cp1250": ["pl", "cs", "hu", "sk", "hr"],
    "cp1251": ["ru", "uk", "bg"],
    "cp932": ["ja"],
    "gbk": ["zh_CN"],
    "cp950": ["zh_TW"],
    "cp949": ["ko"],
    "cp1253": ["el"],
    "cp1254": ["tr"],
}
EACH = 300
UNITS = ["", "", "", " (€)", " (°C)", " (£)", " (m²)", " – 2024"]


def sentences(language: str) -> list[str]:
    if language == "en":
        return ["It’s a fine film.", "It costs £5 – or so.", "“No,” she said.", "A café, 20 °C."]
    found = []
    for file in sorted(Path("/usr/share/locale", language, "LC_MESSAGES").glob("*.mo")):
        raw = file.read_bytes()
        count, _, table = struct.unpack_from("<3I", raw, 8)
        for length, at in struct.iter_unpack("<2I", raw[table : table + 8 * count]):
            text = raw[at : at + length].decode(errors="replace").strip()
            if 40 < length < 160 and text.isprintable() and not set(text) & set("%-_<`="):
                found.append(text)
    return found


def table(language: str, chance: random.Random) -> str:
    """Headings in the language, and rows with ISO dates, month names or country names."""
    locale = Locale.parse(language)
    countries = sorted(locale.territories.values())
    months = list(locale.months["stand-alone"]["wide"].values())
    dates = [f"2024-{month:02}-01" for month in range(1, 13)]
    keys = chance.choice([dates, months, chance.sample(countries, 12)])
    header = [chance.choice(countries) + chance.choice(UNITS) for _ in range(3)]
    rows = [[key, str(chance.randrange(9999)), f"{chance.random() * 99:.2f}"] for key in keys]
    return "".join(";".join(row) + "\n" for row in [header, *rows])


def samples(encoding: str, kind: str, seed: int = 0) -> Iterator[str]:
    """Texts that the encoding can hold, and that are not plain ASCII."""
    chance, languages = random.Random(seed), LANGUAGES[encoding]
    for language in languages:
        lines, left = sentences(language) if kind == "texts" else [], EACH // len(languages)
        while left:
            text = "\n".join(chance.sample(lines, 3)) if lines else table(language, chance)
            if not text.isascii() and text.encode(encoding, "replace").decode(encoding) == text:
                left -= 1
                yield text


def outcome(raw: bytes, text: str) -> str:
    try:
        return "right" if decode(raw, "it").text == text else "garbled"
    except UserError:
        return "refused"


if __name__ == "__main__":
    for kind in ("texts", "tables"):
        damaged: Counter[str] = Counter()
        for encoding in LANGUAGES:
            texts = list(samples(encoding, kind))
            print(kind, encoding, dict(Counter(outcome(t.encode(encoding), t) for t in texts)))
            damaged.update(outcome(t.encode().replace(b"\n", b"\x92\n", 1), t) for t in texts)
        print(kind, "UTF-8 with one bad byte", dict(damaged))
