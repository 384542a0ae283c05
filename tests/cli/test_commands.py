import csv
import io
import json
import os
import signal
import subprocess
import sys
from datetime import date

import pytest
from python_calamine import CalamineWorkbook

from seqstudio.__main__ import main
from seqstudio.models import store
from seqstudio.tasks.caption.sample import sample_photo

HEAVY = {"tensorflow", "keras", "pandas", "statsforecast", "sklearn", "nltk"}


@pytest.fixture
def run(capsys):
    def run(*words):
        return main([str(word) for word in words]), *capsys.readouterr()

    return run


def sets(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


def test_generate_prints_the_seed_and_its_continuation(run):
    status, out, err = run("generate", "Ünseen KING", "--length", 30, "--random-seed", 3)
    assert (status, out[:11], len(out) >= 42) == (0, "Ünseen KING", True)
    assert "“Ü”" in err


def test_translate_keeps_a_files_layout(run, write, hub):
    file = write("a.txt", "Ich bin müde.\r\n\r\n  Danke!\r\n", "cp1252")
    status, out, _ = run("translate", "--file", file, "--from", "de", "--to", "en")
    assert (status, "tired" in out, out.splitlines()[2][:7]) == (0, True, "  Thank")


def test_caption_prints_csv_and_exits_1_for_a_partly_failed_batch(run, only_vgg, write, tmp_path):
    good = write("good.jpg", sample_photo().read_bytes())
    write("bad.png", "no")
    status, out, err = run("caption", tmp_path)
    [row] = csv.DictReader(out.splitlines())
    assert (status, row["file"], "bad.png" in err) == (1, str(good), True)
    assert row["caption"].endswith(".")
    assert "with “vgg16-flickr8k”" in err

    beside = write("good.txt", "A tower")
    status, again, err = run("caption", good, "--txt")
    assert (status, again, beside.read_text()) == (1, out, "A tower")
    assert "1 photo was done before" in err
    gallery = tmp_path / "gallery.html"
    status, out, _ = run("evaluate", "vgg16-flickr8k", tmp_path, "--gallery", gallery)
    assert (status, json.loads(out)["photos"], "A tower" in gallery.read_text("utf-8")) == (
        0,
        1,
        True,
    )
    assert run("caption", good, "--txt", "--force")[0] == 0
    assert beside.read_text().strip() == row["caption"]


def test_caption_uses_the_general_model_once_it_is_on_disk(run, smolvlm_weights):
    status, out, err = run("caption", sample_photo().with_name("flower.jpg"))
    assert (status, "with “smolvlm”" in err) == (0, True)
    assert "flower" in next(csv.DictReader(out.splitlines()))["caption"]


@pytest.mark.parametrize("model", ["auto", "lstm"])
def test_forecast_prints_csv_and_says_how_good_it_is(run, sales, model):
    status, out, err = run("forecast", sales, "--horizon", 3, "--column", "sales", "--model", model)
    assert (status, out.splitlines()[0]) == (0, "series,time,forecast,lo80,hi80,lo95,hi95")
    rows = list(csv.DictReader(out.splitlines()))
    assert [row["time"] for row in rows] == ["2023-01-01", "2023-02-01", "2023-03-01"]
    assert float(rows[0]["forecast"]) == pytest.approx(213, abs=8)
    assert "“same as last year”" in err


def test_forecast_compares_methods_and_writes_files(run, write, tmp_path, monkeypatch):
    cells = "Year\t=Sales\n" + "".join(
        f"{2000 + i}\t{i * i if i != 3 else ''}\n" for i in range(14)
    )
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(cells.encode())))
    assert "'=Sales,2003-01-01,10,yes" in run("forecast", "-", "--repaired")[1]

    file = write("t.tsv", cells)
    rows = list(
        csv.DictReader(run("forecast", file, "--model", "drift", "--leaderboard")[1].splitlines())
    )
    errors = {row["method"]: float(row["mae"]) for row in rows}
    assert list(errors.values()) == sorted(errors.values())
    assert errors["sarima"] < errors["drift"] < errors["naive"]

    words = ("forecast", file, "--model", "naive", "--start", 2010, "--output", tmp_path / "f.xlsx")
    assert [run(*words)[:2] for _ in range(2)] == [(0, ""), (1, "")]
    first = (
        CalamineWorkbook.from_path(tmp_path / "f.xlsx")
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()[1]
    )
    assert first[:3] == ["=Sales", date(2014, 1, 1), 169]


