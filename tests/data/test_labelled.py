import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.labelled.examples import LabelledReading, ModelReading
from seqstudio.data.labelled.reader import read_examples

ROWS = [(f"Très bon, film number {i}", "good" if i % 2 else "bad") for i in range(12)]
TS = "# Note\n@classLabel true a b\n@data\n1,2,3:4,?,6:a\n7,8,NaN:9,1,NaN:b\n"


def read(*paths, labelled=True, **options):
    return read_examples(paths, LabelledReading(**options), Monitor(), labelled)


def lines(layout):
    return "".join(layout.format(*row, i) for i, row in enumerate(ROWS))


def pairs(data):
    return [(each.item, *each.labels) for each in data.examples]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text,label\n" + lines('"{}",{}\n')),
        ("a.csv", "Survey\n\nNr;Urteil;Was gesagt wurde\n" + lines("{2};{1};{0}\r\n")),
        ("a.csv", lines('{1},"{0}"\n')),
        ("a.txt", lines("{1}\t{0}\n")),
        ("a.txt", "label,text\n" + lines('{1},"{0}",\n')),
        ("a.txt", lines("{1} {0}\n\n")),
        ("a.txt", lines("__label__{1} {0}\n")),
        ("a.tsv", "text\tfold\tsentiment\n" + lines("{0}\t1\t{1}\n") + "No label here\t1\t\n"),
    ],
    ids=range(8),
)
def test_any_layout_gives_the_same_examples(write, name, content):
    assert pairs(read(write(name, content, "cp1252"))) == ROWS


def test_a_folder_for_each_class_and_files_that_fix_the_split(write, tmp_path):
    for i, (text, label) in enumerate(ROWS):
        write(f"set/{'test' if i > 9 else 'train'}/{label}/{i}.txt", text)
    write("set/README.txt", "About")
    data = read(tmp_path / "set")
    assert sorted(pairs(data)) == sorted(ROWS)
    assert [each.part for each in data.examples].count("test") == 2
    assert "README" in data.repairs[0]
    files = [write(f"x.{part}.txt", lines("{1} {0}\n")) for part in ("train", "dev")]
    assert {each.part for each in read(*files).examples} == {"train", "validation"}


def test_several_labels_spellings_and_names(write):
    data = read(
        write("m.csv", "id,comment,rude,spam\n" + lines('{2},"{0}",1,0\n') + "99,Fine by me,0,0")
    )
    assert (data.classes, data.multi_label) == (["rude", "spam"], True)
    assert [each.labels for each in data.examples[-2:]] == [("rude",), ()]
    data = read(write("s.txt", lines("{1} {0}\n") + "GOOD Loud\nGOOD Too"), class_names="Bad=poor")
    assert data.counts() == {"good": 8, "poor": 6}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text\n" + lines('"{0}"\n'), "no column of labels"),
        ("a.txt", "It was late.\nNobody came.\nSo we left.\n", "has no labels"),
        ("a.csv", "text,a,b\n" + lines('"{0}",{1},{1}\n'), "a, b could each hold the labels"),
        ("a.csv", "label,text\n" + lines('{1},"{0}"\n') + "bad,one, two\n", "Line 14"),
        ("a.csv", "label,text\n" + lines('{1},"{0}"\n') + 'bad,"5" wide"\n', "Line 14 has a stray"),
        ("a.csv", "text,stars,new,paid\n" + lines('"{0}",{1},0,1\n') + "Hm,bad,1,0", "could each"),
        ("a.ts", TS + "1,2:3:a\n", "Line 6"),
        ("a.ts", TS.replace("true a b", "false"), "no class labels"),
    ],
    ids=range(8),
)
def test_unclear_files_name_the_cause(write, name, content, message):
    with pytest.raises(UserError, match=message):
        read(write(name, content))


def test_ts_recordings_may_vary_in_length_and_have_gaps(write):
    first, second = read(write("a.ts", TS)).examples
    assert (first.item.T.tolist(), first.labels) == ([[1, 2, 3], [4, 5, 6]], ("a",))
    assert second.item.T.tolist() == [[7, 8], [9, 1]]


@given(st.integers(0, len(TS)), st.text(":,@?\n1a() ", max_size=3))
def test_a_damaged_ts_file_gives_finite_readings_or_a_message(write, place, junk):
    try:
        data = read(write("a.ts", TS[:place] + junk + TS[place + 1 :]))
    except UserError:
        return
    assert all(np.isfinite(item).all() for item in data.items)


def test_a_long_table_is_sorted_into_recordings_of_subjects(write):
    rows = (
        f"{r // 2};{r};{t};{r},{t};-1,5;{'walk' if r % 2 else 'sit'}"
        for t in (2, 0, 1)
        for r in range(6)
    )
    data = read(write("l.csv", "\n".join(["user;recording;time;x;y;activity", *rows])))
    assert (data.channels, data.window) == (["x", "y"], 0)
    third = data.examples[3]
    assert (third.item[:, 0].tolist(), third.labels, third.group) == ([3, 3.1, 3.2], ("walk",), "1")


