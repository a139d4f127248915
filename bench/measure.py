"""How things are timed. A core's speed can swing within seconds, so engines take turns."""

import multiprocessing
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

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


def paired_figures(seconds: list[float], reference: list[float]) -> dict[str, Any]:
    """From bursts that took turns with the reference's, if there are any of those."""
    figures: dict[str, Any] = {"latency_ms": statistics.median(seconds) * 1e3}
    if reference:
        low, median, high = np.quantile(np.divide(reference, seconds), [0.25, 0.5, 0.75])
        figures |= {"speed": median, "speed_quartiles": [low, high]}
    return figures


def print_table(model: str, rows: list[dict[str, Any]], known: dict[str, tuple[str, str]]) -> None:
    """`known` has the title and the format of each column."""
    columns = {key: column for key, column in known.items() if any(key in row for row in rows)}
    print(f"\n{model}\n" + "  ".join(title for title, _ in columns.values()))
    for row in rows:
        cells = (
            (form.format(row[key]) if key in row else "").rjust(len(title))
            for key, (title, form) in columns.items()
        )
        print("  ".join(cells), flush=True)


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
