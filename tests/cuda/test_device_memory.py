"""What models share on a GPU, what they give back, and a GPU that is full."""

import gc
from contextlib import nullcontext
from itertools import product

import numpy as np
import pytest
from cuda_models import TABLE_BYTES, encoder, encoder_inputs, growing, large_table

import om2
from session_models import CACHE, Conversation, attention

pytestmark = pytest.mark.alone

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


def stored():
    """Once the models of earlier tests have gone."""
    gc.collect()
    stats = om2.stats()
    return {item for item in stats.kernels.items + stats.weights.items if item.device != "cpu"}


def assert_rows(model):
    assert model.run(IDS)["rows"][:, [0, -1]].tolist() == [[7, 7], [12000, 12000]]


def test_two_archives_share_their_kernels_and_weights(tables, cuda):
    gc.collect()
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
        shared = [item for item in getattr(together, store).items if item.users == 2]
        shared = {item.id: item.address for item in shared if item.device == "cuda:0"}
        assert shared and shared.items() <= before.items(), store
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
    items, start = stored(), cuda.bytes_in_use()
    for _ in range(3):
        assert cycle() >= start + TABLE_BYTES
        assert stored() == items
        assert cuda.bytes_in_use() <= start + slack


def test_an_output_keeps_its_memory_as_long_as_it_is_lent(tables, cuda, slack):
    gc.collect()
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
    items, start = stored(), cuda.bytes_in_use()
    with cuda.nearly_full(left=TABLE_BYTES // 3), pytest.raises(om2.OutOfMemoryError) as raised:
        om2.load(tables[0])
    assert "memory" in raised.value.cause and raised.value.remedy
    assert stored() == items
    assert cuda.bytes_in_use() <= start + slack
    assert_rows(om2.load(tables[0]))


def test_a_run_that_does_not_fit_is_an_error_and_the_next_works(grower, cuda):
    def queued(inputs, **options):
        return grower.run_async(inputs, **options).result()

    small = {"x": np.ones((1, 1024), np.float32), "inner": [3, 1024], "outer": [5]}
    grower.run(small)
    for log_of_bytes, surroundings in [(40, nullcontext()), (30, cuda.nearly_full(256 << 20))]:
        count = 2**log_of_bytes // 4
        with surroundings:
            for huge, run in product(
                ({"inner": [count // 1024, 1024]}, {"outer": [count]}), (grower.run, queued)
            ):
                with pytest.raises(om2.OutOfMemoryError, match="device memory"):
                    run(small | huge, on_device=True)
                y, filled = run(small).values()
                assert (y.tolist(), filled.tolist()) == ([[3072] * 16], [0] * 5)
