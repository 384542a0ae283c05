"""Word in, Word out."""

import io
import re
import zipfile

import docx
import pytest
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from PIL import Image

from seqstudio.core.errors import UserError
from seqstudio.data.documents.reader import open_document, text_document
from tests.tasks.shouting import Shouter, sentences, shouted, typed

SPACES = (
    nsdecls("w", "m") + ' xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
)
RELATIONSHIP = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
CONTENT = "application/vnd.openxmlformats-officedocument.wordprocessingml.{}+xml"


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(code, result, end=True):
    begin, separate, close = (
        f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>' for kind in ("begin", "separate", "end")
    )
    return f"{begin}<w:r><w:instrText>{code}</w:instrText></w:r>{separate}{result}{close * end}"


BOX = f"<w:txbxContent><w:p>{run('No smoking.')}</w:p></w:txbxContent>"
PARAGRAPHS = [
    run("Dogs are ") + run("n", "<w:b/>") + '<w:proofErr w:type="spellStart"/>'
    + run("ot", '<w:b/><w:lang w:val="en-GB"/>') + run(" allowed")
    + '<w:r><w:footnoteReference w:id="1"/></w:r>' + run(" here. ") + run("Ask us.", "<w:i/>"),
    run("Read ") + f'<w:hyperlink w:anchor="top">{run("the rules", "<w:u/>")}</w:hyperlink>'
    + run(" on page ") + field("PAGEREF top", run("3")) + run(" or ")
    + field('HYPERLINK "https://a.org"', run("our site")) + run("."),
    run("We open ") + '<w:del w:id="7" w:author="Ann">'
    + '<w:r><w:delText>late</w:delText></w:r></w:del>'
    + f'<w:ins w:id="8" w:author="Ann">{run("early")}</w:ins>'
    + '<w:bookmarkStart w:id="9" w:name="top"/>'
    + run(" on ") + '<w:bookmarkEnd w:id="9"/>' + run("Monday."),
    run("Name:") + "<w:r><w:tab/></w:r>" + run("Take ")
    + "<m:oMath><m:r><m:t>x+y</m:t></m:r></m:oMath>"
    + run(" and")+ "<w:r><w:br/></w:r>" + run("go on.")
    + f"<w:r><mc:AlternateContent><mc:Choice>{BOX}</mc:Choice><mc:Fallback>{BOX}</mc:Fallback>"
    "</mc:AlternateContent></w:r>",
    "<w:sdt><w:sdtPr><w:dataBinding/></w:sdtPr>"
    f"<w:sdtContent>{run('A title')}</w:sdtContent></w:sdt>",
    field("TOC", field("HYPERLINK a", run("First part") + field("PAGEREF a", run("1"))), end=False),
    run("Last part") + '<w:r><w:fldChar w:fldCharType="end"/></w:r>',
]  # fmt: skip


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    document, picture = docx.Document(), io.BytesIO()
    document.sections[0].header.paragraphs[0].text = "The header"
    document.sections[0].footer.paragraphs[0].text = "The footer"
    heading = document.add_heading("House ")
    document.add_comment(heading.add_run("rules"), "A comment.")
    heading.add_run(" apply")
    for xml in PARAGRAPHS:
        document.add_paragraph()._p.extend(parse_xml(f"<w:p {SPACES}>{xml}</w:p>"))
    left, right = document.add_table(1, 2).rows[0].cells
    left.text, right.text = "Heating", "640.20 €"
    Image.new("RGB", (4, 4)).save(picture, "PNG")
    document.add_picture(picture)
    for kind in ("footnote", "endnote"):
        runs = f"<w:r><w:{kind}Ref/></w:r>" + run(f" The {kind}.")
        note = f'<w:{kind} w:id="1"><w:p>{runs}</w:p></w:{kind}>'
        xml = f"<w:{kind}s {SPACES}>{note}</w:{kind}s>".encode()
        part = Part(PackURI(f"/word/{kind}s.xml"), CONTENT.format(f"{kind}s"), xml)
        document.part.relate_to(part, f"{RELATIONSHIP}{kind}s")
    document.save(path := tmp_path_factory.mktemp("word") / "rules.docx")
    return path


@pytest.fixture(scope="module")
def document(file):
    return open_document(file, "", [])


def parts(content):
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        return {name: package.read(name) for name in package.namelist()}


def body(content):
    return etree.fromstring(parts(content)["word/document.xml"])


def texts(root, path):
    return ["".join(each.itertext()) for each in root.xpath(path, namespaces=root.nsmap)]


def objects(root):
    """All but runs and their properties, in order."""
    ignored = ("r", "t", "rPr", "lang", "b", "i", "u", "br", "tab", "proofErr", "hyperlink", "ins")
    return [name for each in root.iter() if (name := etree.QName(each).localname) not in ignored]


