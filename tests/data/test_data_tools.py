"""Files as pandas, R, Word and other programs write them."""

import json

import docx
import numpy as np
import pandas as pd
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from seqstudio.core.errors import UserError
from seqstudio.data.captions import read_captions
from seqstudio.data.corpus import read_document
from seqstudio.data.documents.reader import text_document
from seqstudio.data.grid import read_grid
from seqstudio.data.labelled.examples import LabelledReading
from seqstudio.data.labelled.reader import read_examples
from seqstudio.data.pairs import PairReading, read_pairs
from seqstudio.data.tables.options import TableReading
from seqstudio.data.tables.reader import read_table
from seqstudio.data.vectors import VectorReading, read_vectors
from seqstudio.data.word_tests import read_word_test

PAIRS = [("Ich bin müde.", "I am tired."), ("Wo ist er?", "Where is he?"), ("Ja.", "Yes.")]
SHOPS = {"A": [5, 9, 7], "B": [4, 8, 6]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A\tB\n2024-01-01\t5\t4\n2024-01-02\t9\t8\n2024-01-03\t7\t6", SHOPS),
        ("date\tA\n2024-01-01\t5\tx\n2024-01-02\t9\ty\n2024-01-03\t7\tz", {"A": [5, 9, 7]}),
        (",date,A,B\n7,2024-01-01,5,4\n1,2024-01-02,9,8\n3,2024-01-03,7,6", SHOPS),
        (",A,B\n0,5,4\n1,9,8\n3,7,6", SHOPS),
        (",shop,2021,2022,2023\n0,A,5,9,7\n1,B,4,8,6", SHOPS),
        ("shop,X2024.01.01,X2024.01.02,X2024.01.03\nA,5,9,7\nB,4,8,6", SHOPS),
        ("shop,2021,2022,2023\nA,5,9,7\nB,4,8,6\nTotal sales,9,17,13", SHOPS),
        ("x,2021,2022,2023\nA,5,9,7\nB,4,8,6\nTotal rain,1,2,3", SHOPS | {"Total rain": [1, 2, 3]}),
        (",0\n0,5\n1,9\n2,7", {"0": [5, 9, 7]}),
        (",0\n2024-01-01,5\n2024-01-02,9\n2024-01-03,7", {"0": [5, 9, 7]}),
        (
            "shop,date,A\nx,2024-01-01,closed\nx,2024-01-02,5\nx,2024-01-03,9\nx,2024-01-04,7",
            {"A": [5, 9, 7]},
        ),
    ],
)
def test_row_names_and_unnamed_columns_are_not_series(write, monitor, text, expected):
    table = read_table(write("t.csv", text), TableReading(), monitor)
    assert {each.name: each.values.tolist() for each in table.series} == expected


def test_an_unnamed_index_of_years_still_dates_the_rows(write, monitor):
    table = read_table(
        write("t.csv", ",A\n" + "".join(f"{year},5\n" for year in (*range(1990, 2003), 2004))),
        TableReading(),
        monitor,
    )
    assert table.calendar.labels(table.series[0].positions())[-1] == "2004-01-01"


@pytest.mark.parametrize(
    ("layout", "step"),
    [
        ("%Y%m%d%H", "h"),
        ("%Y%m%d%H%M", "h"),
        ("%Y%m%d%H%M%S", "h"),
        ("%y%m%d", "D"),
        ("%d.%m.%Y %H.%M", "h"),
        ("%d/%m/%Y %I:%M:%S %p", "h"),
        ("%Y-%m-%d/2025-01-01", "7D"),
    ],
)
def test_more_ways_to_write_times(write, monitor, layout, step):
    times = pd.date_range("2024-01-13", periods=60, freq=step)
    cells = times.strftime(layout).str.replace("AM", "a. m.").str.replace("PM", "p. m.")
    text = "time;n\n" + "".join(f"{cell};{i % 7}\n" for i, cell in enumerate(cells))
    table = read_table(write("t.csv", text), TableReading(), monitor)
    assert (table.calendar.times(table.series[0].positions()) == times).all()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.tsv", "text\tlabel\n1\tA fine film\tgood\n2\tA dull film\tbad"),
        ("p.csv", "0,1\nA fine film,good\nA dull film,bad"),
        ("l.csv", "text,labels\nA fine film,['good']\nA dull film,['bad']"),
        (
            "j.jsonl",
            '{"text":"A fine film","label":"good"}\n\n{"label":"bad","text":"A dull film"}',
        ),
    ],
)
def test_labelled_texts(write, monitor, name, text):
    data = read_examples([write(name, text)], LabelledReading(), monitor)
    found = [(each.item, *each.labels) for each in data.examples]
    assert (found, data.multi_label) == ([("A fine film", "good"), ("A dull film", "bad")], False)


def test_lists_of_labels_and_a_broken_record(write, monitor):
    text = '{"text":"A fine film","labels":["a","b"]}\n{"text":"A dull film","labels":[]}\n'
    data = read_examples([write("j.jsonl", text)], LabelledReading(), monitor)
    assert ([each.labels for each in data.examples], data.multi_label) == ([("a", "b"), ()], True)
    with pytest.raises(UserError, match="Line 3"):
        read_examples([write("j.jsonl", text + "[1]")], LabelledReading(), monitor)


def test_a_shuffled_index_is_no_sensor_channel(activities, monitor, tmp_path):
    pd.read_csv(activities).sample(frac=1, random_state=0).to_csv(tmp_path / "s.csv")
    assert read_examples([tmp_path / "s.csv"], LabelledReading(), monitor).channels == ["x", "y"]


