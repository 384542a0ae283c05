import gzip
import random

import pytest

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.pairs import PairReading, read_pairs

PAIRS = [("Ja, gern.", "Yes, gladly."), ("Schön!", "Nice!"), ("Er geht.", "He goes.")]


def read(paths, **options):
    return read_pairs(paths, PairReading(**options), Monitor())


def lines(layout):
    return "".join(layout.format(*pair) for pair in PAIRS)


@pytest.mark.parametrize(
    "content",
    [
        lines("{}\t{}\n"),
        lines("{}\t{}\tCC-BY Tatoeba\r\n\r\n"),
        lines('"{}","{}"\n'),
        "German;English\n" + lines("{};{}\n"),
        lines("7\t {} \t{}\u200b\n"),
        lines("{}\t{}\n") * 2 + "Allein\n",
    ],
)
def test_any_layout_gives_the_same_pairs(write, content):
    assert read([write("p.txt", content)]).pairs == PAIRS


def test_quotes_in_sentences_are_text(write):
    file = write("p.tsv", '"Geh", sagte er.\t"Go," he said.\n"Nein"\t"No\nJa.\tYes.\n')
    assert read([file], swap=True).pairs[:2] == [
        ('"Go," he said.', '"Geh", sagte er.'),
        ('"No', '"Nein"'),
    ]


def test_a_quote_that_spans_lines_does_not_swallow_them(write):
    file = write("p.tsv", 'Er sagte:\t"Come here.\nEins\tOne\nJetzt.\tNow."\n')
    assert len(read([file]).pairs) == 3


def test_two_files_are_aligned_or_refused_with_both_counts(write):
    german, english = write("a.de", lines("{0}\n")), write("a.en", lines("{1}\n"))
    assert read([german, english]).pairs == PAIRS
    with pytest.raises(UserError, match=r"3 lines and b\.en has 1"):
        read([german, write("b.en", "One.\n")])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Just a story.\nWith lines.\n", "does not hold sentence pairs"),
        ("Ja.,Yes.\nNein.,No.\nJa, gern.,Gladly.\n", "Line 3"),
    ],
)
def test_unclear_pairs_are_refused(write, content, message):
    with pytest.raises(UserError, match=message):
        read([write("p.csv", content)])


def test_languages_come_from_names_and_headings_and_settle_the_order(write):
    files = [
        write("a.en.gz", gzip.compress(lines("{1}\n").encode())),
        write("a_de.txt", lines("{0}\n")),
    ]
    assert read(files).languages == ("en", "de")
    assert read(files, swap=True).languages == ("de", "en")
    for paths in (files, [write("p.tsv", "English\tDeutsch\n" + lines("{1}\t{0}\n"))]):
        data = read(paths, source_language="German")
        assert (data.pairs, data.languages) == (PAIRS, ("de", "en"))
    assert "not French to" in read(files, source_language="fr").repairs[0]


