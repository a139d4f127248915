import asyncio
import gc
import os
import queue
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent import futures

import numpy as np
import pytest

import om2
import om2.ort
import small_models
from small_models import WEIGHTS, assert_dense, rows

FOR_EVER = {"rounds": 2**62}

# The body launches no task.
IDLE_LOOP = small_models.parse(
    """idle (int64 rounds) => (float[2] y) {
        yes = Constant<value = bool {1}>()
        start = Constant<value = float[2] {1, 2}>()
        y = Loop(rounds, yes, start) <body = g (int64 i, bool go, float[2] v)
                                              => (bool again, float[2] same) {
            again = Identity(go)
            same = Identity(v)
        }>
    }"""
)


def compiled(folder, model):
    path = folder.mktemp("streams") / "model.om2"
    om2.compile(model.SerializeToString(), path, targets="native")
    return path


@pytest.fixture(scope="module")
def dense(tmp_path_factory):
    return om2.load(compiled(tmp_path_factory, small_models.dense()))


@pytest.fixture(scope="module")
def loop_path(tmp_path_factory):
    return compiled(tmp_path_factory, IDLE_LOOP)


@pytest.fixture
def loop(loop_path):
    return om2.load(loop_path)


@pytest.fixture
def stream():
    stream = om2.Stream()
    yield stream
    stream.cancel()


@pytest.fixture
def gate(stream):
    """Holds the stream back until it is set."""
    gate = threading.Event()
    stream.call(gate.wait)
    yield gate
    gate.set()


def wait_until(condition):
    while not condition():
        time.sleep(0.001)


def test_a_hundred_queued_runs_each_give_their_own_result(dense, stream, gate):
    queued = [dense.run_async({"x": rows(n, seed=n)}, stream=stream) for n in range(100)]
    assert not any(future.done() for future in queued) and not stream.idle
    gate.set()
    stream.wait()
    assert not futures.wait(queued, timeout=0).not_done and stream.idle
    for n, future in enumerate(queued):
        assert_dense(future.result(), rows(n, seed=n))


def test_arrays_live_as_long_as_their_run(dense, stream, gate):
    x = rows(3)
    alive = weakref.ref(x)
    future = dense.run_async({"x": x}, stream=stream)
    del x
    gc.collect()
    assert alive() is not None
    gate.set()
    assert_dense(future.result(), rows(3))
    wait_until(lambda: alive() is None)


def test_work_outlives_its_stream_whose_thread_then_ends(dense):
    before = set(threading.enumerate())
    future = dense.run_async({"x": rows(2)}, stream=om2.Stream(priority=-2))
    assert_dense(future.result(), rows(2))
    wait_until(lambda: set(threading.enumerate()) <= before)


def test_errors_arrive_at_the_wait(dense, stream):
    bad = dense.run_async({"z": rows(1)}, stream=stream)
    good = dense.run_async({"x": rows(1)}, stream=stream)
    assert "no input 'z'" in bad.exception().cause and "'x'" in bad.exception().remedy
    assert_dense(good.result(), rows(1))
    with pytest.raises(om2.ArgumentError, match="no input 'z'"):
        stream.wait()
    stream.wait()
    with pytest.raises(om2.ArgumentError, match="-7 to 7"):
        om2.Stream(priority=100)


def test_stop_on_failure(dense):
    stream = om2.Stream(stop_on_failure=True)
    failed = stream.call(divmod, 1, 0)
    skipped = [dense.run_async({"x": rows(1)}, stream=stream), stream.call(pytest.fail)]
    assert isinstance(failed.exception(), ZeroDivisionError)
    for wait in (skipped[0].result, skipped[1].result, stream.wait):
        with pytest.raises(om2.RunError, match="ZeroDivisionError"):
            wait()
    assert stream.call(divmod, 7, 2).result() == (3, 1)


def test_a_callback_cannot_wait_for_its_own_stream(stream):
    assert "would hang" in str(stream.call(stream.wait).exception())


def test_a_callback_cannot_wait_for_later_work(dense, stream, gate):
    later = []
    first = stream.call(lambda: later[0].result())
    later.append(dense.run_async({"x": rows(1)}, stream=stream))
    gate.set()
    assert "would hang" in str(first.exception())
    assert_dense(later[0].result(), rows(1))


def test_the_interpreter_exits_cleanly_during_a_tracers_callback(tmp_path_factory):
    script = """
import sys, threading, time, numpy as np, om2
model, entered = om2.load(sys.argv[1]), threading.Event()
def linger(record):
    entered.set()
    while True:
        time.sleep(0.001)
run = lambda: model.run({"x": np.ones((1, 8), np.float32)}, tracer=om2.Tracer(on_tensors=linger))
threading.Thread(target=run, daemon=True).start()
entered.wait()
"""
    archive = compiled(tmp_path_factory, small_models.dense())
    subprocess.run([sys.executable, "-c", script, archive], check=True, timeout=60)


def test_an_event_orders_two_streams(dense, stream, gate):
    other, x = om2.Stream(priority=3), np.zeros((2, 8), np.float32)
    start = other.record()
    stream.call(np.copyto, x, rows(2))
    filled = stream.record()
    other.wait_event(filled)
    future = dense.run_async({"x": x}, stream=other)
    for wait in (future.result, filled.wait, other.wait):
        with pytest.raises(TimeoutError):
            wait(0.01)
    assert not filled.reached
    gate.set()
    assert_dense(future.result(), rows(2))
    assert filled.seconds_since(start) > 0


