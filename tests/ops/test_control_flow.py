"""If, Loop, Scan, sequences and optionals, each from one archive at several shapes and values."""

import numpy as np
import onnx.parser
import onnxruntime
import pytest

import om2

RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def ints(value):
    return np.array(value, np.int64)


YES, NO = np.array(True), np.array(False)


def model_of(text, opset=18):
    header = f'<ir_version: 8, opset_import: ["": {opset}]>\n'
    return onnx.parser.parse_model(header + text).SerializeToString()


@pytest.fixture
def compiled(tmp_path):
    def build(model):
        om2.compile(model, tmp_path / "model.om2", targets="native")
        return om2.load(tmp_path / "model.om2")

    return build


def assert_same(ours, theirs):
    if isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif theirs is None:
        assert ours is None
    else:
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, strict=True)


SQUEEZE_IF_ONE = """
  n = Shape <start = -1> (x)
  is_one = Equal(n, one)
  s = If(is_one) <then_branch = g () => (a) { a = Squeeze(x, last) },
                  else_branch = g () => (b) { b = Identity(x) }>
"""
AXES = "<int64[1] one = {1}, int64[1] last = {-1}, int64[1] first = {0}, int64 zero = {0}>"

MODELS = {
    "branches differ in extent, as in a merged decoder": (
        """m (bool[1] c, float[B,N] x, float[B,P] past) => (y, z) {
             y, z = If(c) <
               then_branch = g () => (a, b) {
                 a = Concat <axis = 1> (past, x)
                 b = Constant <value = float[0,3] {}> () },
               else_branch = g () => (a, b) { a = Relu(x) b = Neg(x) }> }""",
        [(YES[None], floats(2, 1), floats(2, 5)), (NO[None], floats(3, 4), floats(3, 0))],
    ),
    "ranks differ, and what follows suits both": (
        f"""m (float[B,N] x) => (y) {AXES} {{ {SQUEEZE_IF_ONE}
              t = Softmax <axis = -1> (s)
              y = Flatten <axis = 0> (t) }}""",
        [(floats(3, 1),), (floats(3, 4),)],
    ),
    "ranks differ in a nested If, and meet again after the outer one": (
        f"""m (bool c, float[B,N] x) => (y) {AXES} {{
              u = If(c) <then_branch = g () => (t) {{ {SQUEEZE_IF_ONE} t = Neg(s) }},
                         else_branch = g () => (e) {{ e = Relu(x) }}>
              v = Softmax <axis = -1> (u)
              y = Flatten <axis = 0> (v) }}""",
        [(YES, floats(3, 1)), (YES, floats(3, 2)), (NO, floats(3, 1))],
    ),
    "a loop grows what it carries, and stops on data": (
        f"""m (float[N] x, bool c) => (y, sums) {AXES} {{
              y, sums = Loop("", c, x) <
                  body = g (int64 i, bool go, float[?] v) => (bool more, w, sum) {{
                w = Concat <axis = 0> (v, x)
                size = Abs(w)
                sum = ReduceSum <keepdims = 0> (size)
                limit = Constant <value = float {{20}}> ()
                more = Less(sum, limit) }}> }}""",
        [(floats(3), YES), (floats(70), YES)],
    ),
    "a loop may not run at all": (
        """m (int64 n, bool c, float[2,3] x) => (y) {
             y = Loop(n, c, x) <body = g (int64 i, bool go, float[2,3] v) => (bool more, w) {
               more = Identity(go)
               w = Add(v, x) }> }""",
        [(ints(n), c, floats(2, 3)) for n, c in [(0, YES), (-1, YES), (3, NO), (3, YES)]],
    ),
    "a loop swaps what it carries": (
        """m (int64 n, bool c, float[N] x, float[M] y) => (p, q) {
             p, q = Loop(n, c, x, y) <
               body = g (int64 i, bool go, float[?] a, float[?] b) => (bool more, b2, a2) {
                 more = Identity(go) b2 = Identity(b) a2 = Identity(a) }> }""",
        [(ints(n), YES, floats(2), floats(5)) for n in (1, 2, 3)],
    ),
    "a scan has axes and directions": (
        """m (float[B] s, float[B,T] x, float[T,B] y) => (t, u, v) {
             t, u, v = Scan(s, x, y) <num_scan_inputs = 2, scan_input_axes = [-1, 0],
               scan_input_directions = [1, 0], scan_output_axes = [1, 0],
               scan_output_directions = [0, 1],
               body = g (float[?] a, float[?] b, float[?] c) => (d, e, f) {
                 e = Mul(a, b) d = Add(e, c) f = Neg(d) }> }""",
        [(floats(b), floats(b, t), floats(t, b)) for b, t in [(2, 5), (1, 1)]],
    ),
    "a loop fills a sequence, which is joined": (
        f"""m (int64 n, bool c, float[B,2] x) => (all, rows, columns, stack) {AXES} {{
              none = SequenceEmpty()
              all, same, last_v = Loop(n, c, none, none, x) <
                body = g (int64 i, bool go, seq(float[?,?]) s, seq(float[?,?]) t, float[?,?] v)
                    => (bool more, s2, t2, w) {{
                  more = Identity(go)
                  w = Concat <axis = 1> (v, x)
                  s2 = SequenceInsert(s, v)
                  ends = Slice(w, last, first, last, last)
                  mean = ReduceMean(w, last)
                  scaled = Mul(x, mean)
                  t2 = SequenceInsert(t, scaled, zero) }}>
              columns = ConcatFromSequence <axis = 1> (all)
              rows = ConcatFromSequence <axis = 0> (same)
              stack = ConcatFromSequence <axis = -1, new_axis = 1> (same) }}""",
        [(ints(n), YES, floats(b, 2)) for n, b in [(3, 2), (1, 5)]],
    ),
    "positions come at run time": (
        """m (seq(float[?,2]) s, float[N,2] x, int64 i) => (at, more, fewer, rows, length) {
             at = SequenceAt(s, i)
             more = SequenceInsert(s, x, i)
             fewer = SequenceErase(s, i)
             rows = ConcatFromSequence <axis = 0> (more)
             length = SequenceLength(fewer) }""",
        [([floats(1, 2), floats(0, 2), floats(3, 2)], floats(2, 2), ints(i)) for i in (0, 2, -2)],
    ),
    "an open axis is split": (
        """m (float[B,N] x, int64 size) => (ones, pieces) {
             ones = SplitToSequence <axis = 1, keepdims = 0> (x)
             pieces = SplitToSequence <axis = 1> (x, size) }""",
        [(floats(2, 7), ints(3)), (floats(3, 4), ints(2)), (floats(1, 2), ints(5))],
    ),
    "an optional input has a default": (
        """m (optional(float[2,N]) o, float[2,1] x) => (y) {
             has = OptionalHasElement(o)
             y = If(has) <then_branch = g () => (a) { v = OptionalGetElement(o) a = Add(v, x) },
                          else_branch = g () => (b) { b = Neg(x) }> }""",
        [(floats(2, 3), floats(2, 1)), (None, floats(2, 1))],
    ),
    "a branch decides whether an output is there": (
        """m (bool c, float[N] x) => (optional(float[N]) y) {
             y = If(c) <then_branch = g () => (optional(float[N]) a) { a = Optional(x) },
                        else_branch = g () => (optional(float[N]) b) {
                          b = Optional <type: type_proto = float[N]> () }> }""",
        [(YES, floats(3)), (NO, floats(3))],
    ),
}


