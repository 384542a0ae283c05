import docx
import pytest

from seqstudio.core.errors import UserError
from seqstudio.readers.corpus import read_corpus
from seqstudio.readers.text import read_text

TEXT = "Grüße aus Köln – schön, nicht wahr?\nZweite Zeile für 5 €.\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_any_way_of_saving_gives_the_same_text(write, encoding, newline):
    assert read_text(write("a.txt", TEXT.replace("\n", newline), encoding)).text == TEXT


def test_a_named_encoding_wins(write):
    assert read_text(write("a.txt", "Привет", "cp1251"), "cp1251").text == "Привет"


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "is empty"), (b" \n\n", "is empty"), (b"\x89PNG\r\n\x1a\n" + bytes(99), "not a text")],
)
def test_what_is_not_text_is_refused(write, content, message):
    with pytest.raises(UserError, match=message):
        read_text(write("a.txt", content))


def test_a_corpus_past_the_limit_is_refused_unread(tmp_path, monitor):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(501_000_000)
    with pytest.raises(UserError, match="limit is 500 MB"):
        read_corpus([tmp_path], "", monitor)


def test_the_gutenberg_licence_is_left_out(write, monitor):
    book = (
        "Licence.\n*** START OF THIS PROJECT GUTENBERG EBOOK X ***\n\nThe story.\n\n"
        "End of the Project Gutenberg EBook\n*** END OF THIS PROJECT GUTENBERG EBOOK X ***\nMore."
    )
    corpus = read_corpus([write("book.txt", book)], "", monitor)
    assert corpus.text == "The story.\n"
    assert "Gutenberg" in corpus.repairs[0]


def test_a_folder_is_read_whole_and_its_bad_files_are_reported(write, tmp_path, monitor):
    write("a.txt", "one")
    write("deep/b.MD", "two")
    write("empty.txt", "")
    write("one again.txt", "one\r\n")
    write(".hidden/c.txt", "never")
    document = docx.Document()
    document.add_paragraph("three")
    document.save(tmp_path / "z.docx")
    corpus = read_corpus([tmp_path], "", monitor)
    assert corpus.text.split() == ["one", "two", "three"]
    assert "empty.txt" in corpus.repairs[0]


def test_a_word_document_keeps_its_tables(tmp_path):
    import docx

    from seqstudio.readers.corpus import read_document

    document = docx.Document()
    document.add_paragraph("Before")
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ("One", "Two"), strict=True):
        cell.text = text
    document.add_paragraph("After")
    document.save(tmp_path / "a.docx")
    assert read_document(tmp_path / "a.docx", "", []) == "Before\nOne\tTwo\nAfter"
