import docx
import pytest

from seqstudio.core.errors import UserError
from seqstudio.data.corpus import read_corpus
from seqstudio.data.text import read_text

TEXT = "Grüße aus Köln – schön, nicht wahr?\nZweite Zeile für 5 €.\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_any_way_of_saving_gives_the_same_text(write, encoding, newline):
    assert read_text(write("a.txt", TEXT.replace("\n", newline), encoding)).text == TEXT


def table(header, cell="{}"):
    return header + "".join(f"\n2024-{m:02}-01,{cell.format(100 + 37 * m)}" for m in range(1, 13))


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Сегодня хорошая погода, и мы идём гулять."),
        ("cp1250", "Dziękuję za wiadomość, odpowiem jutro."),
        ("cp1250", "Příliš mnoho práce škodí zdraví."),
        ("cp932", "今日は天気がいいので、散歩に行きます。"),
        ("gb18030", "今天天气很好，我们去公园散步。😀"),
        ("cp950", "今天天氣很好，我們去公園散步。"),
        ("cp1253", "Σήμερα ο καιρός είναι καλός."),
        ("cp1251", table("Дата,Продажи")),
        ("cp1250", table("Miesiąc,Wartość")),
        ("cp932", table("日付,売上")),
        ("gbk", table("日期,销售额")),
        ("cp1252", table("Date,Amount", "£{}")),
        ("cp1252", table("Date,Sales", "1\xa0{}")),
        ("cp1252", "1,£5\n2,–\n3,¥7"),
        ("cp1252", table("Mês,Preço")),
        ("cp1252", table("Datum,Größe")),
        pytest.param("cp1251", "a,1\n" * 99_000 + "Москва,2\nКазань,3", id="late letters"),
    ],
)
def test_windows_encodings_are_detected_and_reported(write, encoding, text):
    path = write("a.csv", text, encoding)
    read = read_text(path)
    assert read.text == text
    assert "a.csv was read as" in read.repairs(path)[0]
    assert read_text(path, encoding).repairs(path) == []


def test_an_unclear_encoding_is_asked_about(write):
    path = write("a.csv", table("ナミビア,タンザニア,オセアニア,リベリア,ミャンマー"), "cp932")
    with pytest.raises(UserError, match="encoding is unclear") as refusal:
        read_text(path)
    assert refusal.value.question.setting == "encoding"
    assert refusal.value.question.answers["cp932"] == "ナミビア (Japanese)"


@pytest.mark.parametrize("line", ["Un café", "Grüße aus Köln", "Привет, мир", "你好，世界"])
@pytest.mark.parametrize("before", [0, 1, 60_000])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_utf8_with_one_bad_byte_is_refused_at_its_line(write, line, before, mark):
    good = f"{line}\r\n"
    path = write("a.txt", (mark + good * before).encode() + b"it\x92s\r\n" + good.encode())
    with pytest.raises(UserError, match=f"Line {before + 1:,} of a.txt .* not utf-8"):
        read_text(path)


@pytest.mark.parametrize("text", ["id,text\n1,\x1b[32mFine.\x1b[0m\n", "a\x1fb\x07\n", "é\x08\x08"])
def test_control_codes_do_not_make_a_file_binary(write, text):
    assert read_text(write("a.csv", text)).text == text


def test_a_named_encoding_wins(write):
    assert read_text(write("a.txt", "Привет", "cp1251"), "cp1251").text == "Привет"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b" \n\n", "is empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(99), "not a text"),
        (b"%PDF-1.4\n%\x93\x8c\x8b\x9e\n1 0 obj\n", "not a text"),
    ],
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

    from seqstudio.data.corpus import read_document

    document = docx.Document()
    document.add_paragraph("Before")
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ("One", "Two"), strict=True):
        cell.text = text
    document.add_paragraph("After")
    document.save(tmp_path / "a.docx")
    assert read_document(tmp_path / "a.docx", "", []) == "Before\nOne\tTwo\nAfter"
