"""Runs clang-tidy on the C++ files of a build, except those that have passed as they stand.

usage: tidy.py BUILD_FOLDER [PATH...]     (PATH: check only the files in or under these)
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CLANG_TIDY = Path(sys.executable).with_name("clang-tidy")
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "om2-tidy"


def fingerprint(entry: dict[str, str], settings: bytes) -> str:
    """Covers all that decides the verdict, but not where the checkout lies."""
    command = shlex.split(entry["command"])
    del command[command.index("-o") : command.index("-o") + 2]
    # Only directives: comments and macro names stay, since NOLINT and naming depend on them.
    text = subprocess.run(
        [*command, "-E", "-fdirectives-only"],
        cwd=entry["directory"],
        stdout=subprocess.PIPE,
        check=True,
    ).stdout
    local = b"".join(
        file.read_bytes()
        for folder in Path(entry["file"]).parents
        if folder.is_relative_to(ROOT) and (file := folder / ".clang-tidy").exists()
    )
    whole = settings + local + entry["command"].encode() + text
    return hashlib.sha256(whole.replace(os.fsencode(ROOT), b"")).hexdigest()


def passes(build: Path, settings: bytes, entry: dict[str, str]) -> bool:
    stamp = PASSED / fingerprint(entry, settings)
    if stamp.exists():
        return True
    result = subprocess.run(
        [CLANG_TIDY, "--quiet", "-p", build, entry["file"]], capture_output=True, text=True
    )
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout + result.stderr, end="", flush=True)
    return result.returncode == 0


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    wanted = [Path(path).resolve() for path in sys.argv[2:]] or [ROOT]
    entries = {
        file: entry
        for entry in json.loads((build / "compile_commands.json").read_text())
        if (file := Path(entry["file"])).suffix == ".cpp"
        and any(file.is_relative_to(path) for path in wanted)
        and not any(file.is_relative_to(foreign) for foreign in (build, ROOT / ".venv"))
    }
    PASSED.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([CLANG_TIDY, "--version"])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(partial(passes, build, version), entries.values()))
    print(f"clang-tidy: {sum(verdicts)} of {len(verdicts)} files are clean")
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
