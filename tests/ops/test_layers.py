"""Neural-network operators, where the backend tests do not reach: older opsets, open and empty
axes, constant operands and bad input."""

import itertools

import numpy as np
import pytest
from layer_cases import Case, Weight, check, floats, integers, listed, run, weight

import om2
from cuda_devices import WITHOUT_GPU_KERNEL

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

QUERIES, KEYS = floats(2, 4, 5, 8), floats(2, 2, 7, 8)
ATTENTION = [
    Case("Attention", QUERIES, KEYS, -KEYS, is_causal=1, reference=True),
    Case("Attention", QUERIES, KEYS, -KEYS, floats(2, 1, 5, 7) > 0.8, softcap=2.0, reference=True),
    Case(
        "Attention",
        QUERIES,
        KEYS,
        -KEYS,
        floats(5, 6),
        None,
        None,
        np.int64([3, 6]),
        is_causal=1,
        left_window_size=2,
        reference=True,
    ),
    Case(
        "Attention",
        floats(2, 3, 32),
        floats(2, 3, 16),
        -floats(2, 3, 16),
        None,
        KEYS,
        -KEYS,
        q_num_heads=4,
        kv_num_heads=2,
        is_causal=1,
        outputs=3,
        reference=True,
    ),
    Case(
        "RotaryEmbedding",
        QUERIES,
        weight(9, 2),
        Weight(1 - floats(9, 2)),
        integers(0, 9, 2, 5),
        rotary_embedding_dim=4,
        interleaved=1,
        reference=True,
    ),
    Case(
        "RotaryEmbedding",
        floats(2, 5, 32),
        floats(2, 5, 4),
        1 - floats(2, 5, 4),
        num_heads=4,
        reference=True,
    ),
    Case(
        "SoftmaxCrossEntropyLoss",
        floats(3, 4, 5),
        integers(-1, 4, 3, 5),
        CHANNELS[1],
        ignore_index=-1,
        outputs=2,
        reference=True,
    ),
]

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

SPECTRA = [
    Case("DFT", floats(2, 16, 3, 2), None, listed(1, int), reference=True),
    Case("DFT", floats(2, 13, 1), np.array(17), onesided=1, reference=True),
    Case("DFT", floats(2, 13, 2), listed(6, int), inverse=1, reference=True),
    Case("DFT", floats(2, 5, 2), inverse=1, onesided=1, reference=True),
    Case("DFT", floats(2, 5, 2), listed(13, int), inverse=1, onesided=1, reference=True),
    Case("DFT", floats(3, 1, 1), reference=True),
    Case("STFT", floats(2, 900, 1), listed(160, int), weight(400), reference=True),
    Case(
        "MelWeightMatrix",
        listed(20, int),
        np.array(64),
        listed(16000, int),
        listed(20),
        listed(7000),
        reference=True,
    ),
]

TOKENS = floats(2, 5, 16)
LENGTHS, PADDING = np.int32([5, 3]), np.int32([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]])
PROJECTION = [Weight(floats(16, 48) / 4), weight(48)]
GAMMA, BETA = weight(16), Weight(1 - floats(16))
MS = "com.microsoft."
FUSED = [
    Case(MS + "Gelu", TOKENS),
    Case(MS + "BiasGelu", TOKENS, GAMMA),
    Case(MS + "FastGelu", TOKENS, GAMMA),
    Case(MS + "QuickGelu", TOKENS),
    Case(MS + "FusedMatMul", floats(5, 2, 3), floats(2, 4, 3), transBatchA=1, transB=1, alpha=0.5),
    Case(
        MS + "FusedMatMul", floats(3, 2, 5), floats(3, 2, 4), transBatchA=1, transA=1, transBatchB=1
    ),
    Case(
        MS + "FusedGemm",
        floats(3, 5),
        weight(16, 5),
        GAMMA,
        transB=1,
        activation="LeakyRelu",
        activation_alpha=0.3,
    ),
    Case(
        MS + "FusedConv",
        IMAGE,
        weight(4, 4, 1, 1),
        weight(4),
        -IMAGE,
        activation="Clip",
        activation_params=[-1.0, 2.0],
    ),
    Case(
        MS + "FusedConv",
        IMAGE,
        weight(4, 4, 3, 3),
        activation="HardSigmoid",
        activation_params=[0.1, 0.4],
    ),
]