def test_cancel(loop, stream):
    under_way, queued, last = (loop.run_async(FOR_EVER, stream=stream) for _ in range(3))
    call = stream.call(pytest.fail)
    wait_until(under_way.running)
    assert queued.cancel() and under_way.running()
    assert under_way.cancel()
    stream.cancel()
    assert not futures.wait([under_way, queued, last, call], timeout=60).not_done
    assert last.cancelled() and call.cancelled()
    with pytest.raises(futures.CancelledError):
        under_way.result()
    finished = loop.run_async({"rounds": 3}, stream=stream)
    assert finished.result()["y"].tolist() == [1, 2] and not finished.cancel()


def test_asyncio(dense, loop):
    async def main():
        with pytest.raises(TimeoutError):  # Which cancels the run, or the next would never start.
            await asyncio.wait_for(asyncio.wrap_future(loop.run_async(FOR_EVER)), 0.01)
        return await asyncio.wrap_future(dense.run_async({"x": rows(2)}))

    assert_dense(asyncio.run(main()), rows(2))
    with pytest.raises(om2.CancelledError):
        om2.default_stream().wait()


def test_ctrl_c_interrupts_a_wait(loop, stream, request):
    # A shell's background job starts with the signal ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    future = loop.run_async(FOR_EVER, stream=stream)
    for wait in (future.result, stream.wait, stream.record().wait):
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)).start()
            wait()
    assert future.cancel()


EXITS = {
    "queued runs": "[model.run_async(FOR_EVER, stream=s) for s in (None, om2.Stream()) * 5]",
    "daemon threads that wait and run": """
future = model.run_async(FOR_EVER)
om2.default_stream().call(print, "too late")
def again():
    while True:
        model.run({"rounds": 1000})
for work in (lambda: futures.wait([future]), again):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.02)
""",
    "a fork": """
future = model.run_async(FOR_EVER)
if os.fork() == 0:
    assert "fork" in str(future.exception())
    assert model.run_async({"rounds": 3}).result()["y"].tolist() == [1, 2]
else:
    assert os.wait()[1] == 0 and not future.done()
""",
}


@pytest.mark.parametrize("work", EXITS)
def test_the_interpreter_exits_cleanly_after(work, loop_path):
    script = f"""
import om2, os, sys, threading, time
from concurrent import futures
model, FOR_EVER = om2.load(sys.argv[1]), {FOR_EVER}
{EXITS[work]}"""
    command = [sys.executable, "-Wignore::DeprecationWarning", "-c", script, loop_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_ort_terminate_stops_runs_under_way():
    session = om2.ort.InferenceSession(IDLE_LOOP.SerializeToString())
    options, reports = om2.ort.RunOptions(), queue.Queue()
    session.run_async(None, FOR_EVER, lambda *report: reports.put(report), "mine", options)
    threading.Timer(0.02, setattr, (options, "terminate", True)).start()
    with pytest.raises(om2.ort.capi.onnxruntime_pybind11_state.Fail, match="terminate flag"):
        session.run(None, FOR_EVER, options)
    outputs, user_data, error_text = reports.get(timeout=60)
    assert (outputs, user_data) == ([], "mine") and "terminate flag" in error_text


WITH_INTERMEDIATES = {
    "open axes that may broadcast": """
        g (float[n, 8] x, float[m, 16] b) => (float[n, 16] y) {
            h = MatMul(x, w)
            s = Add(h, b)
            y = Softmax(s)
        }""",
    "a loop with a scan output, on shapes that depend on data": """
        g (float[n, 8] x, float[m, 16] b) => (float[k, n, 16] y) {
            h = MatMul(x, w)
            top = ReduceMax<keepdims = 0>(b)
            rounds = Cast<to = 7>(top)
            yes = Constant<value = bool {1}>()
            last, all = Loop(rounds, yes, h) <body = body (int64 i, bool go, float[n, 16] v)
                                        => (bool again, float[n, 16] next, float[n, 16] seen) {
                again = Identity(go)
                next = Softmax(v)
                seen = Neg(v)
            }>
            y = Add(all, last)
        }""",
}


@pytest.mark.parametrize("kind", WITH_INTERMEDIATES)
def test_the_callers_workspace(kind, tmp_path_factory):
    model = om2.load(
        compiled(tmp_path_factory, small_models.parse(WITH_INTERMEDIATES[kind], w=WEIGHTS))
    )
    for n, m in ((5, 5), (40, 1)):
        inputs = {"x": rows(n), "b": np.full((m, 16), 7, np.float32)}
        size, expected = model.workspace_size(inputs), model.run(inputs)["y"]
        assert size > n * 16 * 4
        block = np.full(size + 2, 0xFF, np.uint8)
        np.testing.assert_array_equal(model.run(inputs, workspace=block[1:-1])["y"], expected)
        assert block[0] == block[-1] == 0xFF and (block != 0xFF).any()
        queued = model.run_async(inputs, stream=om2.Stream(), workspace=bytearray(size))
        np.testing.assert_array_equal(queued.result()["y"], expected)
        with pytest.raises(om2.ArgumentError, match=f"needs (at least )?{size}"):
            model.run(inputs, workspace=bytearray(size - 1))
    for unfit in (bytes(size), block[::2], np.empty(size, object), size):
        with pytest.raises(om2.ArgumentError, match="not dense, writable memory"):
            model.run(inputs, workspace=unfit)
