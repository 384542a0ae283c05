import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.export import write_rows
from seqstudio.tasks.translate.glossary import (
    GlossaryStore,
    export_glossary,
    glossary_for,
    read_glossary,
)
from seqstudio.tasks.translate.memory import (
    CorrectionStore,
    corrections_for,
    differences,
    export_corrections,
    most_similar,
    one_line,
    read_corrections,
)

DE_EN = "de", "en"
TERMS = {"Rechnung": "invoice", "Müller & Söhne": "Müller & Söhne", "Mahnung": "reminder"}
quick = settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def test_two_windows_share_corrections_and_each_direction_has_its_own():
    with closing(CorrectionStore()) as one, closing(CorrectionStore()) as other:
        one.save(DE_EN, {"Ja.": "Yes.", "Nein.": "No."})
        other.save(DE_EN, {"Danke.": "Thanks.", "Nein.": None})
        other.save(("de", "fr"), {"Ja.": "Oui."})
        assert one.entries(DE_EN) == {"Ja.": "Yes.", "Danke.": "Thanks."}
    assert corrections_for("de", "fr") == {"Ja.": "Oui."}
    assert corrections_for("en", "de") == {}


@pytest.mark.skipif(sys.platform == "win32", reason="Needs SIGKILL")
def test_a_correction_outlives_a_killed_process(home):
    script = (
        "import os, sys, pathlib; from seqstudio.core.paths import use_home;"
        "from seqstudio.tasks.translate.memory import CorrectionStore;"
        "use_home(pathlib.Path(sys.argv[1])); store = CorrectionStore();"
        "store.save(('de', 'en'), {'Ja.': 'Aye.'}); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, home]).returncode == -signal.SIGKILL
    assert corrections_for(*DE_EN) == {"Ja.": "Aye."}


def test_a_newer_or_damaged_file_is_refused_and_left_alone(home):
    corrections_for(*DE_EN)
    with closing(sqlite3.connect(home / "corrections.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="newer SeqStudio"):
        corrections_for(*DE_EN)
    (home / "glossary.sqlite").write_bytes(b"not a database" * 99)
    with pytest.raises(UserError, match="move it away"):
        glossary_for(*DE_EN)
    assert (home / "glossary.sqlite").read_bytes() == b"not a database" * 99


words = st.text("abcÄßé<>&\"'=😀日本שלום ", min_size=1).map(one_line).filter(bool)


@quick
@given(st.dictionaries(words, words, min_size=1, max_size=5))
def test_corrections_come_back_from_tmx_either_way_round(tmp_path, entries):
    with closing(CorrectionStore()) as store:
        store.save(DE_EN, dict.fromkeys(store.entries(DE_EN)) | entries)
    export_corrections(file := tmp_path / "mine.tmx", DE_EN, Monitor())
    assert read_corrections(file, DE_EN, "", Monitor()) == entries
    assert read_corrections(file, ("en", "de"), "", Monitor()).keys() == set(entries.values())


def test_an_import_never_replaces_the_users_own():
    with closing(CorrectionStore()) as store:
        store.save(DE_EN, {"Ja.": "Aye.", "Nein.": "No."})
        result = store.merge(DE_EN, {"Ja.": "Yes.", "Nein.": "No.", "Gut.": "Good."})
    assert result == (1, 1, {"Ja.": "Yes."})
    assert corrections_for(*DE_EN) == {"Ja.": "Aye.", "Nein.": "No.", "Gut.": "Good."}


def test_a_similar_sentence_is_found_with_what_differs():
    old, new = "Bitte zahlen Sie 1.200 Euro an Frau Weber.", "Zahlen Sie 1.250 Euro an Frau Roth."
    assert most_similar(new, ["Der Hund schläft.", old]) == old
    assert most_similar("Wo ist der Bahnhof?", ["Der Hund schläft.", old]) == ""
    assert differences(old, new) == [
        ("Bitte zahlen", "Zahlen"),
        ("1.200", "1.250"),
        ("Weber", "Roth"),
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.tsv", "Rechnung\tinvoice\nMüller & Söhne\nMahnung\treminder\n"),
        ("g.csv", "Rechnung, invoice\r\n\r\nMüller & Söhne,\r\nMahnung,reminder"),
        ("g.csv", "Deutsch;English\nRechnung;invoice\nMüller & Söhne;\nMahnung;reminder\n"),
        ("g.csv", "en,de\ninvoice,Rechnung\n,Müller & Söhne\nreminder,Mahnung\n"),
        ("g.csv", 'Rechnung,invoice\n"Müller &\tSöhne",\nMahnung,reminder\n'),
        ("g.csv", "1,Rechnung,invoice\n2,Müller & Söhne,\n3,Mahnung,reminder\n"),
        ("g.txt", "# Ours\nRechnung = invoice\nMüller & Söhne\nMahnung -> reminder\n"),
        (
            "g.csv",
            "Our terms,,\n\nSource term,Note,Translation\nRechnung,noun,invoice\n"
            "Müller & Söhne,firm,\nMahnung,,reminder\n",
        ),
        (
            "g.csv",
            "French,English (UK),German\nfacture,invoice,Rechnung\n,,Müller & Söhne\n"
            "rappel,reminder,Mahnung\n",
        ),
    ],
)
def test_glossaries_as_people_write_them(write, name, text):
    assert read_glossary(write(name, text), *DE_EN, Monitor()) == TERMS


def test_a_glossary_of_mostly_names_keeps_its_few_translations(write):
    file = write("g.csv", 'Acme\nWeber\n"Roth, Eva"\nBosch\nKiel\nDeutsch,German\n')
    found = read_glossary(file, *DE_EN, Monitor())
    assert (found["Roth, Eva"], found["Deutsch"], len(found)) == ("Roth, Eva", "German", 6)
    assert read_glossary(write("n.txt", "Names\nAcme\n"), *DE_EN, Monitor()) == {"Acme": "Acme"}


def test_a_glossary_of_other_languages_is_refused_and_repeats_are_named(write, tmp_path):
    with pytest.raises(UserError, match="French, Spanish"):
        read_glossary(write("g.csv", "French,Spanish\nchat,gato\n"), *DE_EN, Monitor())
    write_rows(file := tmp_path / "g.xlsx", [["Bank", "bank"], ["Bank", "bench"]], Monitor())
    events = []
    assert read_glossary(file, *DE_EN, Monitor(events.append)) == {"Bank": "bank"}
    assert "“Bank” twice" in events[-1].text


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_an_exported_glossary_reads_back(tmp_path, name):
    terms = TERMS | {"=Summe": "+total", "Roth, Eva": "Roth, Eva"}
    with closing(GlossaryStore()) as store:
        store.save(DE_EN, terms)
    export_glossary(tmp_path / name, DE_EN, Monitor())
    assert read_glossary(tmp_path / name, *DE_EN, Monitor()) == terms