ENCODER_LAYERS = [
    Case(
        MS + "SkipLayerNormalization",
        TOKENS,
        floats(5, 16),
        GAMMA,
        BETA,
        GAMMA,
        outputs=[1, 0, 0, 1],
    ),
    Case(MS + "SkipSimplifiedLayerNormalization", TOKENS, TOKENS**2, GAMMA, BETA, epsilon=0.1),
    Case(
        MS + "EmbedLayerNormalization",
        integers(0, 9, 2, 5, dtype=np.int32),
        PADDING,
        weight(9, 16),
        weight(7, 16),
        weight(2, 16),
        GAMMA,
        BETA,
        PADDING,
        outputs=3,
    ),
    Case(MS + "Attention", TOKENS, *PROJECTION, LENGTHS, num_heads=2),
    Case(MS + "Attention", TOKENS, *PROJECTION, np.int32([5, 4, 0, 2]), num_heads=2, scale=0.2),
    Case(
        MS + "Attention",
        TOKENS,
        *PROJECTION,
        PADDING,
        None,
        floats(1, 2, 5, 5),
        num_heads=2,
        qkv_hidden_sizes=[12, 12, 24],
    ),
    Case(
        MS + "Attention",
        TOKENS,
        *PROJECTION,
        None,
        floats(2, 2, 2, 3, 8),
        num_heads=2,
        unidirectional=1,
        outputs=2,
    ),
    Case(MS + "MultiHeadAttention", TOKENS, -TOKENS, TOKENS**2, weight(48), PADDING, num_heads=2),
    Case(MS + "MultiHeadAttention", TOKENS, KEYS, -KEYS, weight(48), num_heads=2),
    Case(
        MS + "MultiHeadAttention",
        TOKENS,
        -TOKENS,
        TOKENS**2,
        None,
        None,
        None,
        KEYS,
        -KEYS,
        num_heads=2,
        unidirectional=1,
        outputs=3,
    ),
]

TABLES = {
    "convolutions": (CONVOLUTIONS, 19),
    "transposed convolutions": (TRANSPOSED, 17),
    "pools": (POOLS, 19),
    "norms": (NORMS, 21),
    "nearest": (NEAREST, 19),
    "resizes": (RESIZES, 19),
    "sampling": (SAMPLING, 20),
    "attention": (ATTENTION, 25),
    "quantised": (QUANTISED, 21),
    "packed": (PACKED, 29),
    "spectra": (SPECTRA, 20),
    "fused": (FUSED, 17),
    "encoder layers": (ENCODER_LAYERS, 17),
    "opset 7": (
        [
            Case("Upsample", IMAGE, scales=[1.0, 1.0, 2.0, 1.5]),
            Case("Upsample", IMAGE, scales=[1.0, 1.0, 2.0, 1.5], mode="linear"),
            Case("BatchNormalization", IMAGE, *[Weight(abs(floats(4, 7, 9)))] * 4, spatial=0),
            Case("LayerNormalization", IMAGE, weight(9), weight(9)),
        ],
        7,
    ),
    "opset 10": (
        [
            Case("Resize", IMAGE, listed([1, 1, 0.6, 2.5])),
            Case("Resize", IMAGE, listed([1, 1, 0.5, 2]), mode="linear"),
            Case("RoiAlign", IMAGE, CORNERS, integers(0, 2, 5), output_height=2),
        ],
        10,
    ),
    "opset 11": (
        [
            Case("Resize", IMAGE, listed([]), listed([]), listed([2, 4, 10, 4], int)),
            Case(
                "Resize",
                IMAGE,
                listed([]),
                listed([1, 1, 2, 3]),
                coordinate_transformation_mode="tf_half_pixel_for_nn",
            ),
        ],
        11,
    ),
    "opset 18": (
        [
            Case("GridSample", IMAGE, floats(2, 3, 5, 2), mode="bicubic"),
            Case("GroupNormalization", IMAGE, weight(2), listed([1, 2]), num_groups=2),
            Case("DFT", floats(2, 6, 3, 1), reference=True),
        ],
        18,
    ),
}


