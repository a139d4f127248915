"""Variables in memory that the caller supplies."""

import numpy as np
import pytest

import om2
from session_models import CACHE, Conversation, assert_close, attention, floats, layer

ONES = {"x": np.ones((2, 3), np.float32), "pick": np.array([0])}
GUARD = 0xA5


def guarded(size):
    """The memory, and the bytes on both sides of it."""
    whole = np.full(size + 128, GUARD, np.uint8)
    return whole[64:-64], (whole[:64], whole[-64:])


def test_a_bound_variable_lives_at_its_address(counter):
    session, memory = om2.Session(counter), np.full((2, 3), 7, np.float32)
    session.bind("sum", memory)
    for _ in range(2):
        counter.run(ONES, session=session)
    fork = session.fork()
    with pytest.raises(om2.RunError):
        counter.run(ONES | {"pick": np.array([9])}, session=session)
    assert (memory == 2).all()
    session.set("sum", -ONES["x"])
    assert (memory == -1).all()
    assert counter.run(ONES, session=fork)["y"].tolist() == [[3, 3, 3]]
    assert (memory == -1).all()


def test_a_workspace_may_not_overlap_a_variable(counter):
    session, memory = om2.Session(counter), np.zeros(1 << 16, np.uint8)
    session.bind("sum", memory[:24])
    with pytest.raises(om2.ArgumentError, match="workspace overlaps that for variable 'sum'"):
        counter.run(ONES, session=session, workspace=memory)


def test_a_cache_grows_in_place_up_to_the_end_of_its_memory(attention):
    session, conversation = om2.Session(attention), Conversation()
    memory, guards = guarded(10 * 2 * 8 * 4)
    session.bind("past.k", memory)
    for _ in range(10):
        conversation.step(attention, session)
    with pytest.raises(om2.ArgumentError, match=r"'past.k' needs 704 bytes.*has 640"):
        attention.run(conversation.feeds(), session=session)
    conversation.assert_held_by(session)
    assert memory.tobytes() == conversation.cache["k"].transpose(2, 0, 1, 3).tobytes()
    session.truncate(4)
    conversation.truncate(4)
    conversation.step(attention, session, 6)
    conversation.assert_held_by(session)
    assert all((guard == GUARD).all() for guard in guards)


def test_an_arena_holds_the_variables_of_all_models(build):
    w, x = floats(5, 7), floats(2, 5)
    decoder = om2.load(build(attention(), state=CACHE, dims={"b": 1, "t": (0, 16)}))
    dense = om2.load(build(layer(w), variables="w"))
    arena, guards = guarded(decoder.variable_bytes + dense.variable_bytes)
    session, conversation = om2.Session(), Conversation()
    session.use_arena(arena)
    conversation.step(decoder, session, 16)
    assert_close(dense.run({"x": x}, session=session)["y"], x @ w)
    session.set("w", -w)
    assert_close(dense.run({"x": x}, session=session)["y"], x @ -w)
    assert (-w).tobytes() in arena.tobytes()
    assert conversation.cache["v"].transpose(2, 0, 1, 3).tobytes() in arena.tobytes()
    assert all((guard == GUARD).all() for guard in guards)

    short = om2.Session()
    short.use_arena(np.empty(decoder.variable_bytes - 1, np.uint8))
    with pytest.raises(om2.ArgumentError, match=f"no room.*take {decoder.variable_bytes} bytes"):
        short.attach(decoder)
    assert_close(dense.run({"x": x}, session=short)["y"], x @ w)


def test_unfit_memory_is_refused(build, attention):
    assert attention.variable_bytes is None
    session = om2.Session()
    session.use_arena(arena := np.empty(4096, np.uint8))
    with pytest.raises(om2.ArgumentError, match="too open for a place in an arena"):
        session.attach(attention)
    with pytest.raises(om2.ArgumentError, match="overlaps that for the arena"):
        session.bind("past.k", arena[-8:])

    session = om2.Session(dense := om2.load(build(layer(floats(5, 7)), variables="w")))
    for memory, cause in [
        (arena[:139], "needs 140 bytes"),
        (arena[1:], "not aligned"),
        (bytes(200), "not dense, writable memory"),
    ]:
        with pytest.raises(om2.ArgumentError, match=cause):
            session.bind(dense.variables[0].name, memory)
    with pytest.raises(om2.ArgumentError, match="or a model already"):
        session.use_arena(arena)
