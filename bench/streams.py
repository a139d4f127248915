"""What a stream costs, what its priority gains, and how soon a cancel takes effect.

Times are medians, in milliseconds.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import zoo
from engines import ENGINES

BUSY_STREAMS = 3
RUNS_KEPT_QUEUED = 20

om2 = ENGINES["om2"].module()


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1e3


def beside_busy_streams(model: Any, feeds: zoo.Feeds, priority: int) -> float:
    busy = [om2.Stream() for _ in range(BUSY_STREAMS)]
    for stream in busy * RUNS_KEPT_QUEUED:
        model.run_async(feeds, stream=stream)
    own = om2.Stream(priority)
    latency = milliseconds(lambda: model.run_async(feeds, stream=own).result())
    for stream in busy:
        stream.cancel()
    while not all(stream.idle for stream in busy):
        time.sleep(0.001)
    return latency


def cancel_under_way(model: Any, feeds: zoo.Feeds) -> float:
    future = model.run_async(feeds)
    time.sleep(0.001)
    return milliseconds(future.cancel)


def idle_cpu() -> float:
    time.sleep(0.01)  # For the workers to fall asleep.
    start = time.process_time()
    time.sleep(1)
    return (time.process_time() - start) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="minilm", choices=zoo.MODELS)
    parser.add_argument("--rounds", type=int, default=30)
    options = parser.parse_args()

    source = zoo.MODELS[options.model]
    with tempfile.TemporaryDirectory(prefix="om2-bench-") as scratch:
        om2.compile(source.onnx(), Path(scratch) / "model.om2", targets=["native"])
        model = om2.load(Path(scratch) / "model.om2")
    feeds = source.inputs()[0]
    measures: dict[str, Callable[[], float]] = {
        "run": lambda: milliseconds(lambda: model.run(feeds)),
        "run_async": lambda: milliseconds(lambda: model.run_async(feeds).result()),
        "beside_busy_streams_as_equal": lambda: beside_busy_streams(model, feeds, 0),
        "beside_busy_streams_with_priority": lambda: beside_busy_streams(model, feeds, 1),
        "cancel": lambda: cancel_under_way(model, feeds),
    }
    rounds = [[measure() for measure in measures.values()] for _ in range(options.rounds)]
    medians = [round(statistics.median(times), 3) for times in zip(*rounds, strict=True)]
    report = dict(zip(measures, medians, strict=True))
    print(json.dumps(report | {"cpu_per_idle_second": round(idle_cpu(), 3)}))


if __name__ == "__main__":
    main()
