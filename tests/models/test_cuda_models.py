"""Whole networks give on CUDA what they give on the CPU: tiny ones anywhere, real ones on a GPU."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import tiny_networks

import om2
import zoo
from agreement import TOLERANCES, relative_error
from zoo import inputs, seeded

RUNS = 3  # A stage is launched, then recorded, then replayed.
ON_A_GPU = [pytest.mark.full, pytest.mark.gpu]


def tiny_gpt_step(batch, past, new):
    return seeded.decoder_step(batch, past, new, tiny_networks.LAYERS, tiny_networks.HEADS, 200)


MODELS = seeded.MODELS | {
    "tiny-resnet": zoo.Model(
        lambda: tiny_networks.resnet().SerializeToString(),
        partial(inputs.images, height=30, width=30),
        [(1,), (2,), (3,)],
    ),
    "tiny-gpt": zoo.Model(
        lambda: tiny_networks.gpt().SerializeToString(),
        tiny_gpt_step,
        [(1, 20, 1), (1, 0, 19), (2, 6, 3)],
    ),
    "short-minilm": replace(seeded.MODELS["minilm"], cases=[(2, 9), (1, 7)]),
}


def cases(quick, real, precisions):
    return [(name, precision) for name in quick for precision in ("f32", "f16")] + [
        pytest.param(name, precision, marks=ON_A_GPU) for name in real for precision in precisions
    ]


@pytest.fixture
def on_both(cuda, archive):
    """Compiles a model and gives it on the CPU, in float32, and on CUDA."""

    def load(name, precision, **options):
        source = MODELS[name].onnx()
        if precision == "f32":
            om2.compile(source, reference := archive, targets=["native", cuda.target], **options)
        else:
            om2.compile(source, archive, targets=cuda.target, precision=precision, **options)
            om2.compile(source, reference := archive.with_stem("cpu"), targets="native", **options)
        return om2.load(reference, device="cpu", threads=2), om2.load(archive, device="cuda")

    return load


@pytest.fixture
def judge(request, tally):
    """Holds errors, by where they arose, against a precision's tolerance. Reports the largest."""

    def judge(errors, precision):
        wrong = [f"{at}: {e:.1e}" for at, e in errors.items() if not e <= TOLERANCES[precision]]
        assert not wrong, f"{len(wrong)} of {len(errors)} are too large: {'; '.join(wrong[:6])}"
        largest = float(f"{max(errors.values()):.1e}")
        tally(f"Errors on CUDA in {request.node.originalname}", {request.node.callspec.id: largest})

    return judge


@pytest.mark.parametrize(
    ("name", "precision"),
    cases(["tiny-resnet", "tiny-gpt", "short-minilm"], seeded.MODELS, TOLERANCES),
)
def test_outputs(name, precision, on_both, judge):
    on_cpu, on_cuda = on_both(name, precision)
    errors = {}
    for case, feeds in zip(MODELS[name].cases, MODELS[name].inputs(), strict=True):
        # Runs differ, so that what one leaves behind cannot pass for the next one's results.
        variants = [feeds, {key: np.roll(value, 1, axis=-1) for key, value in feeds.items()}]
        expected = [on_cpu.run(variant) for variant in variants]
        for turn in range(RUNS + 1):
            actual = on_cuda.run(variants[turn % 2])
            assert list(actual) == list(expected[0])
            for output, wanted in expected[turn % 2].items():
                errors[f"{output} at {case}, run {turn}"] = relative_error(actual[output], wanted)
    judge(errors, precision)


def generate(model, prompt, count, given=None):
    """The logits of each step and the final cache, with greedy tokens or those that are given."""
    session, ids, past, steps = om2.Session(), prompt, 0, []
    for step in range(count):
        logits = model.run(seeded.generation_step(ids, past), session=session)["logits"][:, -1]
        steps.append(logits.copy())
        past += ids.shape[1]
        ids = (logits.argmax(-1) if given is None else given[step])[:, None].copy()
    return np.array(steps), session.get_all()


@pytest.mark.parametrize(("name", "precision"), cases(["tiny-gpt"], ["gpt2"], ["f32", "f16"]))
def test_generation(name, precision, on_both, judge):
    on_cpu, on_cuda = on_both(name, precision, state=seeded.STATE)
    errors = {}
    for batch, count in [(1, 64 if name == "gpt2" else 24), (3, 8)]:
        prompt = MODELS[name].make_feeds(batch, 0, 19)["input_ids"]
        expected, expected_cache = generate(on_cpu, prompt, count)
        tokens = expected.argmax(-1)
        assert len(np.unique(tokens)) > 3
        # In a narrower format a near tie may fall the other way, and all that follows would differ.
        actual, cache = generate(on_cuda, prompt, count, None if precision == "f32" else tokens)
        if precision == "f32":
            assert actual.argmax(-1).tolist() == tokens.tolist()
        for step, pair in enumerate(zip(actual, expected, strict=True)):
            errors[f"step {step} of batch {batch}"] = relative_error(*pair)
        for variable, wanted in expected_cache.items():
            errors[f"{variable} of batch {batch}"] = relative_error(cache[variable], wanted)
    judge(errors, precision)
