"""Cases of attention, spectra and the fused layers of encoders."""

import numpy as np
from image_layers import CHANNELS, IMAGE
from layer_cases import Case, Weight, floats, integers, listed, weight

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
