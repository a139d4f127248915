"""Where the zoo keeps what it has made."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock


def cached_folder(name: str, fill: Callable[[Path], None]) -> Path:
    """The folder `name`, filled on first use. It appears whole or not at all."""
    root = Path(os.environ.get("OM2_MODELS_DIR") or Path.home() / ".cache" / "om2-models")
    root.mkdir(parents=True, exist_ok=True)
    folder = root / name
    with FileLock(root / f".{name}.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=root, prefix=".partial-") as scratch:
                partial = Path(scratch) / name
                partial.mkdir()
                fill(partial)
                partial.rename(folder)
    return folder


def hub_file(repository: str, file: str) -> Path:
    """A file of the Hugging Face hub, as its client caches it: a symlink into a blob store."""
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, file))
