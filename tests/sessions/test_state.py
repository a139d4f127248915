"""Input and output pairs that --state turns into variables."""

import gc
import json
import subprocess
import threading

import numpy as np
import onnxruntime
import pytest

import om2
from session_models import (
    CACHE,
    Conversation,
    assert_close,
    attention,
    counter,
    floats,
    prefill,
    truncate_and_fork_at_random,
)
from small_models import parse

ONES = {"x": np.ones((2, 3), np.float32), "pick": np.array([0])}


def test_state_leaves_the_inputs_and_outputs(attention):
    assert [port.name for port in attention.inputs] == ["q", "k", "v", "pick"]
    assert [port.name for port in attention.outputs] == ["y"]
    assert [(port.name, port.shape) for port in attention.variables] == [
        ("past.k", ("b", 2, "t", 8)),
        ("past.v", ("b", 2, "t", 8)),
    ]


def test_state_starts_as_zeros_of_the_inputs_batch(counter):
    session = om2.Session()
    for total in (1, 2, 3):
        assert counter.run(ONES, session=session)["y"].tolist() == [[total] * 3]
    assert session.shapes() == {"sum": (2, 3)}
    session.reset()
    counter.run(ONES | {"x": floats(5, 3)}, session=session)
    assert session.shapes() == {"sum": (5, 3)}


def test_state_needs_a_session(counter):
    with pytest.raises(om2.ArgumentError, match="keeps state, such as 'sum'"):
        counter.run(ONES)


@pytest.mark.parametrize("batch", [1, 3])
def test_a_cache_is_appended_in_place(attention, batch):
    session, conversation = om2.Session(), Conversation(batch)
    for count in [5, 0] + [1] * 200:
        conversation.step(attention, session, count)
    conversation.assert_held_by(session)
    whole = sum(value.nbytes for value in conversation.cache.values())
    stats = session.stats()
    assert (stats.conversions, stats.written_bytes) == (0, whole)
    assert stats.moved_bytes < 2 * whole


def test_no_task_copies_a_cache_or_repeats_its_heads(build, capsys):
    build(attention(), state=CACHE, dims={"b": 1}, print_after="plan")
    tasks = [line.split(": ")[1] for line in capsys.readouterr().out.splitlines() if "task" in line]
    # The likely variant comes first. Its maps are the new keys, the new values and the pick.
    assert tasks[:4] == ["map", "map", "attention", "map"]


@pytest.mark.parametrize("options", [{"skip_passes": "all"}, {"gears": [{"s": 1}, {"t": 0}]}])
def test_a_cache_under_other_options(build, options):
    model = om2.load(build(attention(), state=CACHE, **options))
    session, conversation = om2.Session(), Conversation(2)
    for count in (3, 1, 2, 1):
        conversation.step(model, session, count)
    conversation.assert_held_by(session)


def test_prefill_and_decode_compiled_apart_continue_one_conversation(build, attention):
    session, conversation = om2.Session(), Conversation(2)
    feeds = conversation.feeds(7)
    conversation.remember(feeds)
    first = om2.load(build(prefill(), state=CACHE))
    assert first.run({"k": feeds["k"], "v": feeds["v"]}, session=session) == {}
    for _ in range(3):
        conversation.step(attention, session)
    assert session.stats().conversions == 2


def test_truncate_and_fork_in_any_order(attention):
    truncate_and_fork_at_random(attention, 400)


def test_truncating_moves_nothing(attention):
    session, conversation = om2.Session(), Conversation()
    conversation.step(attention, session, 20)
    for _ in range(10):
        conversation.step(attention, session, 3)
        session.truncate(20)
        conversation.truncate(20)
    assert (session.stats().moved_bytes, session.stats().conversions) == (0, 0)


def test_truncate_refuses_what_it_cannot_do(attention, counter):
    session = om2.Session(attention, counter)
    Conversation().step(attention, session, 2)
    for length, name, cause in [
        (3, None, "has 2 positions"),
        (-1, None, "has 2 positions"),
        (0, "sum", "does not grow"),
        (0, "past", "no variable 'past'"),
    ]:
        with pytest.raises(om2.ArgumentError, match=cause):
            session.truncate(length, name)
    assert session.shapes()["past.k"] == (1, 2, 2, 8)


