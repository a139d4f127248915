"""om2.ort with CUDAExecutionProvider."""

import queue

import numpy as np
import pytest

import om2
from om2 import _cache, ort
from small_models import assert_dense, dense, parse, rows, sum_over_given_axes

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"

pytestmark = pytest.mark.usefixtures("cuda")


@pytest.fixture(autouse=True)
def compiles(cuda, tmp_path, monkeypatch):
    """The target and precision of each, with a cache of models that starts empty."""
    calls = []

    def compile(*arguments, targets, **options):
        calls.append((targets if targets == "cuda" else "cpu", options.get("precision", "f32")))
        om2.compile(*arguments, targets=cuda.target if targets == "cuda" else targets, **options)

    monkeypatch.setattr(_cache, "_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(_cache, "compile", compile)
    return calls


def session_of(model, *providers, **options):
    return ort.InferenceSession(model.SerializeToString(), None, providers, **options)


def assert_outputs(outputs, x):
    assert_dense(dict(zip("ya", outputs, strict=True)), x)


def test_the_first_provider_is_used_and_each_has_its_own_archive(compiles):
    assert (ort.get_available_providers(), ort.get_device()) == ([CUDA, CPU], "GPU")
    for providers, used in [([CUDA], [CUDA, CPU]), ([], [CPU]), ([CPU, CUDA], [CPU])] * 2:
        session = session_of(dense(), *providers)
        assert session.get_providers() == used
        assert session._model.general.device == ("cuda:0" if CUDA in used else "cpu")
        assert_outputs(session.run(None, {"x": rows(3)}), rows(3))
    session.set_providers([CUDA, CPU])
    assert session._model.general.device == "cuda:0"
    assert compiles == [("cuda", "f32"), ("cpu", "f32")]


def test_tf32_only_when_asked(compiles):
    session_of(dense(), (CUDA, {"use_tf32": 0}))
    session = session_of(dense(), CUDA, provider_options=[{"device_id": "0", "use_tf32": "1"}])
    assert session.get_provider_options()[CUDA]["use_tf32"] == "1"
    assert compiles == [("cuda", "f32"), ("cuda", "tf32")]


def test_an_absent_gpu_or_nvcc_leaves_the_cpu(monkeypatch):
    with pytest.warns(UserWarning, match="cuda:99"):
        assert session_of(dense(), (CUDA, {"device_id": 99}), CPU).get_providers() == [CPU]
    monkeypatch.setenv("OM2_NVCC", "/absent/nvcc")
    with pytest.warns(UserWarning, match="nvcc"):
        assert session_of(dense(), CUDA, CPU).get_providers() == [CPU]


def test_an_operator_without_a_gpu_kernel_leaves_the_cpu(compiles):
    model = parse("det (float[2, 2] x) => (float y) { y = Det(x) }")
    for _ in range(2):
        with pytest.warns(UserWarning, match="no GPU kernel.*Det"):
            session = session_of(model, CUDA, CPU)
        assert session.get_providers() == [CPU]
        x = ort.OrtValue.ortvalue_from_numpy(np.diag(np.float32([2, 3])), "cuda")
        assert session.run_with_ort_values(None, {"x": x})[0].numpy() == 6
    assert len(compiles) == 2


def test_a_model_that_is_compiled_at_its_first_run():
    session, x = session_of(sum_over_given_axes(), CUDA), rows(3).reshape(2, 3, 4)
    axes = ort.OrtValue.ortvalue_from_numpy(np.array([1]), "cuda")
    np.testing.assert_allclose(session.run(None, {"x": x, "axes": axes})[0], x.sum(1), atol=1e-6)
    assert session.get_providers() == [CUDA, CPU]


def test_values_on_the_gpu():
    session, done = session_of(dense(), CUDA), queue.SimpleQueue()
    x = ort.OrtValue.ortvalue_from_numpy(rows(2), "cuda", 0)
    assert (x.device_name(), x.shape(), x.data_type()) == ("cuda", [2, 8], "tensor(float)")
    assert ort.OrtValue.from_dlpack(x).data_ptr() == x.data_ptr()
    x.update_inplace(rows(2, seed=1))
    outputs = session.run(None, {"x": x})
    assert type(outputs[0]) is np.ndarray
    assert_outputs(outputs, rows(2, seed=1))
    session.run_async(None, {"x": x}, lambda outputs, *_: done.put(outputs), None)
    assert_outputs(done.get(timeout=30), rows(2, seed=1))


@pytest.mark.parametrize("provider", [CUDA, CPU])
def test_io_binding(provider):
    session = session_of(dense(), provider)
    binding, x = session.io_binding(), ort.OrtValue.ortvalue_from_numpy(rows(2), "cuda")
    a = ort.OrtValue.ortvalue_from_shape_and_type([2, 16], np.float32, "cuda")
    binding.bind_input("x", "cuda", 0, np.float32, [2, 8], x.data_ptr())
    for seed, device in enumerate(("cuda", "cpu")):
        x.update_inplace(rows(2, seed))
        binding.bind_output("y", device)
        binding.bind_output("a", "cuda", 0, np.float32, [2, 16], a.data_ptr())
        session.run_with_iobinding(binding)
        assert [value.device_name() for value in binding.get_outputs()] == [device, "cuda"]
        assert_outputs([binding.copy_outputs_to_cpu()[0], a.numpy()], rows(2, seed))
