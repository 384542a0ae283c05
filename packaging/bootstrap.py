"""Set SeqStudio up in `.venv` and run it. Uses only the standard library.

python packaging/bootstrap.py              open the window
python packaging/bootstrap.py ARGUMENTS    run `seqstudio ARGUMENTS`
python packaging/bootstrap.py test [...]   run the tests, headless
"""

from __future__ import annotations

import ctypes
import hashlib
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
SUPPORTED = ((3, 11), (3, 12), (3, 13))

# What Qt's wheels expect the system to have, and the Debian package of each.
QT_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxkbcommon.so.0": "libxkbcommon0",
}
X11_LIBRARIES = {
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run(failure: str, *command: object) -> None:
    """Set-up output goes to standard error, so that a command's result can still be piped."""
    if subprocess.call([str(word) for word in command], stdout=sys.stderr):
        sys.exit(failure)


def missing_packages(libraries: dict[str, str]) -> list[str]:
    missing = []
    for library, package in libraries.items():
        try:
            ctypes.CDLL(library)
        except OSError:
            missing.append(package)
    return missing


def install_system_packages(packages: list[str]) -> None:
    names = " ".join(packages)
    if not shutil.which("apt-get"):
        sys.exit(f"Install these system packages (the names are Debian's), then try again: {names}")
    by_hand = f"Run `sudo apt-get install {names}`, then try again."
    sudo = []
    if os.geteuid() != 0:
        if not (shutil.which("sudo") and sys.stdin.isatty()):
            sys.exit(f"Some system packages are missing. {by_hand}")
        say(f"SeqStudio needs these system packages: {names}\nInstall them with sudo? [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            sys.exit(f"Nothing was installed. {by_hand}")
        sudo = ["sudo"]
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    # One broken source fails the update, and the packages may well come from another.
    subprocess.call([*apt, "update"], stdout=sys.stderr)
    run(
        f"The install failed. {by_hand}",
        *apt,
        "install",
        "-y",
        "--no-install-recommends",
        *packages,
    )


def install_project(with_tests: bool) -> None:
    """Do nothing if the stamp shows that this very set of packages is already in place."""
    inputs = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    digest = hashlib.sha256(inputs + os.fsencode(ROOT)).hexdigest()
    stamp = VENV / "seqstudio.stamp"
    accepted = [f"{digest} tests"] if with_tests else [f"{digest} app", f"{digest} tests"]
    if PYTHON.exists() and stamp.exists() and stamp.read_text() in accepted:
        return
    if not PYTHON.exists() or not any(VENV.glob("*/pip*")):
        if not importlib.util.find_spec("ensurepip"):
            install_system_packages(["python{}.{}-venv".format(*sys.version_info)])
        run(f"Could not create {VENV}.", sys.executable, "-m", "venv", VENV)
    say("Installing SeqStudio. The first time takes a few minutes.")
    run(
        "The install failed; the messages above say why. Run this again to carry on.",
        *(PYTHON, "-m", "pip", "install", "--disable-pip-version-check"),
        *("--constraint", ROOT / "constraints.txt"),
        *("--editable", f"{ROOT}[dev]" if with_tests else ROOT),
    )
    stamp.write_text(accepted[0])


def opens_window(arguments: list[str]) -> bool:
    return not arguments or Path(arguments[0]).exists()


def main(arguments: list[str]) -> int:
    if sys.version_info[:2] not in SUPPORTED:
        sys.exit(f"SeqStudio needs Python 3.11, 3.12 or 3.13. This is {platform.python_version()}.")
    if sys.platform == "darwin" and platform.machine() == "x86_64":
        sys.exit("TensorFlow has no build for Intel Macs, or for an Intel Python on Apple silicon.")
    testing = arguments[:1] == ["test"]
    if sys.platform == "linux" and (testing or opens_window(arguments)):
        missing = missing_packages(QT_LIBRARIES if testing else {**QT_LIBRARIES, **X11_LIBRARIES})
        if missing:
            install_system_packages(missing)
    install_project(with_tests=testing)
    if testing:
        os.chdir(ROOT)
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
        # Two at a time: most of a test is tracing and compiling, which use one core.
        # Idle maths threads would spin, on the core that the other test needs.
        os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_WAIT_POLICY="PASSIVE")
        command = [str(PYTHON), "-m", "pytest", "-n2", "--dist=worksteal", *arguments[1:]]
    else:
        command = [str(PYTHON), "-P", "-m", "seqstudio", *arguments]
    if os.name != "nt":
        os.execv(PYTHON, command)  # So that Ctrl+C reaches SeqStudio alone.
    return subprocess.call(command)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
