"""Putting om2.ort in the place of the onnxruntime package."""

import importlib
import sys
from collections.abc import Iterator
from importlib import machinery, metadata, util
from pathlib import Path
from typing import Any

from om2.ort._environment import INTERFACE_VERSION

_PACKAGE = "onnxruntime"

_MODULES = {
    "": "",
    ".capi": ".capi",
    ".capi._pybind_state": ".capi.onnxruntime_pybind11_state",
    ".capi.onnxruntime_pybind11_state": ".capi.onnxruntime_pybind11_state",
    ".capi.onnxruntime_inference_collection": ".capi.onnxruntime_inference_collection",
}


class _Distribution(metadata.Distribution):
    """For the packages that ask importlib.metadata whether ONNX Runtime is installed."""

    def read_text(self, filename: str) -> str | None:
        return {
            "METADATA": f"Metadata-Version: 2.1\nName: {_PACKAGE}\nVersion: {INTERFACE_VERSION}\n",
            "top_level.txt": _PACKAGE,
        }.get(filename)

    def locate_file(self, path: Any) -> Any:
        return Path(__file__).parent / path


class _DistributionFinder(metadata.DistributionFinder):
    def find_spec(self, *args: object, **kwargs: object) -> None:
        """The modules are in sys.modules already."""

    def find_distributions(self, context: Any = None) -> Iterator[metadata.Distribution]:
        if (getattr(context, "name", None) or _PACKAGE).lower() == _PACKAGE:
            yield _Distribution()


def install() -> None:
    """Makes `import onnxruntime` give om2.ort from now on, in this process."""
    package = sys.modules["om2.ort"]
    if sys.modules.get(_PACKAGE) is package:
        return
    for name in [name for name in sys.modules if name.partition(".")[0] == _PACKAGE]:
        del sys.modules[name]
    for theirs, ours in _MODULES.items():
        sys.modules[_PACKAGE + theirs] = sys.modules[package.__name__ + ours]
    sys.meta_path.insert(0, _DistributionFinder())

    real = machinery.PathFinder.find_spec(_PACKAGE)
    if real and real.origin:
        # Its tools (quantization, transformers, datasets) are plain Python, and now run on om2.
        package.__path__.append(str(Path(real.origin).parent))
    else:
        tools = machinery.ModuleSpec(f"{_PACKAGE}.transformers", None, is_package=True)
        sys.modules[tools.name] = util.module_from_spec(tools)
        helper = importlib.import_module("om2.ort._type_helper")
        sys.modules[f"{tools.name}.io_binding_helper"] = helper
