"""om2 beside ONNX Runtime where the cores are shared, and where a model is tiny.

examples:
  serving.py calls        what a call of a three-layer MLP costs, from C and from Python
  serving.py processes    two processes with two threads each, against two with one
  serving.py callers      four threads that call one MiniLM with mixed lengths
"""

import argparse
import json
import multiprocessing
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import zoo
from engines import ENGINES, RELEASE, Job, Run

RIVALS = ("om2", "onnxruntime")
LENGTHS = (8, 12, 16, 24, 32, 48, 64, 128)
CALLERS = 4

Rows = Iterator[dict[str, Any]]


def prepared(file: Path, feeds: zoo.Feeds, scratch: Path) -> Job:
    job = Job(file, feeds, scratch, {}, {}, "native")
    ENGINES["om2"].prepare(ENGINES["om2"].module(), job)
    return job


def load(name: str, job: Job, threads: int) -> Run:
    return ENGINES[name].load(ENGINES[name].module(), job, threads)


def latencies(run: Run, requests: list[zoo.Feeds], seconds: float) -> list[float]:
    """Of the requests, made over and over for that long."""
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        run(requests[len(times) % len(requests)])
        times.append(time.perf_counter() - start)
    return times


def calls(options: argparse.Namespace, scratch: Path) -> Rows:
    """The layers are 8 wide, so that the arithmetic takes some tens of nanoseconds."""
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
        mlp (float[1, 8] x) => (float[1, 8] y) {
            a = Gemm(x, w, b) r = Relu(a) c = Gemm(r, w, b) s = Relu(c) y = Gemm(s, w, b) }""")
    weights = {"w": np.eye(8, dtype=np.float32), "b": np.ones(8, np.float32)}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a, n) for n, a in weights.items())
    onnx.save(model, scratch / "mlp.onnx")
    job = prepared(scratch / "mlp.onnx", {"x": np.ones((1, 8), np.float32)}, scratch)
    report = subprocess.check_output([options.program, "bench", scratch / "model.om2", "--json"])
    yield {"engine": "om2", "from": "C", "microseconds": json.loads(report)["median_ms"] * 1e3}
    for name in RIVALS:
        times = latencies(load(name, job, 2), [job.feeds], options.seconds)
        yield {"engine": name, "from": "Python", "microseconds": statistics.median(times) * 1e6}


_JOB: list[Job] = []


@cache
def _loaded(name: str, threads: int) -> Run:
    run = load(name, _JOB[0], threads)
    run(_JOB[0].feeds)
    return run


def _runs_per_second(name: str, threads: int, seconds: float) -> float:
    return 1 / statistics.mean(latencies(_loaded(name, threads), [_JOB[0].feeds], seconds))


def _adopt(job: Job) -> None:
    _JOB.append(job)


def processes(options: argparse.Namespace, scratch: Path) -> Rows:
    minilm = zoo.MODELS["minilm"]
    job = prepared(minilm.onnx(), minilm.make_feeds(1, 128), scratch)
    spawn = multiprocessing.get_context("spawn")
    with (
        ProcessPoolExecutor(1, spawn, _adopt, (job,)) as first,
        ProcessPoolExecutor(1, spawn, _adopt, (job,)) as second,
    ):

        def throughput(name: str, threads: int) -> float:
            work = partial(_runs_per_second, name, threads, options.seconds)
            return sum(future.result() for future in [first.submit(work), second.submit(work)])

        for name in RIVALS:
            # The first round loads the models, which the two do not finish together.
            shares = [throughput(name, 2) / throughput(name, 1) for _ in range(options.rounds + 1)]
            yield {"engine": name, "share_of_throughput_kept": statistics.median(shares[1:])}


def callers(options: argparse.Namespace, scratch: Path) -> Rows:
    minilm = zoo.MODELS["minilm"]
    requests = [minilm.make_feeds(1, length) for length in LENGTHS]
    job = prepared(minilm.onnx(), requests[0], scratch)
    runs = {name: load(name, job, 2) for name in RIVALS}
    random = np.random.default_rng(0)
    orders = [[requests[i] for i in random.permutation(len(requests))] for _ in range(CALLERS)]
    times: dict[str, list[float]] = {name: [] for name in RIVALS}
    with ThreadPoolExecutor(CALLERS) as threads:
        for _ in range(options.rounds):
            for name, run in runs.items():
                started = [threads.submit(latencies, run, each, options.seconds) for each in orders]
                times[name] += [seconds for caller in started for seconds in caller.result()]
    for name, seconds in times.items():
        yield {
            "engine": name,
            "runs_per_second": CALLERS / statistics.mean(seconds),
            "p99_ms": float(np.quantile(seconds, 0.99)) * 1e3,
        }


def main() -> None:
    measures = {measure.__name__: measure for measure in (calls, processes, callers)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--rounds", type=int, default=7, help="turns for each engine")
    parser.add_argument("--seconds", type=float, default=1.0, help="of each turn")
    parser.add_argument("--program", default=RELEASE / "bin" / "om2")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="om2-bench-") as scratch:
        for row in measures[options.measure](options, Path(scratch)):
            rounded = {k: round(v, 2) if isinstance(v, float) else v for k, v in row.items()}
            print(json.dumps(rounded), flush=True)


if __name__ == "__main__":
    main()
