"""Markdown, HTML, subtitles, PO and PDF: only their prose changes. «…» marks the prose."""

import re

import lxml.html
import polib
import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PySide6.QtGui import QPdfWriter, QTextDocument

from seqstudio.core.errors import UserError
from seqstudio.data import kinds
from seqstudio.data.documents.reader import open_document, text_document
from tests.tasks.shouting import Shouter, sentences, shouted, typed

MARKDOWN = """---
title: Keep this
---
# «A heading» {#keep}

«Another one»
===

«Take» $a_i * b_j$ «and» \\(x\\) «for» $5 «or» $10 :smile:
«See» [«the» *«new»* «rules»](a_b.md "keep"), ![«a cat»](cat.png) «and» <kbd>Ctrl</kbd>[^note].

$$
x = keep
$$

\\[
keep
\\]

:::tip «A title»
«That is easy.»
:::

!!! warning "«Take care»"
    «The water is hot.»

=== "«A tab»"

    «Its text.»

> [!NOTE]
> **«One. Two.»** «Three» `keep`.

- [x] «A task»
  1. «An item»

| «Name» | «Sum» |
|---|--:|
| «Tea» \\| «milk» | 12 |

    keep this code

```
keep
```

<details><summary>«More»</summary>
<script>keep()</script>
</details>

«Term»
: «Its meaning»

[^note]: «note»

[keep]: https://a.org "keep"
"""
HTML = """<!DOCTYPE html>
<html lang="de"><head><meta charset=utf-8><title>«A page»</title>
<meta name="description" content="«About us»"><style>p { keep: it }</style></head>
<body><b>«Yes»</b><b>«No»</b><hr><!-- keep -->
<nav><a href=/>«Home»</a> <a href='/b'>«News»</a></nav>
<p CLASS=x>«Read» <a href="a?b=1&amp;c" title="«More»">«the» <em>«new»</em> «rules»</a
> &amp; «run» <code>keep()</code> «in» <span translate="no">Keep <b>Me</b></span>.
   «Then go.»<br>«Bye»&nbsp;<img src=a.png alt="«A cat»">
<ul><li translate=no>keep<li>«An item»<sup><a href=#1>[1]</a></sup> «ends».</ul>
<div class="notranslate"><p>keep</p><p translate="yes">«But this»</p></div>
<a href=x><h2>«A card»</h2></a><pre>keep</pre><input placeholder="«Your name»">
<script>if (a<b) keep("<p>x</p>")</script></body></html>
"""
SRT = """1
00:00:01,000 --> 00:00:03,000
{\\an8}«I am tired.»\\N«I go home.»

2
00:00:04,000 --> 00:00:06,000 X1:40
«Note: it» <font color="red">«is»</font> «10:30.»
- «Yes.»

3
00:00:07,000 --> 00:00:08,000

4
00:00:09,000 --> 00:00:10,000
MAN: <i>«Where is it?»</i>
"""
VTT = """WEBVTT - keep

STYLE
::cue { color: red }

NOTE keep

intro
00:08.000 --> 00:10.000 align:start
<v Ann>«Tom» &amp; «Mary are» <c.loud>«here»</c>.</v>

NOTE keep too

00:12.000 --> 00:14.000
«Is it» &lt; «ten?»
"""
ASS = """[Script Info]
Title: keep
ScriptType: v4.00+

[V4+ Styles]

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Comment: 0,0:00:01.00,0:00:03.00,Default,,0,0,0,,keep
Dialogue: 0,0:00:01.00,0:00:03.00,Default,Ann,0,0,0,,{\\an8}«So, it» {\\i1}«very»{\\i0}\\N«late.»
Dialogue: 0,0:00:03.50,0:00:05.00,Default,,0,0,0,,{\\p1}m 0 0 l 9 9{\\p0}
Dialogue: 0,0:00:05.50,0:00:06.00,Default,,0,0,0,,«Go home.»
"""
SAMPLES = {".md": MARKDOWN, ".html": HTML, ".srt": SRT, ".vtt": VTT, ".ass": ASS}
PO = r"""# The file's own comment.
msgid ""
msgstr ""
"Language: de\n"
"Content-Type: text/plain; charset=ISO-8859-1\n"
"Plural-Forms: nplurals=2; plural=(n != 1);\n"

#: app.py:12
msgid "Where is the station?"
msgstr ""
"Wo ist "
"der Bahnhof, Jörg?"

#, python-format
msgctxt "cart"
msgid "One file for %(name)s\n"
msgid_plural "%(count)d files for %(name)s\n"
msgstr[0] ""
msgstr[1] ""

msgid "Save &as"
msgstr ""

#~ msgid "Old"
#~ msgstr "Alt"
"""
TYPED = st.lists(
    st.sampled_from(["a ", "<i>", "</a>", "<a>", "<", "&", "\n", "\n\n", "-->", "|", '"', ","]),
    max_size=8,
).map("".join)


