"""Cases of convolutions, pools, norms, resizes and sampling."""

import itertools

import numpy as np
from layer_cases import Case, floats, integers, listed, weight

IMAGE = floats(2, 4, 7, 9)
NO_IMAGES = floats(0, 4, 7, 9)
BYTES = integers(0, 256, 2, 4, 7, 9, dtype=np.uint8)
CHANNELS = [weight(4), listed([1, 2, 3, 4]), listed([0.5, 0, -1, 2]), listed([1, 0.5, 2, 3])]

CONVOLUTIONS = [
    Case("Conv", IMAGE, weight(5, 4, 3, 2), weight(5), strides=[2, 3], auto_pad="SAME_UPPER"),
    Case("Conv", IMAGE, weight(5, 4, 4, 1), strides=[2, 2], auto_pad="SAME_LOWER"),
    Case("Conv", IMAGE, weight(8, 1, 3, 3), weight(8), group=4, pads=[1, 0, 2, 1]),
    Case("Conv", IMAGE, floats(6, 2, 2, 3), floats(6), group=2, dilations=[2, 1]),
    Case("Conv", NO_IMAGES, weight(5, 4, 3, 3)),
    Case("Conv", floats(1, 2, 4, 5, 3), weight(3, 2, 2, 3, 1), pads=[1, 1, 0, 0, 1, 0]),
    Case(
        "Conv",
        floats(1, 2, 9, dtype=float),
        weight(4, 1, 3, dtype=float),
        group=2,
        pads=[2, 1],
        reference=True,
    ),
    Case("Conv", floats(1, 2, 9, dtype=np.half), weight(4, 2, 3, dtype=np.half), tolerance=1e-3),
    Case(
        "DeformConv",
        floats(1, 4, 4, 5),
        weight(6, 2, 2, 2),
        floats(1, 16, 3, 4),
        weight(6),
        floats(1, 8, 3, 4),
        group=2,
        offset_group=2,
        reference=True,
    ),
    Case(
        "Col2Im",
        floats(2, 12, 9),
        listed([5, 6], int),
        listed([2, 3], int),
        strides=[2, 2],
        pads=[1, 0, 0, 1],
    ),
]

TRANSPOSED = [
    Case("ConvTranspose", floats(1, 6, 11), weight(6, 3, 16), weight(3), strides=[8], pads=[4, 4]),
    Case("ConvTranspose", floats(1, 6, 11), weight(6, 3, 3), strides=[2], pads=[7, 2]),
    Case("ConvTranspose", floats(1, 6, 5), weight(6, 3, 2), weight(3), strides=[5]),
    Case("ConvTranspose", IMAGE, weight(4, 5, 2, 2), weight(5), strides=[2, 2]),
    Case(
        "ConvTranspose",
        IMAGE,
        weight(4, 3, 3, 3),
        weight(6),
        group=2,
        strides=[2, 3],
        pads=[1, 2, 1, 0],
        output_padding=[1, 2],
    ),
    Case("ConvTranspose", IMAGE, weight(4, 1, 4, 4), group=4, strides=[2, 2], pads=[1, 1, 1, 1]),
    Case("ConvTranspose", IMAGE, weight(4, 2, 3, 3), strides=[1, 2], dilations=[2, 3]),
    Case("ConvTranspose", IMAGE, weight(4, 2, 3, 3), strides=[2, 2], auto_pad="SAME_LOWER"),
    Case("ConvTranspose", IMAGE, floats(4, 2, 3, 3), strides=[2, 2], output_shape=[14, 16]),
]

WINDOW = {"kernel_shape": [3, 2], "strides": [2, 3]}
POOLS = [
    Case("MaxPool", IMAGE, **WINDOW, pads=[1, 1, 1, 1], ceil_mode=1, outputs=2),
    Case("MaxPool", IMAGE, **WINDOW, auto_pad="SAME_LOWER", storage_order=1, outputs=2),
    Case("MaxPool", BYTES.view(np.int8), **WINDOW, pads=[2, 1, 1, 1], dilations=[2, 1]),
    Case("MaxPool", NO_IMAGES, **WINDOW),
    Case("AveragePool", IMAGE, **WINDOW, pads=[1, 0, 2, 1], ceil_mode=1),
    Case("AveragePool", IMAGE, **WINDOW, pads=[1, 0, 0, 0], ceil_mode=1, count_include_pad=1),
    Case("AveragePool", IMAGE, **WINDOW, pads=[2, 1, 1, 1], dilations=[2, 2]),
    Case("AveragePool", IMAGE, **WINDOW, auto_pad="SAME_UPPER"),
    Case("LpPool", IMAGE, **WINDOW, pads=[1, 1, 1, 1], p=3),
    Case("GlobalAveragePool", IMAGE),
    Case("GlobalMaxPool", floats(2, 3, 5)),
    Case("GlobalLpPool", IMAGE, p=1),
]