def test_a_failed_run_changes_nothing(attention, counter):
    session, conversation = om2.Session(), Conversation()
    with pytest.raises(om2.RunError):
        counter.run({"x": floats(4, 3), "pick": np.array([9])}, session=session)
    assert session.shapes() == {}
    counter.run(ONES, session=session)
    conversation.step(attention, session, 8)
    for model, feeds in [(counter, ONES), (attention, conversation.feeds())]:
        with pytest.raises(om2.RunError):
            model.run(feeds | {"pick": np.array([9])}, session=session)
    np.testing.assert_array_equal(session.get("sum"), ONES["x"])
    conversation.assert_held_by(session)
    conversation.step(attention, session)
    assert session.stats().moved_bytes == 0


def test_runs_in_one_session_take_turns(counter):
    session = om2.Session()
    threads = [
        threading.Thread(target=lambda: [counter.run(ONES, session=session) for _ in range(500)])
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (session.get("sum") == 2000).all()


def test_a_named_session_lasts_while_somebody_holds_it(counter):
    held = om2.Session.open("chat")
    counter.run(ONES, session=om2.Session.open("chat"))
    assert held.shapes() == {"sum": (2, 3)}
    assert om2.Session.open("other").shapes() == {}
    del held
    gc.collect()
    assert om2.Session.open("chat").shapes() == {}


# Each takes x and the state s, and gives y and the next state t.
STATEFUL = {
    "convolved": (
        "float[1, 4, 5, 6] x, float[1, 4, 5, 6] s",
        "c = Conv<pads = [1, 1, 1, 1]>(s, w)  a = Add(c, x)  t = Tanh(a)  y = Neg(t)",
    ),
    "sliding window with a lying name": (
        "float[1, n, 4] x, float[1, n, 4] s",
        "all = Concat<axis = 1>(s, x)  t = Slice(all, last, end, one)  y = ReduceSum(all, one)",
    ),
    "prepended": (
        "float[2, 1, 4] x, float[2, n, 4] s",
        "t = Concat<axis = 1>(x, s)  y = CumSum(t, one)",
    ),
    "appended along the last axis, and given out too": (
        "float[2, 4, 3] x, float[2, 4, n] s",
        "r = Relu(x)  t = Concat<axis = 2>(s, r, x)  y = Identity(t)",
    ),
    "appended or passed on, in an If": (
        "float[2, 1, 4] x, float[2, n, 4] s",
        """m = ReduceSum<keepdims = 0>(x)  zero = Sub(m, m)  c = Greater(m, zero)
           t = If(c) <then_branch = a () => (float[] u) { u = Concat<axis = 1>(s, x) },
                      else_branch = b () => (float[] v) { v = Identity(s) }>
           y = Neg(t)""",
    ),
    "appended in a Loop, with a lying name": (
        "float[n, 4] x, float[n, 4] s",
        """t = Loop(twice, , s) <body = b (int64 i, bool c, float[] old) => (bool d, float[] new) {
               d = Identity(c)  new = Concat<axis = 0>(old, x) }>
           y = Neg(t)""",
    ),
    "replaced by the input": ("float[2, 4] x, float[2, 4] s", "t = Identity(x)  y = Identity(s)"),
}


@pytest.mark.parametrize("name", STATEFUL)
def test_agrees_with_feeding_the_output_back(build, name):
    inputs, nodes = STATEFUL[name]
    source = parse(
        f"stateful ({inputs}) => (float[] y, float[] t) {{ {nodes} }}",
        w=floats(4, 4, 3, 3) / 6,
        last=np.array([-5]),
        end=np.array([2**62]),
        one=np.array([1]),
        twice=np.array(2),
    )
    for output in source.graph.output:
        output.type.tensor_type.ClearField("shape")
    reference = onnxruntime.InferenceSession(source.SerializeToString())
    x, s = ([d.dim_value for d in port.type.tensor_type.shape.dim] for port in source.graph.input)
    model, session = om2.load(build(source, state="s=t")), om2.Session()
    state = np.zeros(s, np.float32)
    for _ in range(12):
        feeds = {"x": floats(*(extent or 2 for extent in x))}
        y, state = reference.run(None, feeds | {"s": state})
        assert_close(model.run(feeds, session=session)["y"], y)
        assert_close(session.get("s"), state)
    assert session.stats().conversions == 0


def test_an_axis_that_no_input_decides_and_that_never_changes_starts_at_one(build):
    source = parse("cell (float[1, 3] x, float[b, 3] h) => (float[b, 3] g) { g = Add(h, x) }")
    session = om2.Session()
    om2.load(build(source, state="h=g")).run({"x": floats(1, 3)}, session=session)
    assert session.shapes() == {"h": (1, 3)}


def test_truncate_spares_a_cache_that_is_only_passed_on(build):
    source = parse(
        """decoder (float[1, 3] x, float[t, 3] "past.own", float[e, 3] "past.cross")
            => (float[u, 3] "present.own", float[e, 3] "present.cross") {
            "present.own" = Concat<axis = 0>("past.own", x)
            "present.cross" = Identity("past.cross")
        }"""
    )
    session = om2.Session(model := om2.load(build(source, state=CACHE)))
    session.set("past.cross", floats(10, 3))
    for _ in range(3):
        model.run({"x": floats(1, 3)}, session=session)
    session.truncate(2)
    assert session.shapes() == {"past.cross": (10, 3), "past.own": (2, 3)}


def test_a_session_takes_back_what_a_model_with_an_empty_past_wrote(build):
    model = om2.load(build(attention(), state=CACHE, dims={"t": 0}))
    session, conversation = om2.Session(), Conversation()
    conversation.step(model, session, 5)
    session.set(session.get_all())
    conversation.step(om2.load(build(attention(), state=CACHE, dims={"t": (1, 99)})), session)


def test_state_that_starts_from_a_weight_may_be_only_read_but_not_grow(build):
    source = parse(
        "step (float[n] x) => (float[m] t) { t = Concat<axis = 0>(s, x) }", s=np.float32([1, 2])
    )
    model = om2.load(build(source, state="s"))
    assert model.run({"x": [3]}, session=om2.Session())["t"].tolist() == [1, 2, 3]
    with pytest.raises(om2.UnsupportedError, match="fixed shape of its initializer"):
        build(source, state="s=t")


def test_state_may_start_from_a_weight(build):
    source = parse("step (float[2] x) => (float[2] t) { t = Mul(s, x) }", s=np.float32([1, 2]))
    model, session = om2.load(build(source, state="s=t")), om2.Session()
    for _ in range(2):
        model.run({"x": np.float32([3, 3])}, session=session)
    assert session.get("s").tolist() == [9, 18]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"state": "sum=nxet"}, "'sum=nxet' matches no state"),
        ({"state": "s*=next"}, "differ in their stars"),
        ({"state": "s*=n*"}, "pairs no output with the input 'sum'"),
        ({"state": "pick=y"}, r"'pick' is int64\[1\], but its next value 'y' is float32"),
        ({"state": ["sum=next", "sum=y"]}, "paired with 'next' and 'y'"),
        ({"variables": "x"}, "'x' matches no weight"),
        ({"variable_sources": {"sum": "x"}}, "matches no variable"),
    ],
)
def test_a_wrong_pattern_is_refused(build, options, cause):
    with pytest.raises(om2.ArgumentError, match=cause):
        build(counter(), **options)


def test_the_program_continues_a_saved_session(om2_program, counter_archive, tmp_path):
    np.savez(tmp_path / "in.npz", **ONES)
    run = [
        om2_program,
        "run",
        counter_archive,
        "-i",
        "in.npz",
        "-o",
        "y.npy",
        "--save-session",
        "s",
    ]
    subprocess.run(run, cwd=tmp_path, check=True, capture_output=True)
    subprocess.run([*run, "--restore-session", "s"], cwd=tmp_path, check=True, capture_output=True)
    assert np.load(tmp_path / "y.npy").tolist() == [[2, 2, 2]]


def test_the_program_shows_and_times_a_model_with_state(om2_program, attention_archive, tmp_path):
    shown = subprocess.check_output([om2_program, "inspect", attention_archive], text=True)
    assert "past.k  float32[b, 2, t, 8], state, grows along axis 2" in shown
    np.savez(inputs := tmp_path / "in.npz", **Conversation().feeds())
    timed = [om2_program, "bench", attention_archive, "-i", inputs, "--runs", "3", "--json"]
    assert json.loads(subprocess.check_output(timed))["runs"] == 3
