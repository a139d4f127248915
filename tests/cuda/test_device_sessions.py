"""Variables in a GPU's memory."""

import numpy as np
import pytest

import om2
from om2._device_tensor import copy_to_gpu
from session_models import (
    CACHE,
    Conversation,
    assert_close,
    attention,
    floats,
    layer,
    trainer,
    truncate_and_fork_at_random,
)

W = np.random.default_rng(3).standard_normal((40, 21), np.float32)


@pytest.fixture
def archive(build):
    return build(attention(), state=CACHE)


@pytest.fixture
def model(archive):
    return om2.load(archive, device="cuda")


@pytest.mark.parametrize("batch", [1, 3])
def test_a_cache_grows_on_the_device(model, batch):
    session, conversation = om2.Session(), Conversation(batch)
    for count in [5, 0] + [1] * 70:
        conversation.step(model, session, count)
    whole, stats = sum(value.nbytes for value in conversation.cache.values()), session.stats()
    assert (stats.conversions, stats.written_bytes) == (0, whole)
    assert stats.moved_bytes < 2 * whole
    conversation.assert_held_by(session)


def test_truncate_and_fork_in_any_order(model):
    truncate_and_fork_at_random(model, 80)


def test_conversations_of_one_length_do_not_mix(model):
    pairs = [(om2.Session(), Conversation()) for _ in range(5)]
    for _ in range(3):
        for session, conversation in pairs:
            conversation.step(model, session)


@pytest.mark.parametrize("from_device", [False, True])
def test_a_cache_that_is_set_is_continued(model, from_device):
    session, conversation = om2.Session(model), Conversation(2)
    conversation.remember(conversation.feeds(6))
    for name, value in conversation.cache.items():
        session.set(f"past.{name}", copy_to_gpu(value, 0) if from_device else value)
    conversation.step(model, session)
    conversation.assert_held_by(session)
    session.reset()
    Conversation(3).step(model, session)


def test_a_saved_conversation_goes_on_on_either_device(archive, model, tmp_path):
    session, conversation = om2.Session(), Conversation()
    conversation.step(model, session, 4)
    session.save(tmp_path / "state")
    for device in ("cuda", "cpu"):
        restored = om2.Session()
        restored.restore(tmp_path / "state")
        conversation.copy().step(om2.load(archive, device=device), restored)


def test_the_cpu_and_a_gpu_take_turns_in_one_session(archive, model):
    cpu, session, conversation = om2.load(archive), om2.Session(), Conversation(2)
    for each in (model, model, cpu, model, cpu, cpu, model):
        conversation.step(each, session, 2)
        conversation.assert_held_by(session)


def test_a_failed_run_changes_nothing_and_state_outlives_the_model(archive):
    model, session, conversation = om2.load(archive, device="cuda"), om2.Session(), Conversation()
    conversation.step(model, session, 8)
    with pytest.raises(om2.RunError):
        model.run(conversation.feeds(pick=9), session=session)
    conversation.step(model, session)
    del model
    conversation.assert_held_by(session)


def test_a_weight_is_uploaded_once_for_each_value(load):
    model, x = load(layer(W), variables="w"), floats(3, 40)
    session = om2.Session(model)
    np.testing.assert_array_equal(session.get("w"), W)
    for w in (W, -W, 2 * W):
        if w is not W:
            session.set("w", w)
        assert_close(model.run({"x": x}, session=session)["y"], x @ w, 1e-4)
        conversions = session.stats().conversions
        for _ in range(4):
            assert_close(model.run({"x": x}, session=session)["y"], x @ w, 1e-4)
        assert session.stats().conversions == conversions
    assert_close(model.run({"x": x})["y"], x @ W, 1e-4)


def test_one_model_trains_the_weight_that_another_reads(load):
    reader, writer = load(layer(W), variables="w"), load(trainer(40, 21), state="w=better")
    session, x, step = om2.Session(reader, writer), floats(3, 40), floats(40, 21)
    session.set("w", W)
    for count in range(1, 5):
        writer.run({"step": step}, session=session)
        assert_close(reader.run({"x": x}, session=session)["y"], x @ (W + count * step), 1e-4)