@pytest.mark.parametrize("why", MODELS)
def test_agrees_with_onnx_runtime(why, compiled):
    text, runs = MODELS[why]
    model = model_of(text)
    ours, theirs = compiled(model), onnxruntime.InferenceSession(model)
    for inputs in runs:
        feed = dict(zip((port.name for port in ours.inputs), inputs, strict=True))
        assert_same(list(ours.run(feed).values()), theirs.run(None, feed))


def test_the_side_that_the_rest_cannot_follow_becomes_a_guard(compiled):
    model = compiled(
        model_of(
            f"m (float[B,3,N] x, float[3,2] w) => (y) {AXES} {{ {SQUEEZE_IF_ONE} y = Gemm(s, w) }}"
        )
    )
    x, w = floats(4, 3, 1), floats(3, 2)
    assert_same(model.run({"x": x, "w": w})["y"], x[..., 0] @ w)
    with pytest.raises(om2.Error, match="Gemm"):
        model.run({"x": floats(4, 3, 2), "w": w})


def test_an_output_of_changing_rank_needs_the_shapes(compiled):
    with pytest.raises(om2.NeedsSpecialisation) as need:
        compiled(model_of(f"m (float[B,N] x) => (s) {AXES} {{ {SQUEEZE_IF_ONE} }}"))
    assert need.value.shapes == ("x",)


def test_ever_more_cases_are_refused(compiled):
    inputs = ", ".join(f"bool c{i}" for i in range(30))
    forks = "".join(
        f"""u{i} = If(c{i}) <then_branch = g () => (a) {{ a = Unsqueeze(v{i}, first) }},
                             else_branch = g () => (b) {{ b = Neg(v{i}) }}>
            v{i + 1} = Flatten <axis = 0> (u{i}) """
        for i in range(30)
    )
    with pytest.raises(om2.NeedsSpecialisation, match="too many cases"):
        compiled(model_of(f"m (float[2] v0, {inputs}) => (v30) {AXES} {{ {forks} }}"))


def test_scan_of_opset_8_has_a_length_for_each_row(compiled):
    text = """m (int64[B] n, float[B,2] s, float[B,T,2] x) => (t, y) {
                t, y = Scan(n, s, x) <num_scan_inputs = 1, directions = [1],
                  body = g (float[2] a, float[2] b) => (c, d) {
                    c = Add(a, b) d = Identity(c) }> }"""
    feed = {"n": ints([3, 1]), "s": floats(2, 2), "x": floats(2, 4, 2)}
    outputs = compiled(model_of(text, opset=8)).run(feed)
    for row, length in enumerate(feed["n"]):
        sums = feed["s"][row] + feed["x"][row, :length][::-1].cumsum(axis=0)
        assert_same([outputs["t"][row], outputs["y"][row, :length]], [sums[-1], sums])


def test_bad_sequences_fail_the_run(compiled):
    model = compiled(
        model_of("""m (seq(float[?,?]) s, int64 i) => (at, all) {
                      at = SequenceAt(s, i)
                      all = ConcatFromSequence <axis = 0> (s) }""")
    )
    for sequence, position, complaint in [
        ([floats(1, 2)], 1, "outside"),
        ([floats(1, 2)], -(2**63), "outside"),
        ([], 0, "outside"),
        ([floats(1, 2), floats(1, 3)], 0, "do not fit"),
    ]:
        with pytest.raises(om2.Error, match=complaint):
            model.run({"s": sequence, "i": ints(position)})
