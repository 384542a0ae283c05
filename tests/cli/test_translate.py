"""The translate command, on documents and folders, with the shipped model."""

import csv
from contextlib import closing

import docx
import pytest

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Monitor
from seqstudio.tasks.translate.batch import TranslatorChoice, plan_batch, run_batch
from seqstudio.tasks.translate.memory import CorrectionStore

TIRED = "Ich bin müde. Ich habe heute keine Zeit für dich."
HARD = "Die Nebenkostenabrechnung weist eine Nachzahlung gemäß Mietvertragsklausel aus."


def table(file):
    with file.open(encoding="utf-8-sig") as opened:
        return list(csv.DictReader(opened))


def test_a_word_file_comes_back_as_word_with_its_doubts_listed(run, tmp_path):
    document = docx.Document()
    paragraph = document.add_paragraph("Ich bin ")
    paragraph.add_run("müde").bold = True
    paragraph.add_run(f". {HARD}")
    document.save(file := tmp_path / "a.docx")
    out, rows = tmp_path / "b.docx", tmp_path / "rows.csv"
    status, _, err = run("translate", "--file", file, "--to=en", "--output", out, "--table", rows)
    assert status == 0
    assert "German to English" in err
    assert "1 of 2 sentences may be wrong" in err
    assert [each.text for each in docx.Document(out).paragraphs[0].runs if each.bold] == ["tired"]
    first, second = table(rows)
    assert first == {"source": "Ich bin müde.", "translation": "I'm tired.", "doubt": ""}
    assert second["doubt"]
    assert run("translate", "--file", file).out.startswith("I'm tired. ")


def test_corrections_and_a_glossary_apply(run, write):
    with closing(CorrectionStore()) as store:
        store.save(("de", "en"), {"Ich bin müde.": "I am worn out."})
    terms = write("terms.csv", "Hund,hound\n")
    out = run("translate", "Ich bin müde. Der Hund schläft.", "--glossary", terms).out
    assert out.startswith("I am worn out. ")
    assert "hound" in out


def test_a_text_in_another_language_is_noticed(run):
    text = "Je voudrais réserver une chambre pour deux personnes, du lundi au vendredi."
    assert "seems to be in French" in run("translate", text, "--from=de", "--to=en").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--output=b.pdf"], "cannot be saved as PDF"),
        (["--output=b.vtt"], "cannot be saved as WebVTT"),
        (["--output=b.json"], "cannot be saved as JSON"),
        (["--output=a.srt"], "exists"),
        (["--output=none/b.srt"], "no folder"),
        (["--table=b.docx"], "must end in .csv"),
        (["--table=b.csv", "--output=b.csv"], "the same file"),
        (["--glossary=none.csv"], "does not exist"),
    ],
)
def test_a_bad_name_is_refused_before_any_work(run, write, tmp_path, monkeypatch, options, message):
    file = write("in/a.srt", f"1\n00:00:01,000 --> 00:00:02,000\n{TIRED}\n")
    monkeypatch.chdir(file.parent)
    status, _, err = run("translate", "--file=a.srt", *options)
    assert status == 1
    assert message in err
    assert "German to English" not in err
    assert list(file.parent.iterdir()) == [file]


@pytest.fixture
def folder(write):
    write("in/a.txt", TIRED)
    write("in/bad.docx", "Not Word.")
    write("in/data.json", "{}")
    write(
        "in/english.txt", "This letter is in English already, and it needs no translation at all."
    )
    write("in/.hidden.txt", TIRED)
    return write("in/süd/b.md", f"# {HARD}\n").parents[1]


def test_a_folder_is_translated_but_for_its_bad_files(run, folder, tmp_path):
    status, out, err = run("translate", "--file", folder, "--to=en", "--table", tmp_path / "t.csv")
    assert status == 1
    listed = dict(line.split(": ", 1) for line in out.splitlines())
    assert listed["a.txt"] == "2 sentences from German, 0 doubtful."
    assert listed["süd/b.md"] == "1 sentence from German, 1 doubtful."
    assert "not a Word document" in listed["bad.docx"]
    assert "is JSON" in listed["data.json"]
    assert "English already" in listed["english.txt"]
    assert "Translated 2 files, with 1 doubtful sentence. Left out 3 files." in err
    assert (tmp_path / "in-en/süd/b.md").read_text().startswith("# ")
    assert [row["file"] for row in table(tmp_path / "t.csv")] == ["a.txt", "a.txt", "süd/b.md"]


def test_a_stopped_batch_goes_on_and_overwrites_nothing(folder, tmp_path):
    output, choice, monitor = folder / "English", TranslatorChoice("de", "en"), Monitor()
    files = run_batch(plan_batch([folder], output, "en"), choice, "", monitor)
    assert next(files).done
    monitor.stop()
    with pytest.raises(Cancelled):
        next(files)
    (output / "a.txt").write_text("Corrected.")
    done = [
        f for f in run_batch(plan_batch([folder], output, "en"), choice, "", Monitor()) if f.done
    ]
    assert [(f.name, f.sentences, bool(f.segments)) for f in done] == [
        *(("a.txt", 2, False), ("english.txt", 1, True), ("süd/b.md", 1, True))
    ]
    (folder / "a.txt").write_text("Neu.")
    assert "has changed" in plan_batch([folder], output, "en").files[0].problem
    assert (output / "a.txt").read_text() == "Corrected."
    for unfit, language, message in [
        (output, "fr", "translations into English"),
        (folder / "süd", "en", "exists"),
        (tmp_path, "en", "exists|of their own"),
    ]:
        with pytest.raises(UserError, match=message):
            plan_batch([folder], unfit, language)
