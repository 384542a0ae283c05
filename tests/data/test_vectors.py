import gzip
import io
import re
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.vectors import VectorReading, read_vectors
from seqstudio.data.word_tests import read_word_test

WORDS, MATRIX = ["the", "Straße", "1984", "#"], np.arange(12, dtype="<f4").reshape(4, 3) / 4 - 1
TEXT = "".join(f"{w} {' '.join(map(str, row))}\n" for w, row in zip(WORDS, MATRIX, strict=True))


def read(path, **options):
    return read_vectors(path, VectorReading(**options), Monitor())


def binary(ending=b"\n"):
    rows = (w.encode() + b" " + r.tobytes() + ending for w, r in zip(WORDS, MATRIX, strict=True))
    return b"4 3\n" + b"".join(rows)


def zipped(**files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", TEXT),
        ("w2v.vec", "4 3\n" + TEXT.replace("\n", " \n")),
        ("notepad.txt", ("4 3\n" + TEXT + "\n").replace("\n", "\r\n").encode("utf-16")),
        ("bom.txt", TEXT.replace(" ", "\t").encode("utf-8-sig")),
        ("repeated.txt", TEXT.replace("\n", "\nthe 9 9 9\n")),
        ("r.txt", '"V1" "V2" "V3"\n' + re.sub(r"(?m)^\S+", r'"\g<0>"', TEXT)),
        ("tool.bin", binary()),
        ("google.bin.gz", gzip.compress(binary(b""))),
        ("glove.zip", zipped(README="Hello", glove=TEXT)),
        ("nlpl.zip", zipped(model=binary())),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_every_format_gives_the_same_vectors(write, name, content):
    vectors = read(write(name, content))
    assert vectors.words == WORDS
    np.testing.assert_array_equal(vectors.matrix, MATRIX)


@pytest.mark.parametrize(
    "line", [b"  9 9 9\n", b"\t9\t9\t9\n", b"\r 9 9 9\n", b"caf\xc3 9 9 9\n", b'" " 9 9 9\n']
)
@pytest.mark.parametrize("header", [b"", b"5 3\n"])
@given(st.integers(0, 4))
def test_a_blank_or_undecodable_word_is_left_out_and_reported(write, header, line, place):
    lines = TEXT.encode().splitlines(keepends=True)
    vectors = read(write("v.txt", b"".join([header, *lines[:place], line, *lines[place:]])))
    assert vectors.words == WORDS
    np.testing.assert_array_equal(vectors.matrix, MATRIX)
    assert "Left out 1 word" in vectors.repairs[0]


def test_a_space_in_a_binary_file_does_not_shift_the_vectors_after_it(write):
    content = binary().replace(b"4 3\n", b"5 3\n  " + MATRIX[0].tobytes() + b"\n")
    vectors = read(write("v.bin", content))
    assert (vectors.words, vectors.matrix.tolist()) == (WORDS, MATRIX.tolist())
    assert "(word 1)" in vectors.repairs[0]


@pytest.mark.parametrize(
    ("written", "word"),
    [
        ("route 66", "route 66"),
        ('"new york"', "new york"),
        ('"5"""', '5"'),
        ('"', '"'),
        ('"so"', '"so"'),
        ("\x03", "\x03"),
        ("\xa0", "\xa0"),
    ],
)
def test_an_odd_word_keeps_its_vector(write, written, word):
    vectors = read(write("v.txt", f"5 3\n{TEXT}{written} 0.5 1.5 2.5\n"))
    assert (vectors.words, vectors.matrix[-1].tolist()) == ([*WORDS, word], [0.5, 1.5, 2.5])


def test_a_word_may_hold_spaces_and_a_zip_of_several_asks(write):
    assert read(write("v.txt", TEXT + ". . . 1 2 3\n")).words[-1] == ". . ."
    file = write("v.zip", zipped(small=TEXT, large=TEXT + "more 1 2 3\n"))
    with pytest.raises(UserError) as asked:
        read(file)
    assert list(asked.value.question.answers) == ["small", "large"]
    assert len(read(file, member="large").words) == 5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT + "\ncut 1 2", "Line 6 of v.txt has 2 numbers where 3"),
        (TEXT + "long 1 2 3 4\n", "Line 5 .* 4 numbers"),
        (TEXT + "alone\n", "Line 5 .* 0 numbers"),
        ("short 1 2\n" + TEXT, "Line 1 "),
        (TEXT + "odd 1 nan 3\n", "Line 5 .*“nan”"),
        (TEXT + "odd 1 1e99 3\n", "Line 5 .*too large"),
        ("9 3\n" + TEXT, "after line 5, with 4 of its 9"),
        (binary()[:-6], "word 4 of 4"),
        ("900000000000 300\n" + TEXT, "of memory"),
        ("Once upon a time.\n", "does not hold word vectors"),
    ],
    ids=range(10),
)
def test_damage_is_named_with_its_line(write, content, message):
    with pytest.raises(UserError, match=message):
        read(write("v.txt", content))


@given(st.sampled_from([TEXT.encode(), binary()]), st.integers(0, 60), st.binary(max_size=4))
def test_any_damage_gives_finite_vectors_or_a_message(write, content, place, junk):
    try:
        vectors = read(write("v.txt", content[:place] + junk + content[place + 2 :]))
    except UserError:
        return
    assert vectors.matrix.shape[0] == len(vectors.words)
    assert np.isfinite(vectors.matrix).all()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "# Word 1\tWord 2\tMean\nlove\tsex\t6.5\ncat\tdog\t7\nsun\tcar\t1\n"),
        ("a.csv", "Word 1;Word 2;Mean\nlove;sex;6,5\ncat;dog;7\nsun;car;1\n"),
        ("a.txt", "w1 w2 POS Sim SD\nlove sex N 6.5 1\ncat dog N 7 2\nsun car N 1 3\n"),
        ("c.csv", "score,a,b\n6.5,love,sex\n７．０,cat,dog\n1,sun,car\n"),
        ("b.csv", "id,a,b,score\n1,love,sex,6.5\n2,cat,dog,7\n3,sun,car,1\n"),
    ],
)
def test_rated_pairs_in_any_layout(write, monitor, name, content):
    test = read_word_test([write(name, content)], "", monitor)
    assert test.ratings == [("love", "sex", 6.5), ("cat", "dog", 7), ("sun", "car", 1)]