def test_train_evaluate_and_manage_a_model(run, poem, tiny, tmp_path):
    status, out, _ = run("train", "generate", poem, "--name", "poet", *sets(tiny("generate")))
    scored = json.loads(out)["loss_per_character"]
    held_out = json.loads(run("evaluate", "poet", poem, "--held-out")[1])
    assert (status, held_out["loss_per_character"]) == (0, pytest.approx(scored))
    assert "“poet” has seen" in run("evaluate", "poet", poem)[2]

    file = tmp_path / "poet.seqmodel"
    assert [run("models", "export", "poet", file, "--include-data")[0] for _ in range(2)] == [0, 1]
    assert run("models", "import", file)[0] == 1
    assert run("models", "rename", "poet", "bard")[0] == 0
    assert run("models", "import", file)[:2] == (0, "poet\n")
    assert run("models", "remove", "bard")[0] == 0
    names = {line.split()[0] for line in run("models", "list")[1].splitlines()}
    assert names >= {"poet", "shakespeare", "auto"}
    assert "bard" not in names


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["generate", "a", "--model", "nobody"], "no model named “nobody”"),
        (["generate", "a", "--model", "tatoeba-de-en"], "for the translate task"),
        (["generate", "a", "--length", "0"], "“length” cannot be 0"),
        (["translate", "Salve", "--from", "la"], "No model translates Latin"),
        (["translate", "Hi", "--to", "en", "--model", "t5-small"], "only English to German"),
        (["translate", " "], "nothing to translate"),
        (["caption", "absent.jpg"], "does not exist"),
        (["caption", "a.jpg", "--model", "vgg16-flickr8k", "--style", "short"], "has styles"),
        (["forecast", "absent.csv"], "does not exist"),
    ],
)
def test_bad_input_exits_1_with_its_cause(run, words, message):
    status, out, err = run(*words)
    assert (status, out, message in err, "Traceback" in err) == (1, "", True, False)


def test_an_ambiguous_table_names_the_option_that_settles_it(run, write):
    file = write("t.csv", "D,V\n01/02/2024,1\n01/03/2024,2\n01/04/2024,3\n")
    assert "--set date_order=day-first" in run("forecast", file)[2]
    assert "V,2024-05-01,3" in run("forecast", file, "--set", "date_order=day-first")[1]


@pytest.mark.parametrize(
    "words", [["genrate"], ["train", "generate"], ["forecast", "a", "--set", "x"]]
)
def test_bad_usage_exits_2(words):
    with pytest.raises(SystemExit, match="2"):
        main(words)


@pytest.mark.parametrize("words", [["--help"], ["models", "list"], ["settings", "forecast"]])
def test_light_commands_import_nothing_heavy(words):
    command = [sys.executable, "-X", "importtime", "-m", "seqstudio", *words]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not (HEAVY | {"PySide6"}) & {line.split("|")[-1].strip() for line in log.splitlines()}


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_keeps_the_best_weights_with_no_display_and_an_ascii_locale(poem, tiny):
    settings = tiny("generate", steps=10**7, early_stopping=False)
    command = [sys.executable, "-m", "seqstudio", "train", "generate", poem, "--name", "cut"]
    env = {
        key: value for key, value in os.environ.items() if key not in ("DISPLAY", "QT_QPA_PLATFORM")
    }
    with subprocess.Popen(
        [*command, *sets(settings)], stderr=subprocess.PIPE, env=env | {"LC_ALL": "C"}
    ) as process:
        next(line for line in process.stderr if b"validation loss" in line)
        process.send_signal(signal.SIGINT)
        assert "“cut”" in process.stderr.read().decode()
    assert (process.returncode, store.find("cut").card().training.ending) == (0, "stopped")


def test_translations_and_their_scores_go_to_new_files_only(run, write, tmp_path, hub):
    out, table = tmp_path / "out.md", tmp_path / "table.csv"
    assert run("translate", "# Danke!", "--output", out)[0] == 0
    assert out.read_text().startswith("# Thank")
    assert run("translate", "Hallo", "--output", out)[0] == 1
    files = write("a.en", "I like twelve dogs.\n"), write("a.de", "Ich mag zwölf Hunde.\n")
    status, printed, _ = run("evaluate", "tatoeba-de-en", *files, "--table", table)
    assert (status, json.loads(printed)["chrf"]) == (0, 100)
    assert (
        table.read_text("utf-8-sig").split("\n")[1]
        == "Ich mag zwölf Hunde.,I like twelve dogs.,I like twelve dogs.,100"
    )


def test_embed_lists_compares_scores_and_exports(run, royals, write, tmp_path):
    status, out, _ = run(
        "embed", "king", "woman", "--minus", "man", "--model", royals, "--top", "1"
    )
    assert (status, out.split(",")[:2]) == (0, ["word", "similarity\nqueen"])
    assert float(run("embed", "king", "--compare", "King", "--model", royals)[1]) == 1
    questions = write("q.txt", ": family\nman king woman queen\n")
    assert json.loads(run("evaluate", royals, questions)[1])["accuracy"] == 1
    assert run("embed", "--export", tmp_path / "v.txt")[0] == 0
    assert "puppy" in run("embed", "dog", "--model", tmp_path / "v.txt")[1]
    status, _, said = run("embed", "dgo")
    assert (status, "Did you mean" in said) == (1, True)


def test_classify_prints_a_row_for_each_line(run, write):
    status, out, _ = run(
        "classify", "--file", write("a.txt", "A fine film.\n\nAwful, just awful.\n")
    )
    rows = [line.split(",") for line in out.splitlines()]
    assert (status, rows[0]) == (0, ["label", "negative", "positive"])
    assert [row[0] for row in rows[1:]] == ["positive", "", "negative"]
    assert float(rows[1][1]) + float(rows[1][2]) == pytest.approx(1)
    assert "no class “meh”" in run("evaluate", "sentiment", write("b.txt", "meh So so\n" * 3))[2]
