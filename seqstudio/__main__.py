"""The `seqstudio` command: the window, or one of the terminal commands."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from seqstudio.cli.arguments import COMMANDS, build_parser
from seqstudio.core.preferences import apply_preferences


def _give_missing_streams() -> None:
    """A windowed program has none. Libraries write to them unasked, and workers inherit them."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            stream = Path(os.devnull).open(mode, encoding="utf-8")  # noqa: SIM115
            os.set_inheritable(stream.fileno(), True)
            setattr(sys, name, stream)


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    _give_missing_streams()
    apply_preferences()
    first = words[0] if words else ""
    # A bare word that is neither a command nor a file is more likely a mistyped command.
    is_file = Path(first).exists() or Path(first).suffix
    if first not in COMMANDS and not first.startswith("-") and is_file:
        from seqstudio.ui.app import run_window

        return run_window([Path(word) for word in words])
    options = build_parser().parse_args(words)
    from seqstudio.cli.terminal import run_command

    return run_command(options)


if __name__ == "__main__":
    sys.exit(main())
