"""PyTorch's tensors and streams, on a real GPU."""

import numpy as np
import pytest
from cuda_models import assert_encoded, encoder, encoder_inputs, every_type, every_types_inputs

import om2
from om2 import _dlpack

pytestmark = pytest.mark.gpu

SLOW_CYCLES = 200_000_000  # A tenth of a second, in which a run that did not wait would be over.


@pytest.fixture(scope="module")
def torch():
    import torch  # Not at the top: collecting must work without it.

    return torch


@pytest.fixture
def model(load):
    return load(encoder())


def on_gpu(torch, arrays):
    return {name: torch.from_numpy(array).cuda() for name, array in arrays.items()}


def test_tensors_pass_both_ways_without_a_copy(torch, model):
    for seed in range(6):
        inputs = encoder_inputs(seed=seed)
        tensors = on_gpu(torch, inputs)
        outputs = model.run(tensors)
        shared = {name: torch.from_dlpack(output) for name, output in outputs.items()}
        assert [t.data_ptr() for t in shared.values()] == [o.data_ptr() for o in outputs.values()]
        assert _dlpack.borrow("x", tensors["x"], 1).address() == tensors["x"].data_ptr()
        del outputs
        model.run(on_gpu(torch, encoder_inputs(seed=99)))
        assert_encoded({name: tensor.cpu().numpy() for name, tensor in shared.items()}, inputs)


def test_views_at_an_offset_and_tensors_on_the_host(torch, model):
    inputs = encoder_inputs()
    for offset in (0, 0, 0, 1, 2, 3):
        x = torch.empty(80 + offset, device="cuda")[offset:].view(2, 5, 8)
        x.copy_(torch.from_numpy(inputs["x"]))
        pinned = torch.from_numpy(inputs["ids"]).pin_memory()
        assert_encoded(model.run(inputs | {"x": x, "ids": pinned}), inputs)
    empty = encoder_inputs(0, 5)
    assert torch.from_dlpack(model.run(on_gpu(torch, empty))["y"]).shape == (0, 5, 8)


def test_every_element_type(torch, load):
    inputs = every_types_inputs()
    tensors = {
        name: torch.from_numpy(array.view(np.uint8)).cuda().view(getattr(torch, name))
        for name, array in inputs.items()
        if name != "uint4"
    }
    outputs = load(every_type()).run(inputs | tensors)
    for name, tensor in tensors.items():
        back = torch.from_dlpack(outputs[name + "'"])
        assert back.dtype == tensor.dtype
        assert torch.equal(back.view(torch.uint8), tensor.view(torch.uint8)), name


def test_refusals(torch, model):
    tensors = on_gpu(torch, encoder_inputs(5, 5))
    for x, words in [
        (tensors["x"].transpose(0, 1), "not contiguous"),
        (tensors["x"].clone().requires_grad_(), "detach"),
        (torch._neg_view(tensors["x"]), "resolve_neg"),
        (tensors["x"].half(), "float16"),
    ]:
        with pytest.raises(om2.ArgumentError, match=f"(?s)'x'.*{words}"):
            model.run(tensors | {"x": x})


@pytest.mark.parametrize("how", ["default stream", "current stream", "given stream", "queued"])
def test_a_run_waits_for_a_slow_producer(torch, model, how):
    stream = torch.cuda.default_stream() if how == "default stream" else torch.cuda.Stream()
    tensors = on_gpu(torch, encoder_inputs())
    for seed in range(1, 5):  # The later ones are replays.
        inputs = encoder_inputs(seed=seed)
        new = on_gpu(torch, inputs)
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            torch.cuda._sleep(SLOW_CYCLES)
            for name, tensor in tensors.items():
                tensor.copy_(new[name])
            if how in ("default stream", "current stream"):
                outputs = model.run(tensors)
        # PyTorch no longer knows of the stream, so only cuda_stream can order these.
        if how == "given stream":
            outputs = model.run(tensors, cuda_stream=stream)
        elif how == "queued":
            outputs = model.run_async(tensors, cuda_stream=stream.cuda_stream).result()
        assert_encoded(outputs, inputs)


@pytest.mark.parametrize("keep_model", [True, False])
def test_an_output_may_be_dropped_while_the_default_stream_has_yet_to_read_it(
    torch, load, keep_model
):
    model, inputs = load(encoder()), encoder_inputs()
    shared = {n: torch.from_dlpack(y) for n, y in model.run(inputs, on_device=True).items()}
    copies = {name: torch.empty_like(tensor) for name, tensor in shared.items()}
    torch.cuda._sleep(SLOW_CYCLES)
    for name, copy in copies.items():
        copy.copy_(shared.pop(name))
    if keep_model:
        model.run(encoder_inputs(seed=1), on_device=True)
    del model
    assert_encoded({name: copy.cpu().numpy() for name, copy in copies.items()}, inputs)
