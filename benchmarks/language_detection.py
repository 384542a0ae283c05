"""How often the language of a text is detected, and a wrong choice noticed or falsely alleged."""

import argparse
import gettext
import random
import re
import time
from pathlib import Path

from seqstudio.data.languages import detect_language, language_code, other_language
from seqstudio.models.mozilla import released_directions

NEWS = {
    "en": "ntrex-1000.eng.txt",
    "pt": "ntrex-1000.por.txt",
    "es": "ntrex-1000.spa.txt",
    "fr": "ntrex-1000.fra.txt",
    "de": "newstest2019.de",
}
LOCALES = {"zh": "zh_CN", "zh_hant": "zh_TW"}
CATALOGUES = ("gtk20", "gtk20-properties", "glib20", "gdk-pixbuf", "PackageKit")


def messages(folder: Path, code: str) -> list[str]:
    """Translated messages of 4 to 25 words, without placeholders."""
    found = set()
    for name in CATALOGUES:
        if file := gettext.find(name, folder, [LOCALES.get(code, code)]):
            with Path(file).open("rb") as opened:
                catalogue = gettext.GNUTranslations(opened)._catalog
            for english, text in catalogue.items():
                is_prose = isinstance(english, str) and not re.search(r"[%_<\n=/]", english)
                if is_prose and english != text and 4 <= len(english.split()) <= 25:
                    found.add(text)
    return sorted(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--locales", type=Path, help="a folder of gettext catalogues")
    options, chance = parser.parse_args(), random.Random(1)
    folder, sets = options.data / "translation", {}
    rows = [line.split("\t") for line in (folder / "deu.txt").read_text("utf-8").splitlines()]
    for name, part in (("Tatoeba, shortest", rows[:8000]), ("Tatoeba, the rest", rows[8000:])):
        sets[name] = [
            each for row in chance.sample(part, 500) for each in zip(("en", "de"), row, strict=True)
        ]
    sets["News"] = [
        (code, line)
        for code, name in NEWS.items()
        for line in (folder / name).read_text("utf-8").splitlines()[600:1000]
    ]
    if options.locales:
        codes = sorted({source for source, _ in released_directions()} - {"en"})
        found = {code: own for code in codes if len(own := messages(options.locales, code)) >= 40}
        sets[f"Programs' messages, {len(found)} languages"] = [
            (language_code(code), text) for code in found for text in chance.sample(found[code], 40)
        ]
    print("| Texts | Number | Right | Sure | Sure and wrong | False alarms | Noticed | ms |")
    for name, texts in sets.items():
        began = time.process_time()
        results = [(code, detect_language(text)) for code, text in texts]
        milliseconds = (time.process_time() - began) * 1000 / len(texts)
        counts = (
            sum(code == each.code for code, each in results),
            sum(each.sure for _, each in results),
            sum(each.sure and code != each.code for code, each in results),
            sum(bool(other_language(text, code)) for code, text in texts),
            sum(bool(other_language(text, "en" if code == "de" else "de")) for code, text in texts),
        )
        shares = " | ".join(f"{count / len(texts):.1%}" for count in counts)
        print(f"| {name} | {len(texts):,} | {shares} | {milliseconds:.1f} |")


if __name__ == "__main__":
    main()
