"""The bundle's entry point."""

import multiprocessing
import sys

from seqstudio.__main__ import main

if __name__ == "__main__":
    # A worker process is this same program, started with other arguments.
    multiprocessing.freeze_support()
    sys.exit(main())
