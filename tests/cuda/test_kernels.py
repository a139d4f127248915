"""What the compiler makes for a GPU gives the results of what it makes for the CPU."""

import re
import zipfile

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

import om2
from small_models import dense, parse

# Of an output's largest magnitude: some steps of the format, or float32's sums in another order.
TOLERANCE = {"f32": 2e-5, "tf32": 4e-3, "f16": 4e-3, "bf16": 3e-2}
ONNX_NAMES = {"f16": "float16", "bf16": "bfloat16"}
NUMPY_TYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16}


def floats(*shape, scale=1.0, dtype=np.float32):
    random = np.random.default_rng([len(shape), *shape])
    return (scale * random.standard_normal(shape)).astype(dtype)


def layer(rows, columns, seed=0, dtype=np.float32):
    weights = np.random.default_rng(seed).standard_normal((rows, columns)) / np.sqrt(rows)
    return weights.astype(dtype)


@pytest.fixture
def agree(cuda, tmp_path, capsys):
    """Runs each feed on both devices, and gives the GPU's plan."""

    def check(model, feeds, precision="f32", tolerance=None, **options):
        archive = tmp_path / "model.om2"
        om2.compile(
            model.SerializeToString(),
            archive,
            targets=["native", cuda.target],
            precision=precision,
            print_after="plan",
            **options,
        )
        plan = capsys.readouterr().out.split("# after plan")[-1]
        cpu, gpu = om2.load(archive), om2.load(archive, device="cuda")
        wrong = []
        for number, feed in enumerate(feeds):
            expected = cpu.run(feed)
            for name, got in gpu.run(feed).items():
                assert (got.shape, got.dtype) == (expected[name].shape, expected[name].dtype)
                got, want = got.astype(np.float64), expected[name].astype(np.float64)
                largest = np.abs(want[np.isfinite(want)]).max(initial=0)
                slack = (tolerance or TOLERANCE[precision]) * largest
                if not np.allclose(got, want, rtol=0, atol=slack, equal_nan=True):
                    wrong.append(f"feed {number}, {name}: {np.abs(got - want).max()} of {largest}")
        assert not wrong, "\n".join(wrong)
        return plan

    return check


def tasks(plan):
    return re.findall(r"^task \d+: (.*)$", plan, re.MULTILINE)


def model_of(inputs, body, opset=23, **weights):
    """Every value whose name starts with y is an output."""
    model = parse(f"model ({inputs}) => () {{ {body} }}", opset, **weights)
    made = [name for node in model.graph.node for name in node.output if name.startswith("y")]
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, made))
    return model