@pytest.mark.parametrize(
    ("name", "header", "line"),
    [
        ("ids.tsv", "", "s{0}\t{1}\t{2}"),
        ("keys.csv", "key,text_de,text_en\n", "menu.item{0},{1},{2}"),
        ("saved.csv", "", "German,English,{1},{2}"),
        ("hub.jsonl", "", '{{"id": {0}, "translation": {{"de": "{1}", "en": "{2}"}}}}'),
    ],
)
def test_pairs_beside_keys_and_language_names(write, monitor, name, header, line):
    text = header + "\n".join(line.format(number, *pair) for number, pair in enumerate(PAIRS))
    assert read_pairs([write(name, text)], PairReading(), monitor).pairs == PAIRS


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.tsv", "image\tcaption\n1\ta.jpg\tA dog\n2\tb.jpg\tNA"),
        ("c.csv", "image,captions,credit\na.jpg,['A dog'],Photo by Jean Picard\nb.jpg,,Anon"),
        ("c.csv", "My photos\nimage,caption,author\na.jpg,A dog,Jean Luc Picard"),
        ("c.json", '{"image":"a.jpg","caption":"A dog"}\n{"image":"b.jpg","caption":NaN}'),
        ("c.json", json.dumps({"image": {"0": "a.jpg"}, "caption": {"0": "A dog"}})),
        ("c.json", json.dumps({"a.jpg": {"caption": "A dog"}})),
    ],
)
def test_captions(write, monitor, name, text):
    photos = [write(photo, b"x") for photo in ("a.jpg", "b.jpg")]
    album = read_captions([photos[0].parent, write(name, text)], "", monitor)
    assert [(each.path.name, each.captions) for each in album.photos] == [("a.jpg", ("A dog",))]


def test_word_tests_and_vectors_under_a_header(write, monitor):
    analogies = write("a.csv", ",word1,word2,word3,target\n0,a,b,c,d\n1,e,f,g,h")
    assert [each[1] for each in read_word_test([analogies], "", monitor).analogies] == ["a", "e"]
    rated = '"x" "y" "z"\n"1" "cat" "cow" NA\n"2" "cat" "dog" 7.5\n"3" "a" "b" 1\n"4" "c" "d" 2'
    test = read_word_test([write("r.txt", rated)], "", monitor)
    assert (test.ratings[0], "line 2" in test.repairs[0]) == (("cat", "dog", 7.5), True)
    vectors = read_vectors(write("v.txt", " 0 1 2\na 1 2 3\nb 4 5 6"), VectorReading(), monitor)
    assert (vectors.words, np.sum(vectors.matrix)) == (["a", "b"], 21)


def test_a_word_document_keeps_tracked_insertions_controls_and_equal_cells(tmp_path, write):
    document = docx.Document()
    for cell, text in zip(document.add_table(1, 3).rows[0].cells, ("Tom", "ja", "ja"), strict=True):
        cell.text = text
    control = (
        f"<w:sdt {nsdecls('w')}><w:sdtContent><w:p><w:ins><w:r><w:t>nicht</w:t></w:r></w:ins>"
        "<w:del><w:r><w:tab/><w:delText>sehr</w:delText></w:r></w:del></w:p></w:sdtContent></w:sdt>"
    )
    document.element.body.insert(0, parse_xml(control))
    document.save(tmp_path / "d.docx")
    assert read_document(tmp_path / "d.docx", "", []) == "nicht\nTom\tja\tja"
    with pytest.raises(UserError, match="rich text"):
        read_document(write("d.rtf", r"{\rtf1\ansi Hallo}"), "", [])


@pytest.mark.parametrize(
    "text",
    [
        "WEBVTT\n \nname\n00:01.000 --> 00:02.000\nHallo.\n \nNOTE wer\n \n",
        "WEBVTT\n00:01.000 --> 00:02.000\nHallo.\n",
        "--- \ntitle: Haus\n--- \nHallo.\n\n    pip install haus\n    cd mein-ordner\n",
        "- Hallo.\n\n  ~~~\n  echo haus\n  ~~~\n\n```\nein haus\n```\t\n",
    ],
)
def test_only_the_prose_of_untidy_documents_is_translated(text):
    pieces = text_document(text).pieces("de")
    assert [piece.sentence for piece in pieces if piece.sentence] == ["Hallo."]


@pytest.mark.parametrize(
    ("text", "last"),
    [
        (
            'text,label\n"One\nlong\nreview\nof a\nfilm",good\n',
            ("One\nlong\nreview\nof a\nfilm", "good"),
        ),
        ("North|Tea,2022-01-01,100\n" * 3, ("North|Tea", "2022-01-01", "100")),
        ("Bericht, 2024\n" + "01.01.2024;1,5\n" * 9, ("01.01.2024", "1,5")),
        ("Hallo, du;Hi, you\nJa, gut.;Yes, fine.\n", ("Ja, gut.", "Yes, fine.")),
        ("Müller,Hans;01.01.2024;-12,50\n" * 3, ("Müller,Hans", "01.01.2024", "-12,50")),
        ("a.jpg|0|A dog, running, fast\n" * 3, ("a.jpg", "0", "A dog, running, fast")),
        ('"a","1"\n"b","2"\n3,"See "Notes" below"\n', ("3", 'See "Notes" below')),
    ],
)
def test_delimiters_and_quotes_inside_cells(write, monitor, text, last):
    assert read_grid(write("t.csv", text), monitor).rows[-1] == last
