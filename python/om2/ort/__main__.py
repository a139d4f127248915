"""Runs an unchanged Python program with om2 in the place of ONNX Runtime."""

import runpy
import sys
from pathlib import Path

from om2.ort import install

USAGE = """\
usage: python -m om2.ort SCRIPT [ARGUMENT ...]
       python -m om2.ort -m MODULE [ARGUMENT ...]"""


def main(arguments: list[str]) -> None:
    install()
    match arguments:
        case ["-h" | "--help"]:
            print(f"{USAGE}\n\n{__doc__}")
        case ["-m", module, *_]:
            sys.argv = arguments[1:]
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case [script, *_] if not script.startswith("-"):
            if not Path(script).exists():
                sys.exit(f"error: there is no script '{script}'\n  fix: check the path")
            sys.argv = arguments
            if not sys.flags.safe_path:  # As `python SCRIPT` has it, not the working folder.
                sys.path[0] = str(Path(script).resolve().parent)
            runpy.run_path(script, run_name="__main__")
        case _:
            sys.exit(USAGE)


if __name__ == "__main__":
    main(sys.argv[1:])