def test_every_part_is_read_with_few_marks(document):
    assert sentences(document) == [
        *("The header", "House rules apply", "Dogs are <b>not</b> allowed<note/> here.", "Ask us."),
        "Read <a>the rules</a> on page {3} or <a2>our site</a2>.",
        *("We open <ins>early</ins> on Monday.", "Name:", "Take {x+y} and <br/>go on."),
        *("No smoking.", "A title", "First part", "Last part", "Heating", "640.20 €"),
        *("The footnote.", "The endnote.", "The footer", "A comment."),
    ]
    assert "Dogs are not allowed here. Ask us.\n" in document.text
    assert "Heating\t640.20 €\n" in document.text


def test_the_translation_is_the_same_document_in_other_words(file, document, write):
    content = shouted(document)
    assert content == shouted(document)
    again = open_document(write("again.docx", content), "", [])
    assert again.text == document.text.upper().replace("X+Y", "x+y").replace("640.20", "640,20")
    old, new = body(file.read_bytes()), body(content)
    assert sorted([*objects(new), "dataBinding"]) == sorted(objects(old))
    assert texts(new, "//w:r[w:rPr/w:b]") == ["NOT"]
    assert texts(new, "//w:r[w:rPr/w:i]") == ["ASK US."]
    assert texts(new, "//w:hyperlink/w:r[w:rPr/w:u]") == ["THE RULES"]
    assert texts(new, "//w:ins[@w:author='Ann'] | //w:del") == ["late", "EARLY"]
    assert texts(new, "//w:txbxContent") == ["NO SMOKING."] * 2
    assert texts(new, "//w:instrText") == texts(old, "//w:instrText")
    assert texts(new, "//w:r[w:footnoteReference]/preceding-sibling::w:r[1]") == [" ALLOWED"]
    assert set(new.xpath("//w:lang/@w:val", namespaces=new.nsmap)) == {"de-DE"}
    before, after = parts(file.read_bytes()), parts(content)
    assert list(after) == list(before)
    for name in (name for name in before if after[name] != before[name]):
        assert re.fullmatch(r"word/(document|styles|comments|\w+notes|header1|footer1)\.xml", name)


def test_paragraphs_turn_for_arabic_and_back_for_english(document, write):
    known = {"Dogs are <b>not</b> allowed<note/> here.": "الكلاب <b>غير</b> مسموحة في New York."}
    content = shouted(document, Shouter("en", "ar"), known)
    root = body(content)
    assert not texts(root, "//w:p[not(w:pPr/w:bidi)] | //w:tbl[not(w:tblPr/w:bidiVisual)]")
    assert texts(root, "//w:r[w:rPr[w:bCs and w:rtl and w:lang/@w:bidi='ar-EG']]") == ["غير"]
    assert "New York" in texts(root, "//w:r[not(w:rPr/w:rtl)]")
    back = body(typed(open_document(write("ar.docx", content), "", []), "Words.", "en"))
    assert not texts(back, "//w:bidi | //w:bidiVisual | //w:rtl")


TYPED = [
    "<b>",
    "</b>",
    "<a>",
    "</a2>",
    "<a2>",
    "<ins>",
    "<note/>",
    "{3}",
    "<",
    "&",
    "\n",
    "\x07",
    "a ",
]


@given(st.lists(st.sampled_from(TYPED), max_size=8).map("".join))
def test_whatever_is_typed_gives_a_whole_document(document, text):
    root, whole = body(typed(document, text)), body(typed(document, "a"))
    depth = 0
    for kind in root.xpath("//w:fldChar/@w:fldCharType", namespaces=root.nsmap):
        depth += {"begin": 1, "end": -1}.get(kind, 0)
        assert depth >= 0
    assert depth == 0
    assert set(objects(root)) <= set(objects(whole))
    assert {"del", "oMath", "commentReference", "drawing", "txbxContent"} <= set(objects(root))
    assert len(texts(root, "//w:footnoteReference")) == 1
    assert texts(root, "//w:p")[0].count("&") == text.count("&")


def test_any_text_can_be_saved_as_word_and_word_as_text(document):
    made = docx.Document(io.BytesIO(shouted(text_document("One <&>\n\n\ttwo."), suffix=".docx")))
    assert [paragraph.text for paragraph in made.paragraphs] == ["ONE <&>", "", "\tTWO."]
    assert "DOGS ARE NOT ALLOWED HERE. ASK US.\n" in shouted(document, suffix=".txt").decode()
    with pytest.raises(UserError, match=r"cannot be saved as HTML.*\.docx or \.txt"):
        shouted(document, suffix=".html")


def test_what_is_not_translated_is_named_and_damage_is_refused(file, write):
    open_document(file, "", repairs := [])
    assert repairs == ["The tracked deletions in rules.docx are kept, untranslated."]
    for content in (b"Plain text.", file.read_bytes()[:-900]):
        with pytest.raises(UserError, match="not a Word document"):
            open_document(write("bad.docx", content), "", [])
