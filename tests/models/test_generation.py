"""Language models whose caches are in a session give ONNX Runtime's tokens."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import om2
import zoo

pytestmark = pytest.mark.full

STATE = "past_key_values.*=present.*"
COUNT = 64

CONTINUE = """
import json, sys, om2
from test_generation import generate
archive, saved, token, length, count = json.loads(sys.argv[1])
model, session = om2.load(archive), om2.Session()
session.restore(saved)
print(generate(lambda feeds: model.run(feeds, session=session)["logits"], [token], length, count))
"""


def generate(run, tokens, length, count):
    """Greedily, after `length` tokens that the cache holds."""
    made = []
    while len(made) < count:
        end = length + len(tokens)
        logits = run(
            {
                "input_ids": np.array([tokens]),
                "attention_mask": np.ones((1, end), np.int64),
                "position_ids": np.arange(length, end)[None],
            }
        )
        made += (tokens := [int(logits[0, -1].argmax())])
        length = end
    return made


@pytest.fixture(scope="module", params=["gpt2", "smollm2"])
def reference(request):
    """The ONNX file, a prompt, and the tokens that ONNX Runtime generates."""
    model = zoo.MODELS[request.param]
    first = model.make_feeds(1, 0, 19)
    cache = {name: value for name, value in first.items() if name.startswith("past")}
    session = onnxruntime.InferenceSession(model.onnx())
    outputs = ["logits"] + [name.replace("past_key_values", "present") for name in cache]

    def run(feeds):
        logits, *present = session.run(outputs, feeds | cache)
        cache.update(zip(list(cache), present, strict=True))
        return logits

    prompt = first["input_ids"][0].tolist()
    return model.onnx(), prompt, generate(run, prompt, 0, COUNT)


def runner(archive, session):
    model = om2.load(archive)
    return lambda feeds: model.run(feeds, session=session)["logits"]


def test_generation_copies_no_cache(reference, archive):
    source, prompt, expected = reference
    om2.compile(source, archive, state=STATE, targets="native")
    session = om2.Session()
    assert generate(runner(archive, session), prompt, 0, COUNT) == expected
    whole = sum(value.nbytes for value in session.get_all().values())
    stats = session.stats()
    assert (stats.written_bytes, stats.conversions) == (whole, 0)
    assert stats.moved_bytes < 2 * whole

    # Nor does a task: what a step needs beside the cache does not grow as the cache does.
    model, length = om2.load(archive), len(prompt) + COUNT - 1

    def workspace(past):
        session.truncate(past)
        feeds = {"input_ids": [[1]], "attention_mask": [[1] * (past + 1)], "position_ids": [[past]]}
        return model.workspace_size(feeds, session=session)

    session.attach(model)
    one_tensor = whole / len(model.variables)
    assert workspace(length) - workspace(1) < one_tensor / 4


def test_prefill_then_decode_then_another_process(reference, archive):
    source, prompt, expected = reference
    prefill, saved = archive.with_name("prefill.om2"), archive.with_name("saved")
    common = {"state": STATE, "targets": "native"}
    om2.compile(source, prefill, dims={"batch_size": 1, "past_sequence_length": 0}, **common)
    om2.compile(source, archive, dims={"batch_size": 1, "sequence_length": 1}, **common)

    session = om2.Session()
    made = generate(runner(prefill, session), prompt, 0, 1)
    made += generate(runner(archive, session), made, len(prompt), COUNT // 2)
    session.save(saved)
    rest = [str(archive), str(saved), made[-1], len(prompt) + len(made) - 1, COUNT - len(made)]
    script = f"import sys; sys.path += {sys.path!r}\n{CONTINUE}"
    printed = subprocess.check_output(
        [sys.executable, "-c", script, json.dumps(rest)], cwd=Path(__file__).parent
    )
    assert made + json.loads(printed) == expected


def test_the_example_keeps_two_conversations_apart(pytestconfig, archive):
    script = pytestconfig.rootpath / "examples" / "two_conversations.py"
    export = zoo.MODELS["smollm2"].onnx().parent
    text = subprocess.check_output(
        [sys.executable, script, archive.parent, "--export", export], text=True
    )
    answers = [part.split("\n", 1)[1] for part in text.split("> ")[1:]]
    for answer, word in zip(answers, ["Paris", "Jupiter", "Seine", "Jupiter"], strict=True):
        assert word in answer
