"""A small sentence model that needs no download: a random vector for each run of three letters.

Sentences that share many such runs get similar sums.
"""

import zlib
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

BUCKETS, WIDTH = 4096, 256

GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
spelling (int64[batch, length] input_ids) => (float[batch, length, 512] last_hidden_state) {
    letters = Gather(table, input_ids)
    mixed = MatMul(letters, projection)
    last_hidden_state = Tanh(mixed)
}
"""


def tokenise(text: str) -> list[int]:
    letters = f"  {text.lower()} ".encode()
    return [zlib.crc32(letters[at : at + 3]) % BUCKETS for at in range(len(letters) - 2)]


def save(file: Path) -> Path:
    random = np.random.default_rng(0)
    model = onnx.parser.parse_model(GRAPH)
    for name, shape in (("table", (BUCKETS, WIDTH)), ("projection", (WIDTH, 512))):
        weight = random.standard_normal(shape, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    onnx.save(model, file)
    return file
