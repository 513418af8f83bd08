"""Starts the `roofline` command that the package carries."""

import os
import signal
import sys
from pathlib import Path

PROGRAM = str(Path(__file__).parent / "bin" / "roofline")


def main() -> None:
    """Under the script's own name, which tells `roofline-cc` from `roofline`."""
    # Python ignores these, and what it starts would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(PROGRAM, sys.argv)
