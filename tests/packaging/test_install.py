import importlib.util
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def bootstrap():
    spec = importlib.util.spec_from_file_location("bootstrap", ROOT / "packaging" / "bootstrap.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_the_wheel_holds_every_module_and_resource_and_runs_elsewhere(tmp_path):
    source, expected = tmp_path / "source", set()
    for folder, place in (("seqstudio", "seqstudio"), ("resources", "seqstudio/resources")):
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
        files = (file for file in (source / folder).rglob("*") if file.is_file())
        expected |= {f"{place}/{file.relative_to(source / folder).as_posix()}" for file in files}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert expected <= set(wheel.namelist())
        wheel.extractall(site := tmp_path / "site")
    use = (
        "from seqstudio import __main__, resources; print(__main__.__file__, resources.__file__);"
        "__main__.main(['translate', 'Wo ist der Bahnhof?', '--model', 'tatoeba-de-en'])"
    )
    said = subprocess.check_output([sys.executable, "-c", use], cwd=site, text=True)
    assert (said.count(str(site)), said.splitlines()[-1]) == (2, "Where is the station?")


def test_bootstrap_installs_once_and_again_when_the_pins_change(
    bootstrap, write, tmp_path, monkeypatch
):
    write("pyproject.toml", "a")
    write("constraints.txt", "b")
    write(".venv/bin/pip", "")
    commands = []
    monkeypatch.setattr(bootstrap, "ROOT", tmp_path)
    monkeypatch.setattr(bootstrap, "VENV", tmp_path / ".venv")
    monkeypatch.setattr(bootstrap, "PYTHON", write(".venv/bin/python", ""))
    monkeypatch.setattr(bootstrap, "run", lambda _failure, *command: commands.append(command))
    for with_tests in (False, False, True, False, True):
        bootstrap.install_project(with_tests)
    assert [str(command[-1]) for command in commands] == [str(tmp_path), f"{tmp_path}[dev]"]
    write("constraints.txt", "c")
    bootstrap.install_project(with_tests=False)
    assert len(commands) == 3


def test_bootstrap_names_missing_libraries_where_it_cannot_install_them(bootstrap, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _name: None)
    with pytest.raises(SystemExit, match="libabsent1"):
        bootstrap.install_system_packages(
            bootstrap.missing_packages({"libabsent.so.1": "libabsent1"})
        )
