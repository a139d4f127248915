"""What models share on a GPU, what they give back, and a GPU that is full."""

import gc

import numpy as np
import pytest
from cuda_models import TABLE_BYTES, encoder, encoder_inputs, growing, large_table

import om2
from session_models import CACHE, Conversation, attention

pytestmark = [pytest.mark.alone, pytest.mark.usefixtures("empty_device")]

IDS = {"ids": np.array([7, 12000])}


@pytest.fixture(scope="module")
def tables(build, cuda):
    return [build(large_table(operator), targets=cuda.target) for operator in ("Neg", "Abs")]


@pytest.fixture(scope="module")
def others(build, cuda):
    return build(encoder(), targets=cuda.target), build(attention(), state=CACHE)


@pytest.fixture
def grower(load):
    return load(growing())


@pytest.fixture
def slack(cuda):
    """The driver counts its own memory too, in pages of 2 MiB."""
    return 4 << 20 if cuda.is_real else 0


def assert_rows(model):
    assert model.run(IDS)["rows"][:, [0, -1]].tolist() == [[7, 7], [12000, 12000]]


def test_two_archives_share_their_kernels_and_weights(tables, cuda):
    for archive in tables:  # The first use loads the libraries' code.
        assert_rows(om2.load(archive))
    start = cuda.bytes_in_use()
    first = om2.load(tables[0])
    assert_rows(first)
    alone, with_one = om2.stats(), cuda.bytes_in_use()
    second = om2.load(tables[1])
    assert_rows(second)
    together, with_two = om2.stats(), cuda.bytes_in_use()
    assert with_one - start >= TABLE_BYTES
    assert with_two - with_one < TABLE_BYTES / 4
    assert together.weights.bytes_saved >= TABLE_BYTES
    for store in ("kernels", "weights"):
        before = {item.id: item.address for item in getattr(alone, store).items}
        shared = {i.id: i.address for i in getattr(together, store).items if i.users == 2}
        assert shared and shared.items() <= before.items(), store
        assert {item.device for item in getattr(together, store).items} == {"cuda:0"}
    del first
    assert_rows(second)


def test_memory_returns_to_where_it_began(tables, others, cuda, slack):
    def cycle():
        table, encoding, attending = (om2.load(a, device="cuda") for a in (tables[0], *others))
        session, conversation = om2.Session(), Conversation()
        for _ in range(4):
            kept = table.run({"ids": np.zeros(4000, np.int64)}, on_device=True)
            encoding.run_async(encoder_inputs()).result()
            conversation.step(attending, session)
        with pytest.raises(om2.RunError):
            table.run({"ids": np.array([10**6])}, on_device=True)
        return cuda.bytes_in_use() if kept else 0

    cycle()  # The context and the libraries' code stay.
    gc.collect()
    start = cuda.bytes_in_use()
    for _ in range(3):
        assert cycle() >= start + TABLE_BYTES
        gc.collect()
        assert cuda.bytes_in_use() <= start + slack
    assert (om2.stats().kernels.count, om2.stats().weights.count) == (0, 0)


def test_an_output_keeps_its_memory_as_long_as_it_is_lent(tables, cuda, slack):
    assert_rows(om2.load(tables[0]))
    start = cuda.bytes_in_use()
    outputs = om2.load(tables[0]).run({"ids": np.zeros(4096, np.int64)}, on_device=True)
    capsule = outputs["rows"].__dlpack__()
    del outputs
    assert cuda.bytes_in_use() >= start + (16 << 20)
    del capsule
    assert cuda.bytes_in_use() <= start + slack


def test_a_load_that_does_not_fit_is_an_error_and_leaves_nothing(tables, cuda, slack):
    assert_rows(om2.load(tables[0]))
    start = cuda.bytes_in_use()
    with cuda.nearly_full(left=TABLE_BYTES // 3), pytest.raises(om2.OutOfMemoryError) as raised:
        om2.load(tables[0])
    assert "memory" in raised.value.cause and raised.value.remedy
    assert (om2.stats().kernels.count, om2.stats().weights.count) == (0, 0)
    assert cuda.bytes_in_use() <= start + slack
    assert_rows(om2.load(tables[0]))


def test_a_run_that_does_not_fit_is_an_error_and_the_next_works(grower):
    small = {"x": np.ones((1, 1024), np.float32), "inner": [3, 1024], "outer": [5]}
    for huge in ({"inner": [2**28, 1024]}, {"outer": [2**38]}):  # A tebibyte each.
        for run in (grower.run, lambda *a, **k: grower.run_async(*a, **k).result()):
            with pytest.raises(om2.OutOfMemoryError, match="memory"):
                run(small | huge, on_device=True)
            outputs = run(small)
            assert (outputs["y"].tolist(), outputs["filled"].tolist()) == ([[3072] * 16], [0] * 5)
