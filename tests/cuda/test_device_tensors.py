"""Inputs and outputs in a GPU's memory, and DLPack."""

import ctypes
import gc
from types import SimpleNamespace

import numpy as np
import pytest
from cuda_models import every_type, every_types_inputs

import om2
from om2._device_tensor import copy_to_gpu
from small_models import assert_dense, dense, rows, sequence_and_optional


class Foreign:
    """Another framework's tensor, which has nothing but DLPack."""

    def __init__(self, tensor):
        self.tensor, self.streams = tensor, []

    def __dlpack__(self, *, stream, max_version):
        self.streams.append(stream)
        return self.tensor.__dlpack__(max_version=max_version)

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()


class Old(Foreign):
    def __dlpack__(self, stream):
        return self.tensor.__dlpack__()


class Claimed:
    """An array that claims to be on a GPU, for what is refused before it is read."""

    def __init__(self, array, gpu=0):
        self.array, self.gpu = array, gpu

    def __dlpack__(self, stream):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return 2, self.gpu


def capsule_name(capsule):
    prototype = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    return prototype(("PyCapsule_GetName", ctypes.pythonapi))(capsule)


@pytest.fixture
def model(build):
    return om2.load(build(dense()), device="cuda")


@pytest.fixture
def upload(cuda):
    return lambda array: copy_to_gpu(array, 0)


def test_outputs_are_where_the_inputs_are_unless_told_otherwise(model, upload):
    x = rows(3)
    for given, on_device, kind in [
        (x, None, np.ndarray),
        (x, True, om2.DeviceTensor),
        (upload(x), None, om2.DeviceTensor),
        (upload(x), False, np.ndarray),
        (Foreign(x), None, np.ndarray),
        (Foreign(upload(x)), None, om2.DeviceTensor),
        (Old(upload(x)), None, om2.DeviceTensor),
    ]:
        for outputs in (
            model.run({"x": given}, on_device=on_device),
            model.run_async({"x": given}, on_device=on_device).result(),
        ):
            assert {type(output) for output in outputs.values()} == {kind}
            assert_dense(outputs, x)


def test_inputs_at_new_addresses_in_every_run(model, upload):
    given = [(x, upload(x)) for x in (rows(3, seed) for seed in range(8))]
    results = [model.run({"x": tensor}) for _, tensor in given]
    for (x, tensor), outputs in zip(given, results, strict=True):
        assert_dense(outputs, x)
        np.testing.assert_array_equal(tensor.numpy(), x)


def test_a_tensor_describes_itself_and_outlives_its_model(build):
    outputs = om2.load(build(dense()), device="cuda").run({"x": rows(3)}, on_device=True)
    gc.collect()
    y = outputs["y"]
    assert (y.shape, y.element_type, y.dtype, y.device) == ((3, 16), "float32", "float32", "cuda:0")
    assert (repr(y), y.__dlpack_device__()) == (
        "<om2.DeviceTensor float32[3, 16] on cuda:0>",
        (2, 0),
    )
    assert_dense({name: output.numpy() for name, output in outputs.items()}, rows(3))
    assert np.asarray(y, np.float64).dtype == np.float64
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(y, copy=False)


def test_dlpack_in_both_versions_with_and_without_a_copy(upload):
    tensor = upload(rows(3))
    assert capsule_name(tensor.__dlpack__()) == b"dltensor"
    assert capsule_name(tensor.__dlpack__(stream=7, max_version=(1, 1))) == b"dltensor_versioned"
    for copy in (None, False, True):
        taken = om2.DeviceTensor(om2._native.Tensor.borrow(tensor.__dlpack__(copy=copy)))
        assert (taken.data_ptr() != tensor.data_ptr()) == bool(copy)
        np.testing.assert_array_equal(taken.numpy(), rows(3))
    np.testing.assert_array_equal(np.from_dlpack(tensor, device="cpu"), rows(3))
    for options in ({"dl_device": (1, 0), "copy": False}, {"dl_device": (2, 5)}):
        with pytest.raises(BufferError):
            tensor.__dlpack__(**options)


def test_every_element_type(load):
    model, inputs = load(every_type()), every_types_inputs()
    first = {name[:-1]: y for name, y in model.run(inputs, on_device=True).items()}
    with pytest.raises(BufferError, match="element type"):
        first["uint4"].__dlpack__()
    second = model.run({n: x if n == "uint4" else Foreign(x) for n, x in first.items()})
    for name, array in inputs.items():
        np.testing.assert_array_equal(second[name + "'"].numpy(), array, strict=True)


def test_tensors_in_a_sequence_or_an_optional(load, upload):
    flat = upload(rows(1)[0, :2])
    outputs = load(sequence_and_optional()).run({"items": [flat, Foreign(flat)], "maybe": flat})
    np.testing.assert_array_equal([*outputs["same"], outputs["perhaps"]], [rows(1)[0, :2]] * 3)


@pytest.mark.emulator
def test_the_producer_is_told_which_stream_will_read(model, upload):
    for stream, told in [
        (None, 1),
        (0, 1),
        (0x7000, 0x7000),
        (SimpleNamespace(cuda_stream=0x7100), 0x7100),
        (SimpleNamespace(__cuda_stream__=lambda: (0, 0x7200)), 0x7200),
        (SimpleNamespace(ptr=0x7300), 0x7300),
    ]:
        on_gpu, on_host = Foreign(upload(rows(2))), Foreign(rows(2))
        for given in (on_gpu, on_host):
            assert_dense(model.run({"x": given}, cuda_stream=stream), rows(2))
        assert (on_gpu.streams, on_host.streams) == ([told], [None])


def test_refusals(build, model, upload):
    cpu, x = om2.load(build(dense())), rows(4)
    for run, given, options, words in [
        (model.run, Claimed(x[::2]), {}, "'x'.*not contiguous"),
        (model.run, Claimed(x.astype(np.complex64)), {}, "'x'.*element type"),
        (model.run, Claimed(x, gpu=1), {}, "'x' is on cuda:1, and the model is on cuda:0"),
        (model.run, upload(x[:, :7]), {}, "'x'.*7"),
        (model.run, x, {"cuda_stream": om2.Stream()}, "cuda_stream is <om2"),
        (model.run, x, {"cuda_stream": -1}, "cuda_stream is -1"),
        (model.run_async, x, {"cuda_stream": 2}, "per-thread"),
        (cpu.run, upload(x), {}, "'x' is on cuda:0, and the model is on the CPU"),
        (cpu.run_async, Foreign(upload(x)), {}, "the model is on the CPU"),
        (cpu.run, x, {"on_device": True}, "for a model on a GPU"),
        (cpu.run_async, x, {"cuda_stream": 0}, "for a model on a GPU"),
    ]:
        with pytest.raises(om2.ArgumentError, match=words):
            run({"x": given}, **options)
    assert_dense(cpu.run({"x": x}, on_device=False), x)


@pytest.mark.emulator
def test_a_second_gpu(build, model):
    second = om2.load(build(dense()), device="cuda:1")
    outputs = second.run({"x": rows(2)}, on_device=True)
    assert (second.device, outputs["y"].device) == ("cuda:1", "cuda:1")
    assert outputs["y"].__dlpack_device__() == (2, 1)
    assert_dense(outputs, rows(2))
    with pytest.raises(om2.ArgumentError, match="is on cuda:1"):
        model.run({"x": outputs["y"]})
