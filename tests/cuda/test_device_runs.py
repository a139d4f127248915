"""Runs on a GPU, with inputs and outputs in the host's memory."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cuda_models import assert_encoded, assert_same, encoder, encoder_inputs

import om2
from small_models import BAD_INPUTS, WEIGHTS, dense, parse, sequence_and_optional


def test_results_equal_the_cpus_as_shapes_and_addresses_change(build, cuda):
    archive = build(encoder())
    cpu, gpu = om2.load(archive), om2.load(archive, device="cuda")
    assert (cpu.device, gpu.device) == ("cpu", "cuda:0")
    assert gpu.target.startswith("cuda") and not cpu.target.startswith("cuda")
    # A shape is launched task by task at first, then recorded, then replayed.
    shapes = [(2, 5)] * 5 + [(1, 70), (2, 5), (3, 1)] * 4 + [(40, 33)] * 4 + [(2, 5)] * 2
    kept = []  # So that no address comes twice.
    for seed, shape in enumerate(shapes):
        inputs = encoder_inputs(*shape, seed)
        kept.append((inputs, gpu.run(inputs, on_device=seed % 3 == 0)))
    for inputs, outputs in kept:
        assert_same(outputs, cpu.run(inputs))
        assert_encoded(outputs, inputs)


@pytest.mark.emulator
@pytest.mark.parametrize("on_device", [False, True])
def test_a_shape_that_comes_again_is_replayed(load, cuda, on_device):
    model = load(encoder())
    kept = [model.run(encoder_inputs(), on_device=on_device) for _ in range(5)]
    for seed in range(5):
        before, inputs = cuda.replays(), encoder_inputs(seed=seed)
        kept.append(model.run(inputs, on_device=on_device))
        assert_encoded(kept[-1], inputs)
        assert cuda.replays() > before


def test_more_shapes_than_are_remembered(load):
    model = load(encoder())
    for length in [*range(1, 150), 1]:
        inputs = encoder_inputs(1, length)
        for _ in range(3):
            assert_encoded(model.run(inputs), inputs)


@pytest.mark.parametrize("on_device", [False, True])
def test_empty_tensors(load, on_device):
    model = load(encoder())
    for shape in [(0, 5), (2, 0), (2, 5), (0, 0)]:
        for _ in range(4):
            inputs = encoder_inputs(*shape)
            assert_encoded(model.run(inputs, on_device=on_device), inputs)


def test_a_kernels_failure_names_the_node_and_the_next_run_works(load):
    model, good = load(encoder()), encoder_inputs()
    for _ in range(4):
        with pytest.raises(om2.RunError, match=r"(?s)'embedding'.*out of range"):
            model.run(good | {"ids": good["ids"] + 10**9})
        assert_encoded(model.run(good), good)


def test_wrong_inputs_are_refused_as_on_the_cpu(build):
    model = om2.load(build(dense()), device="cuda")
    for inputs, words in BAD_INPUTS.values():
        with pytest.raises(om2.ArgumentError) as raised:
            model.run(inputs)
        assert all(word in str(raised.value) for word in words)


def test_control_flow_and_shapes_that_depend_on_data(build):
    archive = build(
        parse(
            """flow (float[n] x, int64 passes) => (float[k] y, int64[1, m] found) {
                positive = Greater(x, zero)
                found = NonZero(positive)
                y = Loop(passes, , x)
                        <body = b (int64 i, bool c, float[] old) => (bool d, float[] new) {
                    d = Identity(c)
                    negated = Neg(old)
                    new = Concat<axis = 0>(old, negated)
                }>
            }""",
            zero=np.float32(0),
        )
    )
    cpu, gpu = om2.load(archive), om2.load(archive, device="cuda")
    for seed in range(12):
        inputs = {
            "x": np.random.default_rng(seed).standard_normal(9, np.float32),
            "passes": seed % 4,
        }
        assert_same(gpu.run(inputs, on_device=seed >= 6), cpu.run(inputs))


def test_sequences_and_optionals_come_back_in_the_hosts_memory(load):
    model = load(sequence_and_optional())
    items = [np.arange(n, dtype=np.float32) for n in (3, 0, 2)]
    for on_device in (False, True):
        outputs = model.run({"items": items, "maybe": items[2]}, on_device=on_device)
        assert [item.tolist() for item in outputs["same"]] == [item.tolist() for item in items]
        assert outputs["perhaps"].tolist() == [0, 1]
        assert model.run({"items": []}, on_device=on_device) == {"same": [], "perhaps": None}


def test_threads_share_a_model(load):
    model = load(encoder())

    def work(thread):
        for turn in range(25):
            inputs = encoder_inputs(1 + turn % 2, 3 + thread % 2, seed=100 * thread + turn)
            assert_encoded(model.run(inputs, on_device=turn % 3 == 0), inputs)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_queued_runs(load):
    model, stream = load(encoder()), om2.Stream()
    given = [encoder_inputs(seed=seed) for seed in range(8)]
    failing = model.run_async(given[0] | {"ids": given[0]["ids"] + 8}, stream=stream)
    futures = [
        model.run_async(inputs, stream=stream, on_device=number % 2 == 1)
        for number, inputs in enumerate(given)
    ]
    del model
    assert isinstance(failing.exception(), om2.RunError)
    for number, (future, inputs) in enumerate(zip(futures, given, strict=True)):
        assert isinstance(future.result()["y"], om2.DeviceTensor if number % 2 else np.ndarray)
        assert_encoded(future.result(), inputs)


def test_a_profile_has_every_task_even_of_a_recorded_shape(load):
    model, inputs, records = load(encoder()), encoder_inputs(), []
    for _ in range(4):
        model.run(inputs)
    assert_encoded(model.run(inputs, tracer=om2.Tracer(on_profile=records.append)), inputs)
    types = {node.type for record in records for node in record.nodes}
    assert types >= {"Gather", "MatMul", "Softmax", "ReduceSum"}
    assert all(record.start_ns < record.end_ns <= record.run_end_ns for record in records)


def test_a_tracer_sees_the_tensors_on_the_device(load, tmp_path):
    model, inputs, records = load(encoder()), encoder_inputs(), []
    outputs = model.run(inputs, tracer=om2.Tracer(on_tensors=records.append, dump=tmp_path))
    seen = {t.name: t.data for record in records for t in record.inputs + record.outputs}
    for name, value in (inputs | outputs | {"table": WEIGHTS}).items():
        np.testing.assert_array_equal(seen[name], value, err_msg=name)
    assert (tmp_path / "index.jsonl").stat().st_size > 0
    inputs["x"][1, 2, 3] = np.nan
    with pytest.raises(om2.RunError, match="NaN"):
        model.run(inputs, tracer=om2.Tracer(check_finite=True))
