"""Fetches models and prints their files and input shapes: `python -m zoo [NAME...]`."""

import sys

from zoo import MODELS

for name in sys.argv[1:] or MODELS:
    model = MODELS[name]
    print(name, model.onnx())
    for feeds in model.inputs():
        print("   ", *(f"{key}={'x'.join(map(str, value.shape))}" for key, value in feeds.items()))