@pytest.mark.parametrize("open_shapes", [False, True], ids=["fixed", "open"])
@pytest.mark.parametrize("table", TABLES)
def test_agrees_with_another_implementation(table, open_shapes, tmp_path):
    check(*TABLES[table], tmp_path, open_shapes)


@pytest.mark.full
@pytest.mark.parametrize("table", TABLES)
def test_agrees_on_cuda(table, cuda, tmp_path):
    cases, opset = TABLES[table]
    cases = [case for case in cases if case.operator not in WITHOUT_GPU_KERNEL]
    check(cases or [Case("Relu", IMAGE)], opset, tmp_path, open_shapes=True, target=cuda.target)


def test_samples_far_outside_an_image_stay_in_bounds(tmp_path):
    far = np.float32([np.inf, -np.inf, 3e38, -3e38, 1e12, np.nan, 5, -5])
    grid = far.reshape(1, 2, 2, 2)
    cases = [
        Case("GridSample", IMAGE[:1], grid, padding_mode=p)
        for p in ("zeros", "border", "reflection")
    ]
    boxes = np.float32([[-1e12, -1e12, 1e12, 1e12], far[:4], far[4:]])
    cases.append(Case("RoiAlign", IMAGE, boxes, np.int64([0, 1, 0])))
    zeros, border, _, pooled = run(cases, 20, tmp_path)
    assert not zeros[0, :, 0].any()
    np.testing.assert_array_equal(border[0, :, 0, 0], IMAGE[0, :, 0, -1])
    np.testing.assert_allclose(pooled[0], 0, atol=1e-9)


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (
            Case("MaxUnpool", floats(1, 1, 2), np.int64([[[0, 4]]]), kernel_shape=[2], strides=[2]),
            "out of range",
        ),
        (Case("RoiAlign", IMAGE, CORNERS, np.int64([0, 1, 2, 0, 0])), "out of range"),
        (Case("NegativeLogLikelihoodLoss", floats(2, 3), np.int64([0, 3])), "out of range"),
        (
            Case("RotaryEmbedding", QUERIES, weight(3, 4), weight(3, 4), integers(0, 9, 2, 5)),
            "out of range",
        ),
        (Case("GroupedMatMul", floats(1, 3), weight(2, 3, 4), np.int64([[2]])), "out of range"),
        (Case("Resize", IMAGE, None, np.float32([1, 1, -2, 1])), "Resize"),
        (Case("Resize", floats(1, 0), None, None, listed([1, 2], int)), "empty"),
        (Case("Conv", IMAGE, weight(5, 3, 1, 1)), "the input has shape"),
        (Case("Conv", IMAGE, weight(5, 4, 9, 1)), "does not fit"),
        (Case("Conv", IMAGE, weight(5, 4, 1, 1), strides=[0, 1]), "strides holds 0"),
        (Case("Conv", IMAGE, weight(5, 4, 1)), "spatial axes"),
        (Case("MaxPool", IMAGE, kernel_shape=[2]), "kernel_shape has 1"),
        (Case("Attention", QUERIES, floats(2, 3, 7, 8), floats(2, 3, 7, 8)), "do not divide"),
        (
            Case("DequantizePacked", BYTES.ravel(), format="gguf:q4_0", shape=[32]),
            "the input has shape",
        ),
    ],
    ids=lambda value: getattr(value, "operator", ""),
)
def test_bad_input_is_an_error(case, cause, tmp_path):
    with pytest.raises(om2.Error, match=cause):
        run([case], 29, tmp_path, open_shapes=True)
