"""Real models for the benchmarks and the model tests, each with seeded inputs.

    model = zoo.MODELS["bert-base"]
    model.onnx()      # the file: downloaded or exported on first use
    model.inputs()    # feeds at three shapes; the first is the one that is timed

Exports need PyTorch (`scripts/setup --full`); reading one that is already made does not.
They are kept in ~/.cache/om2-models, or $OM2_MODELS_DIR. Delete a folder there to remake it.
"""

import os

from zoo.catalog import HEADLINE, MODELS, Model
from zoo.inputs import Feeds

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when ONNX Runtime is imported, which is later.

__all__ = ["HEADLINE", "MODELS", "Feeds", "Model"]
