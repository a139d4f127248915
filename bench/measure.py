"""How things are timed. A core's speed can swing within seconds, so engines take turns."""

import multiprocessing
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from engines import ENGINES, Job, Run
from zoo import Feeds

BURST_SECONDS = 0.1
SPIN_SECONDS = 0.06  # Longer than any of the engines' idle threads keep spinning.


def burst(run: Run, feeds: Feeds, threads: int) -> float:
    """The median seconds per run over a short burst, whose first run only warms the caches."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < BURST_SECONDS:
        start = time.perf_counter()
        run(feeds)
        times.append(time.perf_counter() - start)
    if threads > 1:
        time.sleep(SPIN_SECONDS)
    return statistics.median(times[1:])


def private_megabytes() -> float:
    rollup = Path("/proc/self/smaps_rollup").read_text()
    return int(re.findall(r"^Anonymous:\s*(\d+) kB", rollup, re.MULTILINE)[0]) * 1024 / 1e6


def _start(name: str, job: Job, threads: int) -> dict[str, float]:
    engine = ENGINES[name]
    module = engine.module()
    before = private_megabytes()
    start = time.perf_counter()
    run = engine.load(module, job, threads)
    loaded = time.perf_counter()
    run(job.feeds)
    answered = time.perf_counter()
    return {
        "load_ms": (loaded - start) * 1e3,
        "first_result_ms": (answered - start) * 1e3,
        "private_mb": private_megabytes() - before,
    }


def fresh_start(name: str, job: Job, threads: int) -> dict[str, float]:
    """Loads and runs once in a new process, counting from after its imports."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_start, name, job, threads).result()
