"""What the host program does while a GPU's work is only queued: loops, guards and tracers."""

import numpy as np
import pytest
from cuda_models import assert_same

import om2
from small_models import WEIGHTS, parse

SQUARE = WEIGHTS[:, :8].copy()


@pytest.fixture
def recurrent(build):
    """Round i adds row ids[i] to its state. Both the state and the stack start at an input."""
    return build(
        parse(
            """recurrent (float[n, 8] x, int64[k] ids, int64 rounds)
                    => (float[n, 8] y, float[r, n, 8] all) {
                y, all = Loop(rounds, , x) <body = b (int64 i, bool c, float[] old)
                        => (bool d, float[] new, float[] seen) {
                    d = Identity(c)
                    id = Gather(ids, i)
                    row = Gather(w, id)
                    sum = Add(old, row)
                    first = MatMul(sum, w)
                    hidden = Softmax(first)
                    second = MatMul(hidden, w)
                    new = Softmax(second)
                    seen = Identity(old)
                }>
            }""",
            w=SQUARE,
        )
    )


def feeds(count, rounds):
    random = np.random.default_rng(count + rounds)
    x = random.standard_normal((count, 8), np.float32)
    return {"x": x, "ids": random.integers(8, size=rounds), "rounds": rounds}


def test_a_loop_stacks_and_carries_as_its_memory_grows_and_moves(recurrent):
    cpu, gpu = om2.load(recurrent), om2.load(recurrent, device="cuda")
    for count, rounds in [(2, 1), (2, 40), (2, 40), (300, 3), (0, 4), (2, 40), (2, 0)]:
        inputs = feeds(count, rounds)
        assert_same(gpu.run(inputs, on_device=count == 2), cpu.run(inputs))


def test_a_failure_in_a_late_round_is_the_cpus(recurrent):
    good = feeds(2, 20)
    bad = good | {"ids": np.append(good["ids"][:-1], 8)}
    for device in ("cpu", "cuda"):
        model = om2.load(recurrent, device=device)
        expected = model.run(good)
        with pytest.raises(om2.RunError, match=r"\(Gather\).*out of range"):
            model.run(bad)
        assert_same(model.run(good), expected)


def test_a_tracer_sees_every_round(recurrent):
    inputs, seen = feeds(3, 4), {}
    for device in ("cpu", "cuda"):
        records = []
        om2.load(recurrent, device=device).run(inputs, tracer=om2.Tracer(on_tensors=records.append))
        seen[device] = [
            r.outputs[0].data for r in records if "Softmax" in (n.type for n in r.nodes)
        ]
    assert len(seen["cuda"]) == 2 * 4
    np.testing.assert_allclose(seen["cuda"], seen["cpu"], rtol=1e-4, atol=1e-5)


def test_a_tracer_sees_views_into_the_middle_of_a_buffer(load):
    model = load(
        parse(
            """views (float[5, 24] x) => (float[3, 8] y) {
                part = Slice(x, starts, ends)
                y = MatMul(part, w)
            }""",
            starts=np.array([1, 8]),
            ends=np.array([4, 16]),
            w=SQUARE,
        )
    )
    x, records = np.arange(120, dtype=np.float32).reshape(5, 24), []
    model.run({"x": x}, tracer=om2.Tracer(on_tensors=records.append))
    seen = {tensor.name: tensor.data for record in records for tensor in record.inputs}
    np.testing.assert_array_equal(seen["part"], x[1:4, 8:16])