def encoder(element="float", dtype=np.float32, heads=4, width=96):
    """A transformer layer, as PyTorch exports one."""
    scalar = lambda number: np.array(number, dtype)  # noqa: E731
    return model_of(
        f"{element}[b, s, {width}] x, {element}[b, 1, 1, s] mask",
        "".join(
            f"""{p}0 = MatMul(x, w{p}) {p}1 = Add(b{p}, {p}0) {p}2 = Reshape({p}1, split)
                {p} = Transpose<perm={[0, 2, 3, 1] if p == "k" else [0, 2, 1, 3]}>({p}2) """
            for p in "qkv"
        )
        + """s0 = MatMul(q, k) s1 = Mul(s0, scale) s2 = Add(s1, mask) p = Softmax(s2)
            c0 = MatMul(p, v) c1 = Transpose<perm=[0, 2, 1, 3]>(c0) c = Reshape(c1, join)
            o0 = MatMul(c, wo) o1 = Add(o0, bq) o = Add(o1, x)
            n = LayerNormalization(o, bk, bv)
            u0 = MatMul(n, up) u = Gelu(u0) d0 = MatMul(u, down) d = Add(d0, n)
            y = LayerNormalization(d, bk, bv)""",
        **{f"w{p}": layer(width, width, i, dtype) for i, p in enumerate("qkvo")},
        **{f"b{p}": layer(1, width, i, dtype)[0] for i, p in enumerate("qkv")},
        up=layer(width, 128, dtype=dtype),
        down=layer(128, width, dtype=dtype),
        scale=scalar((width // heads) ** -0.5),
        split=np.array([0, 0, heads, width // heads]),
        join=np.array([0, 0, width]),
    )


def encoder_feeds(dtype=np.float32, width=96):
    for batch, length in [(2, 70), (3, 1), (1, 9), (1, 130)]:
        mask = np.zeros((batch, 1, 1, length), dtype)
        mask[0, ..., length // 2 + 1 :] = ml_dtypes.finfo(dtype).min
        yield {"x": floats(batch, length, width, dtype=dtype), "mask": mask}


LIKELY_ENCODER = ["matmul", "attention", "matmul", "normalise", "matmul", "map", "matmul"]


@pytest.mark.parametrize("precision", TOLERANCE)
def test_an_encoder_in_each_precision(agree, precision):
    found = tasks(agree(encoder(), encoder_feeds(), precision))
    casts = ["map"] if precision in NUMPY_TYPES else []
    assert found[: len(casts) + 8] == [*casts, *LIKELY_ENCODER, "normalise"]


@pytest.mark.parametrize("element", NUMPY_TYPES)
def test_an_encoder_of_16_bit_floats_is_never_widened(agree, element):
    dtype = NUMPY_TYPES[element]
    model = encoder(ONNX_NAMES[element], dtype)
    plan = agree(model, encoder_feeds(dtype), tolerance=TOLERANCE[element])
    assert tasks(plan)[:8] == [*LIKELY_ENCODER, "normalise"]


def test_float32_steps_of_a_16_bit_model_stay_float32(agree):
    def steps(product):
        return f"""{product}_wide = Cast<to=1>({product})
            y_{product}_scaled = Mul({product}_wide, large) """

    model = model_of(
        "float16[2, 16] x, float16[1, 8, 5, 5] image, float[2, 8] other",
        "m = MatMul(x, w) c = Conv(image, filters) n = MatMul(x, w2) n1 = Cast<to=1>(n)"
        "n2 = Add(n1, bias) n3 = Sub(n2, near) y_shifted = Cast<to=10>(n3)"
        "r = MatMul(x, w3) r1 = Cast<to=1>(r) r2 = Add(r1, other) y_residual = Sub(r2, near)"
        + steps("m")
        + steps("c"),
        **{name: layer(16, 8, i, np.float16) for i, name in enumerate(["w", "w2", "w3"])},
        filters=floats(8, 8, 3, 3, dtype=np.float16),
        large=np.array(1e5, np.float32),
        bias=floats(8) + 5000,
        near=np.array(5000, np.float32),
    )
    feed = {"x": floats(2, 16, dtype=np.float16), "image": floats(1, 8, 5, 5, dtype=np.float16)}
    agree(model, [feed | {"other": floats(2, 8) + 5000}], tolerance=TOLERANCE["f16"])


def test_the_optional_passes_can_be_left_out(agree):
    agree(encoder(), list(encoder_feeds())[1:3], "f16", skip_passes="all")


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_attention_of_awkward_shapes(agree, precision):
    depths = {"a": (8, 128), "b": (40, 24), "c": (5, 150)}
    model = model_of(
        ", ".join(
            f"float[2, 4, m, {d}] q{n}, float[2, 2, t, {d}] k{n}, float[2, 2, t, {e}] v{n}"
            for n, (d, e) in depths.items()
        )
        + ", bool[m, t] keep",
        "ya = Attention(qa, ka, va, keep) yb = Attention<is_causal=1>(qb, kb, vb)"
        "yc = Attention(qc, kc, vc, keep)",
    )

    def feed(m, t):
        keep = floats(m, t) < 0.5
        keep[m // 2] = False  # A row with nothing to attend to gives zeros.
        arrays = {"keep": keep}
        for n, (d, e) in depths.items():
            arrays |= {f"q{n}": floats(2, 4, m, d), f"k{n}": floats(2, 2, t, d)}
            arrays[f"v{n}"] = floats(2, 2, t, e)
        return arrays

    plan = agree(model, [feed(2, 300), feed(65, 67), feed(9, 1), feed(3, 0)], precision)
    assert "attention" in tasks(plan)


@pytest.mark.parametrize("precision", TOLERANCE)
def test_a_residual_network_is_a_task_for_each_convolution(agree, precision):
    filters = lambda m, c, k: layer(c * k * k, m).T.reshape(m, c, k, k)  # noqa: E731
    model = model_of(
        "float[n, 3, h, w] x",
        """a0 = Conv<pads=[3, 3, 3, 3], strides=[2, 2]>(x, w0, b) a1 = Relu(a0)
           a = MaxPool<kernel_shape=[3, 3], pads=[1, 1, 1, 1], strides=[2, 2]>(a1)
           b0 = Conv<pads=[1, 1, 1, 1]>(a, w1, b) b1 = Relu(b0)
           c0 = Conv(b1, w2, b) c1 = Add(c0, a) c = Relu(c1)
           d0 = Conv<pads=[1, 1, 1, 1]>(c, w1) d1 = Add(d0, c) d = Relu(d1)
           e0 = GlobalAveragePool(d) e = Flatten(e0) y = Gemm<transB=1, alpha=0.5>(e, w3, b3)""",
        w0=filters(16, 3, 7),
        w1=filters(16, 16, 3),
        w2=filters(16, 16, 1),
        w3=floats(5, 16),
        b=floats(16),
        b3=floats(5),
    )
    shapes = [(2, 3, 33, 20), (1, 3, 8, 8), (0, 3, 8, 8)]
    found = tasks(agree(model, [{"x": floats(*shape)} for shape in shapes], precision))
    assert found == ["map", "conv", "reduce", "conv", "conv pointwise", "conv", "reduce", "matmul"]


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_convolutions_that_need_help(agree, precision):
    model = model_of(
        "float[n, 6, h, w] x, float[4, 6, 3, 2] given, float[n, 6, 9] line, "
        "float[1, 2, 4, 5, 6] cube",
        """y_uneven = Conv<pads=[0, 2, 1, 0], strides=[2, 1]>(x, given)
           y_same = Conv<auto_pad="SAME_UPPER", strides=[2, 2]>(x, w)
           y_groups = Conv<group=2, dilations=[2, 1], pads=[2, 1, 2, 1]>(x, grouped, b)
           d = Conv<group=6, pads=[1, 1, 1, 1]>(x, depthwise) y_depthwise = HardSwish(d)
           left = Conv<pads=[1, 1, 1, 1]>(x, w) right = Conv(x, point)
           y_joined = Concat<axis=1>(left, right)
           y_line = Conv<strides=[2]>(line, w_line)
           y_cube = Conv<pads=[1, 0, 1, 1, 0, 1]>(cube, w_cube)
           y_up = ConvTranspose<strides=[2, 2]>(x, w_up)""",
        w=floats(5, 6, 3, 3),
        point=floats(3, 6, 1, 1),
        grouped=floats(4, 3, 3, 3),
        depthwise=floats(6, 1, 3, 3),
        b=floats(4),
        w_line=floats(2, 6, 3),
        w_cube=floats(3, 2, 3, 2, 3),
        w_up=floats(6, 2, 3, 3),
    )
    fixed = {"given": floats(4, 6, 3, 2), "cube": floats(1, 2, 4, 5, 6)}
    feeds = [
        {"x": floats(n, 6, h, 7), "line": floats(n, 6, 9)} | fixed for n, h in [(2, 8), (1, 5)]
    ]
    agree(model, feeds, precision)


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_matmuls_in_every_layout(agree, precision):
    model = model_of(
        "float[p, m, k] a, float[p, k, n] b, float[p, m, n] c, float[k] row, float[3, 1, n, k] far",
        """y_batched = MatMul(a, b)
           at = Transpose<perm=[0, 2, 1]>(a) y_transposed = MatMul(at, c)
           s = MatMul(a, b) s1 = Add(c, s) y_residual = Relu(s1)
           y_vector = MatMul(a, row) y_row = MatMul(row, b)
           y_broadcast = MatMul(far, b)
           back = Slice(b, minus_one, lowest, minus_one, minus_one) y_reversed = MatMul(a, back)
           t = MatMul(a, b) y_turned = Transpose<perm=[2, 0, 1]>(t)
           u = MatMul(a, b) u1 = Mul(u, u) y_squared = Sigmoid(u1)
           v = MatMul(a, b) y_inside = Concat<axis=1>(c, v)""",
        minus_one=np.array([-1]),
        lowest=np.array([-(2**62)]),
    )
    feeds = [
        {"a": floats(p, m, k, scale=0.3), "b": floats(p, k, n), "c": floats(p, m, n)}
        | {"row": floats(k), "far": floats(3, 1, n, k)}
        for p, m, k, n in [(2, 5, 9, 7), (1, 1, 16, 1), (3, 4, 0, 2), (0, 2, 3, 4), (2, 0, 3, 4)]
    ]
    agree(model, feeds, precision)


def test_short_sums_and_masks_keep_float32(agree):
    model = model_of(
        "float[n, 1] position, float[n, 16] x, float[n] mask",
        """angle = MatMul(position, frequency) y_wave = Sin(angle)
           s = MatMul(x, w) s1 = Transpose(s) s2 = Add(s1, mask) y_masked = Softmax<axis=0>(s2)
           t = MatMul(x, v) t1 = Add(t, mask) y_biased = Div(t1, mask)""",
        frequency=np.array([[1.0, 0.1]], np.float32),
        w=layer(16, 8),
        v=layer(16, 2),
    )
    feed = {"position": np.array([[4097.0], [70001.0]], np.float32), "x": floats(2, 16)}
    agree(model, [feed | {"mask": np.array([1, -3e38], np.float32)}], "f16")


def test_reductions_and_norms_of_every_length(agree):
    model = model_of(
        "float[r, c] x, int64[r, c] whole, float[3, 1000] held, float[2, 4100] long",
        """y_rows = ReduceSum(x, one) y_columns = ReduceMax(x, zero) y_all = ReduceMean(x)
           y_whole = ReduceSum(whole, one) y_least = ArgMin<axis=1>(whole)
           wide = Cast<to=11>(x) y_wide = ReduceL2(wide, zero)
           y_soft = Softmax(x) y_down = LogSoftmax<axis=0>(x)
           y_held = LayerNormalization(held, gain) y_long = Softmax(long)
           y_rms = RMSNormalization(held, gain) y_long_sum = ReduceSum(long, one)""",
        zero=np.array([0]),
        one=np.array([1]),
        gain=floats(1000),
    )
    fixed = {"held": floats(3, 1000) + 5, "long": floats(2, 4100, scale=4)}
    feeds = [
        {"x": floats(r, c) + 1, "whole": (floats(r, c) * 99).astype(np.int64)} | fixed
        for r, c in [(5, 33), (1, 9000), (300, 2), (1, 1)]
    ]
    feeds[0]["x"][1, 3], feeds[0]["x"][2], feeds[0]["x"][3, 7] = np.nan, -np.inf, np.inf
    agree(model, feeds)


def test_searches_scatters_and_narrow_types(agree):
    model = model_of(
        "float[r, c] x, int64[r, c] at, int64[1] k",
        """rounded = Round(x)
           y_best, y_where = TopK(rounded, k) y_worst, y_there = TopK<largest=0>(rounded, k)
           y_found = NonZero(rounded)
           y_sums = CumSum<reverse=1, exclusive=1>(x, zero) y_along = CumSum(at, one)
           y_last = ScatterElements<axis=1>(x, at, rounded)
           y_added = ScatterElements<axis=1, reduction="add">(x, at, rounded)
           nibbles = Cast<to=22>(at) y_nibbles = Transpose(nibbles)
           y_eight = Cast<to=17>(x) y_halves = Cast<to=10>(x)
           y_gathered = GatherElements<axis=1>(x, at)""",
        zero=np.array(0),
        one=np.array(1),
    )
    feeds = [
        {"x": floats(r, c, scale=3), "at": np.abs(floats(r, c) * 99).astype(np.int64) % c}
        | {"k": np.array([k])}
        for r, c, k in [(3, 7, 7), (2, 700, 40), (1, 1, 0)]
    ]
    agree(model, feeds, tolerance=1e-6)


def test_an_operator_without_a_gpu_kernel_is_named(cuda, tmp_path):
    model = parse("m (float[3, 3] x) => (float y, float[n] z) { y = Det(x) z = Unique(x) }")
    model.graph.node[0].name, model.graph.node[1].name = "volume", "distinct"
    with pytest.raises(om2.UnsupportedError, match=r"no GPU kernel.*'volume' \(Det\).*'distinct'"):
        om2.compile(model.SerializeToString(), tmp_path / "m.om2", targets=cuda.target)
    assert not (tmp_path / "m.om2").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targets": "cuda-sm75"}, "8.0 or more"),
        ({"targets": "cuda-sm90x"}, "no target 'cuda-sm90x'"),
        ({"targets": "cuda", "precision": "half"}, "no precision 'half'"),
        ({"precision": "f16"}, "is for GPUs"),
    ],
)
def test_wrong_options_are_explained(tmp_path, options, message):
    with pytest.raises(om2.ArgumentError, match=message):
        om2.compile(dense().SerializeToString(), tmp_path / "m.om2", **options)


def test_a_missing_nvcc_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("OM2_NVCC", str(tmp_path / "nvcc"))
    with pytest.raises(om2.ToolchainError, match="install the CUDA toolkit"):
        om2.compile(dense().SerializeToString(), tmp_path / "m.om2", targets="cuda")


@pytest.mark.nvcc
def test_nvcc_makes_cubins_and_ptx_with_wide_accesses(tmp_path):
    om2.compile(encoder().SerializeToString(), tmp_path / "m.om2", targets="cuda", precision="f16")
    archive = zipfile.ZipFile(tmp_path / "m.om2")
    modules = [name.removesuffix(".ptx") for name in archive.namelist() if name.endswith(".ptx")]
    for module in modules:
        assert archive.read(f"{module}.sm80.cubin").startswith(b"\x7fELF")
        assert archive.read(f"{module}.sm90.cubin").startswith(b"\x7fELF")
    ptx = "".join(archive.read(f"{module}.ptx").decode() for module in modules)
    assert "mma.sync" in ptx
    assert re.search(r"ld\.global\S*\.v4", ptx)
    assert "ld.local" not in ptx
