"""`python -m om2`, and the `om2` command of a pip installation: both become the program."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    # Python ignores SIGPIPE, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin" / "om2", ["om2", *sys.argv[1:]])


if __name__ == "__main__":
    main()
