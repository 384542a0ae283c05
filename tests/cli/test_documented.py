"""The commands in the docs' `sh` blocks work as they are written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from seqstudio.__main__ import main
from seqstudio.models.registry import get_task

ROOT = Path(__file__).parents[2]
COMMANDS = {
    page.name: re.findall(r"^seqstudio (.+?)(?: > \S+)?$", "".join(blocks), re.M)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.S))
}
# Training is cut short, and nothing else is changed.
BRIEF = {"train": ["--set=steps=12"], "tune": ["--set=steps=12", "--trials=2"]}


@pytest.mark.parametrize("page", [page for page, commands in COMMANDS.items() if commands])
def test_each_pages_commands_run_in_order(
    page, tmp_path, monkeypatch, sales, poem, capsys, chronos_weights
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(get_task("translate").write_sample(tmp_path)[0], "pairs.tsv")
    for command in COMMANDS[page]:
        words = shlex.split(command, comments=True)
        assert main(words + BRIEF.get(words[0], [])) == 0, command
        assert any(capsys.readouterr()), command


def test_every_command_is_in_the_manual(capsys):
    manual = (ROOT / "docs/command-line.md").read_text("utf-8")
    with pytest.raises(SystemExit):
        main(["--help"])
    commands = re.findall(r"^    (\w+)", capsys.readouterr().out, re.M)
    assert {"generate", "settings"} <= set(commands)
    assert [name for name in commands if f"| `{name} " not in manual] == []
