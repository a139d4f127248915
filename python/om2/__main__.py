"""`python -m om2`, and the `om2` command of a pip installation: the program, and `compare`."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    # Python ignores SIGPIPE, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    program = Path(__file__).parent / "bin" / "om2"
    if sys.argv[1:2] == ["compare"]:
        from om2._compare_command import compare_command  # The other commands need not wait.

        sys.exit(compare_command(program, sys.argv[2:]))
    os.execv(program, ["om2", *sys.argv[1:]])


if __name__ == "__main__":
    main()
