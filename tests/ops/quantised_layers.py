"""Cases of quantised operators and packed formats."""

import numpy as np
from image_layers import BYTES, CHANNELS, IMAGE
from layer_cases import Case, Weight, floats, integers, listed, weight

SIGNED = integers(-64, 64, 6, 4, 3, 3, dtype=np.int8)
MATRIX = integers(-64, 64, 9, 5, dtype=np.int8)
SCALE, MIDDLE = listed(0.25), listed(128, np.uint8)
QUANTISED = [
    Case("QuantizeLinear", IMAGE * 100, CHANNELS[1], listed([0, 1, -3, 7], np.int8), tolerance=0),
    Case(
        "QuantizeLinear",
        IMAGE * 9,
        Weight(abs(floats(2, 4, 7, 3)) + 0.1),
        axis=3,
        block_size=4,
        output_dtype=3,
        tolerance=0,
        reference=True,
    ),
    Case("DequantizeLinear", BYTES, weight(7), Weight(BYTES[0, 0, :, 0]), axis=-2),
    Case("DynamicQuantizeLinear", IMAGE, outputs=3),
    Case("MatMulInteger", BYTES, Weight(MATRIX), MIDDLE, Weight(MATRIX[0]), tolerance=0),
    Case(
        "ConvInteger",
        BYTES,
        Weight(SIGNED.view(np.uint8)),
        MIDDLE,
        MIDDLE,
        pads=[1] * 4,
        tolerance=0,
    ),
    Case(
        "QLinearMatMul",
        BYTES,
        SCALE,
        MIDDLE,
        Weight(MATRIX),
        listed([1, 2, 4, 1, 0.5]),
        Weight(MATRIX[0]),
        listed(64),
        MIDDLE,
        tolerance=0,
    ),
    Case(
        "QLinearConv",
        BYTES,
        SCALE,
        MIDDLE,
        Weight(SIGNED),
        listed([1, 2, 4, 1, 0.5, 2]),
        listed([0] * 6, np.int8),
        listed(128),
        MIDDLE,
        Weight(integers(-999, 999, 6, dtype=np.int32)),
        pads=[1] * 4,
        tolerance=0,
    ),
]

BLOCKS = {
    "q1_0": (128, 18),
    "q2_0": (64, 18),
    "q4_0": (32, 18),
    "q4_1": (32, 20),
    "q5_0": (32, 22),
    "q5_1": (32, 24),
    "q8_0": (32, 34),
    "q8_1": (32, 36),
    "q2_k": (256, 84),
    "q3_k": (256, 110),
    "q4_k": (256, 144),
    "q5_k": (256, 176),
    "q6_k": (256, 210),
    "q8_k": (256, 292),
    "iq4_nl": (32, 18),
    "iq4_xs": (256, 136),
    "tq1_0": (256, 54),
    "tq2_0": (256, 66),
    "mxfp4": (32, 17),
    "nvfp4": (64, 36),
}
PACKED = [
    Case(
        "DequantizePacked",
        integers(0, 256, 16 * size, dtype=np.uint8),
        format=f"gguf:{name}",
        shape=[8, 2 * elements],
        reference=True,
        tolerance=0,
    )
    for name, (elements, size) in BLOCKS.items()
]