NORMS = [
    Case("BatchNormalization", IMAGE, *CHANNELS),
    Case("BatchNormalization", floats(5, 4), *CHANNELS, training_mode=1, outputs=3, reference=True),
    Case("InstanceNormalization", IMAGE + 30, *CHANNELS[:2]),
    Case("GroupNormalization", IMAGE, *CHANNELS[:2], num_groups=2),
    Case("LayerNormalization", IMAGE, weight(7, 9), weight(9), axis=2, outputs=3),
    Case("LayerNormalization", NO_IMAGES, weight(9)),
    Case("SimplifiedLayerNormalization", IMAGE, weight(9), epsilon=0.1),
    Case("LpNormalization", IMAGE * 1e30, axis=1, reference=True),
    Case("MeanVarianceNormalization", IMAGE, axes=[1, 3]),
    Case("LRN", IMAGE, size=3, alpha=0.5),
    Case("LRN", IMAGE, size=4, alpha=0.5, beta=0.6, reference=True),
]

TRANSFORMS = [
    "half_pixel",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "half_pixel_symmetric",
]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
NEAREST = [
    Case(
        "Resize",
        IMAGE,
        None,
        listed([1, 1, 2, 0.5]),
        coordinate_transformation_mode=transform,
        nearest_mode=rounding,
        reference=transform != "half_pixel_symmetric",
    )
    for transform, rounding in itertools.product(TRANSFORMS, ROUNDINGS)
] + [
    Case(
        "Resize",
        BYTES,
        None,
        None,
        listed([2, 4, 1, 20], int),
        coordinate_transformation_mode=transform,
        reference=True,
    )
    for transform in TRANSFORMS
]

RESIZES = [
    Case("Resize", IMAGE, None, listed([1, 1, 2, 2]), mode="linear"),
    Case("Resize", IMAGE, None, listed([1, 1, 1.7, 0.6]), mode="cubic", exclude_outside=1),
    Case("Resize", IMAGE, None, np.float32([1, 1, 1.3, 0.7]), nearest_mode="floor"),
    Case(
        "Resize",
        IMAGE,
        None,
        None,
        np.int64([3, 4]),
        axes=[2, 3],
        mode="cubic",
        antialias=1,
        reference=True,
    ),
    Case(
        "Resize",
        IMAGE,
        None,
        None,
        listed([5, 5], int),
        axes=[3, 2],
        mode="linear",
        keep_aspect_ratio_policy="not_smaller",
        reference=True,
    ),
    Case("Resize", BYTES, None, listed([1, 1, 2, 1]), mode="cubic", reference=True, tolerance=0),
    Case(
        "Resize",
        IMAGE,
        listed([-0.2, 0.9]),
        None,
        listed([6], int),
        axes=[2],
        mode="linear",
        coordinate_transformation_mode="tf_crop_and_resize",
        extrapolation_value=7.0,
        reference=True,
    ),
    Case("Resize", NO_IMAGES, None, listed([1, 1, 2, 2]), mode="linear"),
]

CORNERS = np.abs(floats(5, 4)) * 3 + np.float32([-2, -2, 4, 4])
SAMPLING = [
    Case(
        "GridSample",
        IMAGE,
        floats(2, 3, 5, 2),
        mode=mode,
        padding_mode=padding,
        align_corners=corners,
    )
    for mode, padding, corners in [
        ("linear", "zeros", 0),
        ("linear", "reflection", 1),
        ("nearest", "reflection", 0),
        ("nearest", "border", 1),
        ("cubic", "border", 0),
        ("cubic", "reflection", 0),
    ]
] + [
    Case("AffineGrid", floats(2, 2, 3), np.int64([2, 1, 4, 5])),
    Case(
        "RoiAlign", floats(2, 19, 7, 9), CORNERS, integers(0, 2, 5), output_height=2, output_width=3
    ),
    Case("RoiAlign", IMAGE, CORNERS * 40 - 150, integers(0, 2, 5), output_width=2, tolerance=1e-4),
    Case(
        "RoiAlign",
        IMAGE,
        CORNERS,
        integers(0, 2, 5),
        mode="max",
        sampling_ratio=2,
        spatial_scale=0.5,
        coordinate_transformation_mode="output_half_pixel",
    ),
    Case(
        "MaxRoiPool",
        IMAGE,
        np.hstack([integers(0, 2, 5, 1, dtype=np.float32), CORNERS]),
        pooled_shape=[2, 3],
    ),
    Case(
        "NonMaxSuppression",
        floats(2, 60, 4),
        floats(2, 3, 60),
        listed([2**63 - 1], int),
        listed([0.3]),
        listed([-0.5]),
    ),
    Case(
        "NonMaxSuppression",
        abs(floats(1, 60, 4)),
        floats(1, 2, 60).round(),
        np.int64([7]),
        listed([0.1]),
        center_point_box=1,
    ),
    Case("NonMaxSuppression", floats(1, 0, 4), floats(1, 2, 0), listed([5], int)),
]