@pytest.fixture
def opened(write):
    def opened(suffix, text, encoding="utf-8"):
        return open_document(write(f"a{suffix}", re.sub("[«»]", "", text), encoding), "", [])

    return opened


def upper(text):
    return re.sub("«(.*?)»", lambda prose: prose[1].upper(), text)


@pytest.mark.parametrize("suffix", SAMPLES)
@pytest.mark.parametrize(("line_end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
def test_only_prose_changes(opened, suffix, line_end, encoding):
    text = SAMPLES[suffix].replace("\n", line_end)
    document = opened(suffix, text, encoding)
    assert sentences(document)
    assert shouted(document).decode() == upper(text).encode(encoding).decode()


def test_markdown_joins_wrapped_lines_and_keeps_its_short_links(opened):
    text = (
        "Read [the guide] and\nthen **go\nHome** now.\n\nAnn Lee\nMain Street\n\n[the guide]: a\n"
    )
    assert sentences(opened(".md", text)) == [
        *("Read [the guide][the guide] and then **go Home** now.", "Ann Lee", "Main Street")
    ]


def test_html_shows_short_marks_and_declares_its_new_language(opened):
    assert "Read <a>the <em>new</em> rules</a> & run `keep()` in {Keep Me}." in sentences(
        opened(".html", HTML)
    )
    assert {"Yes", "No", "Home", "News"} <= set(sentences(opened(".html", HTML)))
    assert (
        shouted(opened(".html", "<p>A<pre>b\n c</pre><style>d</style>"), suffix=".txt")
        == b"A\nb\n c\n"
    )
    page = '<html lang=en><meta charset="latin1"><p>5 € für\n  you'
    assert shouted(opened(".htm", page, "cp1252"), Shouter("en", "he")).decode() == (
        '<html lang="he" dir="rtl"><meta charset="utf-8"><p>5 € FÜR YOU'
    )


def test_word_times_and_entities_do_not_split_a_sentence(opened):
    cue = "we<00:00:08.440><c> go</c><00:00:08.640><c> there</c>"
    cue += "\n\n00:11.000 --> 00:12.000\nIt&#39;s me."
    document = opened(".vtt", f"WEBVTT\n\n00:08.000 --> 00:10.000\n \n{cue}")
    assert sentences(document) == ["we go there", "It's me."]
    assert shouted(document, suffix=".txt").decode() == "WE GO THERE\nIT'S ME.\n"


def test_a_style_that_comes_to_run_over_two_cues_is_given_to_both(opened):
    text = "1\n00:00:01,000 --> 00:00:02,000\n{}\n\n2\n00:00:03,000 --> 00:00:04,000\n{}\n"
    document = opened(".srt", text.format("We said that", "we would go."))
    assert typed(document, "One <i>two three</i> four.").decode() == text.format(
        "One <i>two</i>", "<i>three</i> four."
    )


@pytest.mark.parametrize("suffix", [".srt", ".vtt", ".ass"])
@given(text=TYPED)
def test_whatever_is_typed_gives_valid_cues(opened, suffix, text):
    source = SAMPLES[suffix].replace("«Is it»", "«Yes.»\n«Is it»")
    result = typed(opened(suffix, source), text).decode()
    times = [[e.start for e in pysubs2.SSAFile.from_string(each)] for each in (source, result)]
    assert times[0] == times[1]
    if suffix == ".ass":
        assert result.count("\n") == source.count("\n")
        return
    assert result.count("-->") == source.count("-->")
    for block in re.split(r"\n\s*\n", result.strip()):
        assert re.match(r"WEBVTT|STYLE|NOTE|(.*\n)?.*-->", block)
    assert suffix == ".srt" or not re.search(r"&(?!\w+;)|<(?!/?[ivc])", result)


@given(text=TYPED)
def test_whatever_is_typed_stays_in_its_place(opened, text):
    def blocks(page):
        return [
            each.tag for each in lxml.html.fromstring(page).iter("p", "li", "code", "img", "h2")
        ]

    assert blocks(typed(opened(".html", HTML), text)) == blocks(HTML)
    table = typed(text_document("| One | Two |\n|---|---|\n", ".md"), text).decode()
    assert [len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()] == [3, 3]
    catalogue = polib.pofile(typed(opened(".po", PO, "latin-1"), text, "fr").decode())
    assert [entry.msgid for entry in catalogue] == [entry.msgid for entry in polib.pofile(PO)]


def test_a_catalogue_in_the_target_language_gets_only_its_gaps_filled(opened):
    document = opened(".po", PO, "latin-1")
    assert "Where is the station?" not in sentences(document, "en", "de")
    result = shouted(document).decode()
    assert result.startswith("# The file's own comment.\n")
    assert PO.split("\n\n")[1] in result
    station, files, save, _ = catalogue = polib.pofile(result)
    assert catalogue.metadata["Content-Type"].endswith("UTF-8")
    assert files.msgstr_plural == {
        0: "ONE FILE FOR %(name)s\n",
        1: "%(count)d FILES FOR %(name)s\n",
    }
    assert (files.msgctxt, files.flags) == ("cart", ["fuzzy", "python-format"])
    assert (station.fuzzy, save.fuzzy, save.msgstr) == (False, True, "SAVE &AS")


@pytest.mark.parametrize(
    ("source", "target", "station", "forms"),
    [
        ("en", "pl", "WHERE IS THE STATION?", ["ONE ", "%(co", "%(co"]),
        ("en", "ja", "WHERE IS THE STATION?", ["%(co"]),
        ("de", "en", "WO IST DER BAHNHOF, JÖRG?", ["", ""]),
    ],
)
def test_a_catalogue_for_another_language_keeps_the_old_text_in_comments(
    opened, source, target, station, forms
):
    result = polib.pofile(shouted(opened(".po", PO, "latin-1"), Shouter(source, target)).decode())
    assert (result[0].msgid, result[0].msgstr) == ("Where is the station?", station)
    assert result[0].fuzzy
    assert result[0].tcomment == "Was: Wo ist der Bahnhof, Jörg?"
    assert [text[:4] for text in result[1].msgstr_plural.values()] == forms
    assert result.metadata["Language"] == target
    assert f"nplurals={len(forms)}" in result.metadata["Plural-Forms"]


def test_a_pdf_gives_its_paragraphs_whole_over_lines_and_pages(qapp, tmp_path):
    body = "The Town Council met on day {} in the Old Hall, and the Mayor spoke to it for an hour. "
    paragraphs = ["".join(body.format(10 * n + i) for i in range(7)).strip() for n in range(14)]
    page = QTextDocument()
    page.setHtml("<h1>Minutes</h1><p>Ann Lee<br>Main Street</p><p>" + "<p>".join(paragraphs))
    writer = QPdfWriter(str(tmp_path / "a.pdf"))
    page.print_(writer)
    del writer
    document = open_document(tmp_path / "a.pdf", "", repairs := [])
    assert sentences(document) == [
        *("Minutes", "Ann Lee", "Main Street"),
        *(body.format(10 * n + i).strip() for n in range(14) for i in range(7)),
    ]
    assert paragraphs[0] in document.text.split("\n\n")
    assert "page numbers are left out" in repairs[-1]


def test_a_scanned_or_locked_pdf_is_refused(tmp_path, write):
    Image.new("RGB", (9, 9)).save(scan := tmp_path / "scan.pdf")
    with pytest.raises(UserError, match=r"no text.*OCR"):
        open_document(scan, "", [])
    key = b"<" + b"00" * 32 + b">"
    lock = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O %s /U %s >> /Root" % (key, key)
    head, _, tail = scan.read_bytes().rpartition(b"/Root")
    with pytest.raises(UserError, match="locked with a password"):
        open_document(write("locked.pdf", head + lock + tail), "", [])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.JSON", "{}", "is JSON"),
        ("a.yml", "key: Hello", "is YAML"),
        ("a.odt", "PK", "is OpenDocument"),
        ("a.xlf", "<xliff/>", "is XLIFF"),
        ("a.py", "print('Hello')", "is source code"),
        ("a.txt", r"{\rtf1 Hello}", r"is rich text \(RTF\)"),
        ("paper", "% Mine\n\\documentclass{article}", "is TeX"),
        ("a.cs", "using System;", "is source code"),
        ("a.srt", "Hello.", "no subtitles"),
        ("a.po", "Hello.", "not a gettext catalogue"),
        ("a.pdf", "Hello.", "not a PDF"),
    ],
)
def test_other_formats_are_refused_by_name(write, name, content, message):
    with pytest.raises(UserError, match=message):
        open_document(write(name, content), "", [])


@pytest.mark.parametrize(
    ("names", "kind"),
    [
        (["a.po", "b.PDF", "c.txt"], kinds.DOCUMENTS),
        (["a.docx", "b.docx", "logo.png"], kinds.PROSE),
        (["a.jpg", "a.txt", "index.html"], kinds.PHOTO_FOLDER),
    ],
)
def test_a_dropped_folder_is_known_by_most_of_its_files(write, names, kind):
    files = [write(f"folder/{name}", "Hello") for name in names]
    assert kinds.kind_of([files[0].parent]) is kind


def test_a_name_that_claims_no_format_is_plain_text(write):
    assert sentences(open_document(write("news.cs", "Dobrý den."), "", [])) == ["Dobrý den."]
