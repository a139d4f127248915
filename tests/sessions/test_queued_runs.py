"""Runs in a session, on a stream."""

import threading

import numpy as np

import om2


def test_queued_runs_add_up_in_order_without_the_failed_and_the_cancelled(counter):
    stream, session, gate = om2.Stream(), om2.Session(), threading.Event()
    stream.call(gate.wait)
    first, failed, cancelled, last = (
        counter.run_async(
            {"x": np.ones((2, 3), np.float32), "pick": [pick]}, stream=stream, session=session
        )
        for pick in (0, 99, 0, 0)
    )
    del session
    assert cancelled.cancel()
    gate.set()
    assert isinstance(failed.exception(), om2.RunError)
    assert [future.result()["y"].tolist() for future in (first, last)] == [[[1] * 3], [[2] * 3]]
