"""The `seqstudio` command: the window, or one of the terminal commands."""

import gc
import sys
from collections.abc import Sequence
from pathlib import Path

from seqstudio.cli.parser import is_command, parse
from seqstudio.core.preferences import apply_preferences
from seqstudio.core.streams import prepare_streams


def main(arguments: Sequence[str] | None = None) -> int:
    """Open the window or run a command, and return the exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    # By default, importing a large library sets off many collections that find nothing.
    gc.set_threshold(20_000)
    prepare_streams()
    apply_preferences()
    first = words[0] if words else ""
    # A bare word that is neither a command nor a file is more likely a mistyped command.
    is_file = Path(first).exists() or Path(first).suffix
    if is_file and not first.startswith("-") and not is_command(first):
        from seqstudio.ui.app import run_window

        return run_window([Path(word) for word in words])
    options = parse(words)
    from seqstudio.cli.terminal import run_command

    return run_command(options)


if __name__ == "__main__":
    sys.exit(main())
