import zipfile

import docx
import pytest
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from seqstudio.core.errors import UserError
from seqstudio.data.corpus import read_document

SPACES = nsdecls("w") + ' xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
RELATIONSHIP = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"


def paragraph(text):
    return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"


def alternatives(choice, fallback):
    return parse_xml(
        f"<w:r {SPACES}><mc:AlternateContent><mc:Choice>{choice}</mc:Choice>"
        f"<mc:Fallback>{fallback}</mc:Fallback></mc:AlternateContent></w:r>"
    )


def read(document, folder):
    document.save(folder / "a.docx")
    repairs = []
    return read_document(folder / "a.docx", "", repairs).split("\n"), repairs


def test_a_text_box_is_read_once_after_its_paragraph(tmp_path):
    document, box = docx.Document(), f"<w:txbxContent>{paragraph('No smoking.')}</w:txbxContent>"
    anchor = document.add_paragraph("House ")
    anchor.paragraph_format.tab_stops.add_tab_stop(914400)
    anchor._p.append(alternatives(f"<w:drawing>{box}</w:drawing>", f"<w:pict>{box}</w:pict>"))
    anchor.add_run("rules\t")
    anchor._p.append(alternatives("<w:sym/>", "<w:t>🙂</w:t>"))
    document.add_paragraph("Thank you.")
    assert read(document, tmp_path) == (["House rules\t🙂", "No smoking.", "Thank you."], [])


def test_headers_notes_and_footers_are_read_and_comments_are_reported(tmp_path):
    document = docx.Document()
    document.add_comment(document.add_paragraph("Body").runs, "Check this")
    section = document.sections[0]
    section.header.add_paragraph("Head")
    section.first_page_header.add_paragraph("Head")
    section.footer.add_paragraph("Foot")
    section.footer.add_paragraph("1")
    notes = f"<w:footnotes {SPACES}><w:footnote>{paragraph('Note')}</w:footnote></w:footnotes>"
    part = Part(PackURI("/word/footnotes.xml"), "application/xml", notes.encode())
    document.part.relate_to(part, RELATIONSHIP + "footnotes")
    lines, repairs = read(document, tmp_path)
    assert lines == ["Head", "Body", "Note", "Foot"]
    assert repairs == ["Left out the comments in a.docx."]


@pytest.mark.parametrize(
    "body",
    ["<workbook/>", "<document><p>", '<!DOCTYPE d [<!ENTITY a "a">]><document>&a;</document>'],
)
def test_another_kind_of_package_is_refused(tmp_path, body):
    with zipfile.ZipFile(tmp_path / "a.docx", "w") as package:
        link = f'<Relationship Type="{RELATIONSHIP}officeDocument" Target="/a.xml"/>'
        package.writestr("_rels/.rels", f"<Relationships>{link}</Relationships>")
        package.writestr("a.xml", body)
    with pytest.raises(UserError, match="not a Word document"):
        read_document(tmp_path / "a.docx", "", [])
