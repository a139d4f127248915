"""Runs backend cases on build/dev, then rewrites refused.json and docs/operators.md.

A case that neither passes nor is clearly refused is a bug: it is printed, and never listed.
"""

import argparse
import json
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
import conftest  # noqa: F401, I001 (it chooses the build of om2, so it comes first)

import backend_cases
import operator_page

import om2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run only the cases that it matches")
    parser.add_argument("--listed", action="store_true", help="run only the cases listed so far")
    arguments = parser.parse_args()

    refused, bugs = backend_cases.refused(), 0
    for name in list(refused if arguments.listed else backend_cases.operators_by_case()):
        if not re.search(arguments.pattern, name):
            continue
        refused.pop(name, None)
        try:
            backend_cases.check_on_om2(name)
        except om2.UnsupportedError as refusal:
            refused[name] = operator_page.reason_for(refusal)
        except Exception as error:
            print(f"{name}: {type(error).__name__}: {error}", file=sys.stderr)
            bugs += 1
    backend_cases.REFUSED.write_text(json.dumps(refused, indent=1, sort_keys=True) + "\n")
    operator_page.PATH.write_text(operator_page.text())
    return 1 if bugs else 0


if __name__ == "__main__":
    sys.exit(main())
