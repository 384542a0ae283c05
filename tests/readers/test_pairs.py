import pytest

from seqstudio.core.errors import UserError
from seqstudio.readers.pairs import read_pairs

PAIRS = [("Ja, gern.", "Yes, gladly."), ("Schön!", "Nice!"), ("Er geht.", "He goes.")]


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
def test_any_layout_gives_the_same_pairs(write, monitor, content):
    assert read_pairs([write("p.txt", content)], "", False, monitor).pairs == PAIRS


def test_quotes_in_sentences_are_text(write, monitor):
    file = write("p.tsv", '"Geh", sagte er.\t"Go," he said.\n"Nein"\t"No\nJa.\tYes.\n')
    assert read_pairs([file], "", True, monitor).pairs[:2] == [
        ('"Go," he said.', '"Geh", sagte er.'),
        ('"No', '"Nein"'),
    ]


def test_a_quote_that_spans_lines_does_not_swallow_them(write, monitor):
    file = write("p.tsv", 'Er sagte:\t"Come here.\nEins\tOne\nJetzt.\tNow."\n')
    assert len(read_pairs([file], "", False, monitor).pairs) == 3


def test_two_files_are_aligned_or_refused_with_both_counts(write, monitor):
    german, english = write("a.de", lines("{0}\n")), write("a.en", lines("{1}\n"))
    assert read_pairs([german, english], "", False, monitor).pairs == PAIRS
    with pytest.raises(UserError, match=r"3 lines and b\.en has 1"):
        read_pairs([german, write("b.en", "One.\n")], "", False, monitor)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Just a story.\nWith lines.\n", "does not hold sentence pairs"),
        ("Ja.,Yes.\nNein.,No.\nJa, gern.,Gladly.\n", "Line 3"),
    ],
)
def test_unclear_pairs_are_refused(write, monitor, content, message):
    with pytest.raises(UserError, match=message):
        read_pairs([write("p.csv", content)], "", False, monitor)