def tmx(*languages):
    def unit(pair):
        sides = zip(languages, (*pair, "Oui."), strict=False)
        seg = '<tuv xml:lang="{}"><seg><bpt>&lt;b></bpt><hi>{}</hi><ph>&lt;br></ph></seg></tuv>'
        return f"<tu><note>Checked</note>{''.join(seg.format(*side) for side in sides)}</tu>"

    return (
        '<?xml version="1.0" encoding="UTF-8"?><!DOCTYPE tmx SYSTEM "tmx14.dtd">'
        f'<tmx><header srclang="de-DE"/><body>{"".join(map(unit, PAIRS))}</body></tmx>'
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_tmx_gives_the_text_without_its_formatting_codes(write, encoding):
    data = read([write("m.tmx", tmx("DE-de", "en-GB"), encoding)])
    assert (data.pairs, data.languages) == (PAIRS, ("de", "en"))


def test_tmx_with_three_languages_asks_and_a_broken_one_is_refused(write):
    file = write("m.tmx", tmx("de", "en", "fr"))
    with pytest.raises(UserError) as asked:
        read([file])
    assert asked.value.question.answers == {"en": "English", "fr": "French"}
    assert read([file], target_language="en").pairs == PAIRS
    with pytest.raises(UserError, match="has no Italian"):
        read([file], target_language="it")
    with pytest.raises(UserError, match="damaged"):
        read([write("cut.tmx", tmx("de", "en")[:-40])])


def test_misaligned_and_repeated_pairs_are_counted_and_still_scored(write):
    sizes = random.Random(0).choices(range(2, 25), k=300)
    german, english = (
        [f"{word * n}{i}" for i, n in enumerate(sizes)] for word in ("Wort ", "word ")
    )
    english.insert(200, english.pop(100))
    german[10], english[10] = "Ja.", "word " * 20
    german[20], english[20] = german[21], english[21]
    data = read([write("a.de", "\n".join(german)), write("a.en", "\n".join(english))])
    kept = {int(source.split()[-1]) for source, _ in data.pairs}
    assert kept.isdisjoint(range(112, 188))
    assert kept >= {*range(25, 88), *range(213, 300)}
    assert "misaligned pairs" in data.repairs[0]
    assert "(line 11, " in data.repairs[0]
    assert "1 repeated pair" in data.repairs[1]
    assert len(data.unfiltered) == 300


@pytest.mark.parametrize(
    "content",
    [
        "id\tde\ten\n" + lines("key\t{}\t{}\n"),
        "English\tFrench\tGerman\n" + lines("{1}\tOui.\t{0}\n"),
        "target\tsource\n" + lines("{1}\t{0}\n"),
    ],
    ids=range(3),
)
def test_headings_choose_the_columns(write, content):
    assert (
        read([write("p.tsv", content)], source_language="de", target_language="en").pairs == PAIRS
    )


def memory(*units, source="en-US"):
    """Each sentence is its own tag."""
    seg = '<tuv xml:lang="{0}"><seg>{0}</seg></tuv>'
    body = "".join(f"<tu>{''.join(map(seg.format, unit.split()))}</tu>" for unit in units)
    return f'<tmx><header srclang="{source}"/><body>{body}</body></tmx>'


@pytest.mark.parametrize("variants", [("zh-CN", "zh-TW"), ("pt-BR", "pt-PT"), ("sr", "sr-Latn")])
@pytest.mark.parametrize("units", [["en-US {0} {1}"], ["en-US {0}", "en-US {1}"]])
def test_tmx_keeps_variants_of_a_language_apart(write, variants, units):
    file = write("m.tmx", memory(*(unit.format(*variants) for unit in units)))
    with pytest.raises(UserError) as asked:
        read([file])
    assert tuple(asked.value.question.answers) == variants
    for tag in variants:
        reading = PairReading.parse({asked.value.question.setting: tag})
        # A run stores its settings, and reads them again when it is resumed.
        data = read([file], **reading.model_dump())
        code = "zh_hant" if tag == "zh-TW" else tag[:2]
        assert (data.pairs, data.languages) == ([("en-US", tag)], ("en", code))


@pytest.mark.parametrize(
    ("tag", "asked", "code"),
    [
        ("zh-Hans-CN", "Chinese", "zh"),
        ("zh-Hant-TW", "zh-TW", "zh_hant"),
        ("zh-TW", "Traditional Chinese", "zh_hant"),
        ("no", "Norwegian", "nb"),
        ("nb-NO", "no", "nb"),
        ("de", "de-AT", "de"),
    ],
)
def test_tmx_knows_a_language_by_any_tag(write, tag, asked, code):
    file = write("m.tmx", memory(f"en-US {tag}"))
    assert read([file]).languages == read([file], target_language=asked).languages == ("en", code)


def test_tmx_joins_spellings_and_translates_between_scripts(write):
    data = read([write("m.tmx", memory("en-US de-DE", "en-GB de"))])
    assert data.pairs == [("en-US", "de-DE"), ("en-GB", "de")]
    assert "en-US, en-GB were read as one" in data.repairs[0]
    file = write("z.tmx", memory("zh-CN zh-TW", source="zh-CN"))
    assert read([file]).pairs == [("zh-CN", "zh-TW")]
    assert read([file], source_language="zh-TW", target_language="zh-CN").pairs == [
        ("zh-TW", "zh-CN")
    ]
    with pytest.raises(UserError, match=r"has no Chinese \(zh-TW\)"):
        read([write("c.tmx", memory("en-US zh-CN"))], target_language="zh-TW")


def test_columns_and_file_names_may_name_variants(write):
    file = write("p.tsv", "en\tpt-BR\tpt-PT\nThe bus\tO ônibus\tO autocarro\n")
    with pytest.raises(UserError, match="Which should be translated into"):
        read([file])
    assert read([file], target_language="pt-BR").pairs == [("The bus", "O ônibus")]
    assert read([file], target_language="pt_pt").pairs == [("The bus", "O autocarro")]
    files = [write("train.en-US", "Yes"), write("train.zh-Hans-CN.txt", "是的")]
    assert read(files).languages == ("en", "zh")