def test_a_continuous_recording_is_cut_into_windows_of_one_label(write):
    file = write(
        "c.csv", "t,x,label\n" + "".join(f"{t},{t}.5,{'ab'[t // 200 % 2]}\n" for t in range(800))
    )
    data = read(file, window=20, channels="x")
    steps = {}
    for each in data.examples:
        assert {"ab"[int(x) // 200 % 2] for x in each.item[:, 0]} == set(each.labels)
        assert each.item[0, 0] == each.cells[1] - 0.5
        assert all(steps.setdefault(x, each.group) == each.group for x in each.item[:, 0])
    assert read(file, labelled=False, channels="x", window=300).examples[-1].cells[1:] == (501, 800)


@pytest.mark.parametrize(
    "content", ["text\n" + lines("{0}\n"), "Who,Said\n" + lines('Tom {2},"{0}"\n')], ids=range(2)
)
def test_a_file_to_label_keeps_each_text_whole_and_its_header_out(write, content):
    assert read(write("u.csv", content), labelled=False).items == [text for text, _ in ROWS]


def test_columns_that_give_the_label_away_are_not_channels(write):
    rows = (
        f"{t},{t / 50},{t * 7 % 5},{t // 100},{'start' * (t == 3)},{'ab'[t // 100]}"
        for t in range(200)
    )
    data = read(write("s.csv", "\n".join(["Unnamed: 0,Time [s],x,code,comment,label", *rows])))
    assert data.channels == ["x"]
    assert "Unnamed: 0, code" in data.repairs[0]


@pytest.mark.parametrize(
    "layout",
    [
        "__label__{1}, __label__all {0}",
        "__label__{1},__label__all,{0}",
        "__label__{1} , __label__all , {0}",
        "{0} __label__{1}; __label__all",
    ],
)
def test_marks_between_fasttext_labels_are_no_part_of_them(write, layout):
    data = read(write("a.txt", lines(layout + "\n")))
    assert pairs(data) == [(*row, "all") for row in ROWS]


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["a, b", "b,c", "c; a"], ["a", "b", "c"]),
        (["a", "b", "a|b"], ["a", "b"]),
        (["Bend, OR", "Salem, OR", "Troy, NY"], ["Bend, OR", "Salem, OR", "Troy, NY"]),
    ],
)
def test_a_cell_lists_labels_only_if_they_recur(write, cells, classes):
    rows = (f'"{text}","{cells[i % 3]}"\n' for i, (text, _) in enumerate(ROWS))
    assert read(write("a.csv", "text,tags\n" + "".join(rows))).classes == classes


@pytest.mark.parametrize("header", ["v1,v2,,", "v1,v2,Unnamed: 2,Unnamed: 3", "v1,v2,who,why"])
def test_nearly_empty_columns_are_not_taken_for_the_labels(write, header):
    body = lines('{1},"{0}",,\n').replace(",,", ",and you,soon", 1).replace(",,", ",ok,bye", 1)
    data = read(write("a.csv", f"{header}\n{body}"))
    assert pairs(data) == ROWS
    assert "(line 2, 3)" in data.repairs[0]


@pytest.mark.parametrize("known", ["", "review"])
@pytest.mark.parametrize(
    "content",
    [
        "id,stars\n" + lines("{2},4\n"),
        "ticket,opened\n" + lines("TICKET-ab{2},2024-01-01 10:00\n"),
        "ReviewId,label\n" + lines("abcdef{2},{1}\n"),
        "id\n" + lines("r{2}\n"),
    ],
    ids=range(4),
)
def test_ids_are_not_labelled_in_place_of_missing_texts(write, known, content):
    file = write("a.csv", content)
    with pytest.raises(UserError, match="seems to hold texts") as asked:
        read_examples([file], ModelReading(known_text=known), Monitor(), labelled=False)
    column = next(iter(asked.value.question.answers))
    assert read(file, labelled=False, text_column=column).text_column == column


def test_only_prose_stands_in_for_the_models_own_column(write):
    reading = ModelReading(known_text="review")
    prose = write("a.csv", "id,said\n" + lines('{2},"{0}"\n'))
    assert read_examples([prose], reading, Monitor(), labelled=False).text_column == "said"
    names = write("b.csv", "customer,label\n" + "Ann Lee,good\nBo Chen,bad\nCy Diaz,bad\n")
    for labelled in (False, True):
        with pytest.raises(UserError, match="no column “review”"):
            read_examples([names], reading, Monitor(), labelled)


@pytest.mark.parametrize("typed", ["good.", "ＧＯＯＤ", "\x1b[32mgood\x1b[0m"])
def test_a_label_typed_another_way_is_the_same_class(write, typed):
    content = "text,label\n" + lines('"{0}",{1}\n') + f"\x1b[1mWell\xa0done\x1b[0m,{typed}\n```"
    data = read(write("a.csv", content))
    assert pairs(data) == [*ROWS, ("Well done", "good")]
    assert len(data.repairs) == 1
    rows = (f"{r},{t}.5,{'sit' if r else 'good' if t else typed}" for r in (0, 1) for t in range(5))
    data = read(write("s.csv", "\n".join(["recording,x,label", ",m/s,", *rows])))
    assert (data.window, [len(item) for item in data.items]) == (0, [5, 5])
    assert "no readings (line 2)" in data.repairs[0]


def test_flags_may_be_written_as_any_numbers(write):
    data = read(write("m.csv", "comment,rude,spam,by\n" + lines('"{0}",1E+00,0.00,Ann\n')))
    assert pairs(data) == [(text, "rude") for text, _ in ROWS]
