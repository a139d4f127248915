"""Measures om2 beside ONNX Runtime and OpenVINO, after checking that they agree.

examples:
  compare.py                                  the whole suite, everything
  compare.py minilm --quick                   latency beside ONNX Runtime, in a few seconds
  compare.py minilm:8x128 --threads 2         a named model, at a shape of your choice
  compare.py my.onnx --dim batch=1 --dim sequence=64 --fixed
"""

import argparse
import json
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

import zoo
from agreement import TOLERANCE, relative_error
from engines import ENGINES, Job
from measure import burst, fresh_start, paired_figures, print_table
from peak import PeakMeter, count_multiply_adds

REFERENCE = "onnxruntime"
METRICS = ("latency", "peak", "startup")
STARTS = 3
SUITE: tuple[str, ...] = (
    "resnet-50",
    "mobilenet-v2",
    "efficientnet-b0",
    "vit-base",
    "u-net:1x320x320",
)
SUITE += ("minilm:1x16", "minilm:1x128", "minilm:8x128", "bert-base:1x128", "whisper-tiny-encoder")

#: What was measured for each engine.
Figures = dict[str, dict[str, Any]]


def declared_inputs(file: Path) -> dict[str, Any]:
    import onnx

    graph = onnx.load(file, load_external_data=False).graph
    weights = {tensor.name for tensor in graph.initializer}
    return {v.name: v.type.tensor_type for v in graph.input if v.name not in weights}


def made_up_feeds(file: Path, options: argparse.Namespace) -> zoo.Feeds:
    """Normal floats, and ones for the rest, which suit both masks and indices."""
    from onnx.helper import tensor_dtype_to_np_dtype

    random = np.random.default_rng(0)
    dims, shapes, feeds = dict(options.dim), dict(options.shape), {}
    for name, tensor in declared_inputs(file).items():
        shape = [
            axis.dim_value if axis.dim_value > 0 else dims.get(axis.dim_param, [1])[0]
            for axis in tensor.shape.dim
        ]
        shape = shapes.get(name, shape)
        dtype = tensor_dtype_to_np_dtype(tensor.elem_type)
        values = random.standard_normal(shape) if dtype.kind == "f" else np.ones(shape)
        feeds[name] = np.asarray(values, dtype)
    return feeds


def make_job(model: str, options: argparse.Namespace, scratch: Path) -> Job:
    name, _, shape = model.partition(":")
    entry = zoo.MODELS.get(name)
    file = entry.onnx() if entry else Path(model)
    if options.inputs:
        feeds = dict(np.load(options.inputs))
    elif entry and not (options.dim or options.shape):
        case = map(int, shape.split("x")) if shape else entry.cases[options.case]
        feeds = entry.make_feeds(*case)
    else:
        feeds = made_up_feeds(file, options)
    shapes, dims = {}, {}
    if options.fixed:
        shapes = {name: value.shape for name, value in feeds.items()}
        dims = {
            axis.dim_param: extent
            for name, tensor in declared_inputs(file).items()
            for axis, extent in zip(tensor.shape.dim, shapes[name], strict=False)
            if axis.dim_param
        }
    return Job(file, feeds, scratch, shapes, dims, options.target)


def check_engines(job: Job, options: argparse.Namespace) -> dict[str, float]:
    """Each engine's error. Any but om2 that cannot run the model is left out, with a note."""
    reference = ENGINES[REFERENCE]
    expected = list(reference.load(reference.module(), job, max(options.threads))(job.feeds))
    errors = {REFERENCE: 0.0}
    for name in (name for name in options.engines if name != REFERENCE):
        engine = ENGINES[name]
        try:
            engine.prepare(engine.module(), job)
            run = engine.load(engine.module(), job, max(options.threads))
            pairs = zip(run(job.feeds), expected, strict=True)
            errors[name] = max(relative_error(*pair) for pair in pairs)
        except RuntimeError as error:
            if ENGINES[name].is_ours:
                raise
            print(f"{name} cannot run {job.onnx}: {str(error).strip()[-200:]}", file=sys.stderr)
    for name, gap in errors.items():
        if ENGINES[name].is_ours and gap > options.tolerance:
            sys.exit(f"{job.onnx}: {name} is {gap:.1e} from ONNX Runtime, so nothing was timed")
    return errors


def latencies(job: Job, names: list[str], threads: int, rounds: int, *, peak: bool) -> Figures:
    runs = {name: ENGINES[name].load(ENGINES[name].module(), job, threads) for name in names}
    meter = PeakMeter(job.scratch) if peak else None
    work = count_multiply_adds(job.onnx, job.feeds, job.scratch) if peak else 0
    seconds, shares = defaultdict(list), defaultdict(list)
    for run in runs.values():
        run(job.feeds)
    for turn in range(rounds):
        for name in names[:: -1 if turn % 2 else 1]:
            seconds[name].append(burst(runs[name], job.feeds, threads))
            if meter:
                rate = meter.multiply_adds_per_second(threads)
                shares[name].append(work / seconds[name][-1] / rate)
    figures: Figures = {}
    peers = [seconds[name] for name in names if not ENGINES[name].is_ours]
    fastest = min(peers, key=statistics.median)
    for name in names:
        figures[name] = paired_figures(seconds[name], fastest)
        if meter:
            figures[name]["share_of_peak"] = statistics.median(shares[name])
    return figures


def startups(job: Job, names: list[str], threads: int) -> Figures:
    turns = [{name: fresh_start(name, job, threads) for name in names} for _ in range(STARTS)]
    return {
        name: {key: statistics.median(turn[name][key] for turn in turns) for key in turns[0][name]}
        for name in names
    }


def measure(model: str, options: argparse.Namespace) -> list[dict[str, Any]]:
    rows = []
    with tempfile.TemporaryDirectory(prefix="om2-bench-") as scratch:
        job = make_job(model, options, Path(scratch))
        errors = check_engines(job, options)
        steady = [name for name in errors if not ENGINES[name].startup_only]
        for threads in options.threads:
            parts = []
            if {"latency", "peak"} & set(options.metrics):
                peak = "peak" in options.metrics
                parts.append(latencies(job, steady, threads, options.rounds, peak=peak))
            if "startup" in options.metrics:
                parts.append(
                    startups(job, [name for name in errors if not name.startswith("om2-")], threads)
                )
            for name in sorted(errors):
                row = {"model": model, "threads": threads, "engine": name, "error": errors[name]}
                for part in parts:
                    row |= part.get(name, {})
                rows.append(row)
    return rows


COLUMNS = {
    "threads": ("threads", "{}"),
    "engine": ("         engine", "{}"),
    "error": ("  error", "{:.0e}"),
    "latency_ms": ("latency ms", "{:.3f}"),
    "speed": ("x faster peer", "{:.2f}"),
    "speed_quartiles": ("  quartiles", "{0[0]:.2f}-{0[1]:.2f}"),
    "share_of_peak": ("of peak", "{:.0%}"),
    "load_ms": ("load ms", "{:.1f}"),
    "first_result_ms": ("first result ms", "{:.1f}"),
    "private_mb": ("private MB", "{:.0f}"),
}


def summarise(rows: list[dict[str, Any]], threads: int) -> dict[str, Any]:
    """om2's leads over the best peer for each model and measure, as geometric means."""
    by_model: dict[str, Figures] = defaultdict(dict)
    for row in rows:
        if row["threads"] == threads:
            by_model[row["model"]][row["engine"]] = row
    leads = defaultdict(list)
    for engines in by_model.values():
        ours = engines.get("om2", {})
        peers = [row for name, row in engines.items() if not ENGINES[name].is_ours]
        if "speed" in ours:
            leads["speed"].append(ours["speed"])
            if "om2-fixed" in engines:
                leads["of_fixed"].append(ours["speed"] / engines["om2-fixed"]["speed"])
            if "om2-tuned" in engines:
                leads["tuned"].append(engines["om2-tuned"]["speed"])
        for key in ours.keys() & {"load_ms", "first_result_ms", "private_mb"}:
            leads[key].append(min(row[key] for row in peers) / max(ours[key], 0.1))
    summary = {key: statistics.geometric_mean(values) for key, values in leads.items()}
    least = {f"least_{key}": min(leads[key]) for key in leads.keys() & {"speed", "of_fixed"}}
    return {"threads": threads} | summary | least


SUMMARY = {
    "threads": ("threads", "{}"),
    "speed": ("speed", "{:.2f}"),
    "least_speed": ("least", "{:.2f}"),
    "of_fixed": ("of om2-fixed's", "{:.2f}"),
    "least_of_fixed": ("least", "{:.2f}"),
    "tuned": ("tuned", "{:.2f}"),
    "load_ms": (" load", "{:.1f}"),
    "first_result_ms": ("first result", "{:.1f}"),
    "private_mb": ("private memory", "{:.1f}"),
}


def extents(text: str) -> tuple[str, list[int]]:
    name, value = text.rsplit("=", 1)
    return name, [int(extent) for extent in value.split("x")]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add(
        "models",
        nargs="*",
        default=SUITE,
        help=f"ONNX files, or NAME[:SHAPE] of {', '.join(zoo.MODELS)}",
    )
    add("--engines", nargs="+", choices=ENGINES, help="beside ONNX Runtime (default: all)")
    add("--metrics", nargs="+", choices=METRICS, help="default: all")
    add("--threads", nargs="+", type=int, help="default: 1 2")
    add("--rounds", type=int, help="bursts for each engine (default: 11)")
    add("--quick", action="store_true", help="by default only om2, latency, 1 thread, 5 rounds")
    add("--fixed", action="store_true", help="tell every engine the shapes ahead of time")
    add("--case", type=int, choices=range(3), default=0, help="which of a named model's shapes")
    add("--inputs", metavar="FILE.npz", help="the inputs (default for a file: made up)")
    add("--shape", metavar="INPUT=1x3x8", type=extents, action="append", default=[])
    add("--dim", metavar="AXIS=N", type=extents, action="append", default=[], help="default: 1")
    add("--target", default="native", help="for om2")
    add("--tolerance", type=float, default=TOLERANCE, help="of each output's largest magnitude")
    add("--json", action="store_true")
    if parser.parse_args().quick:
        parser.set_defaults(engines=["om2"], metrics=["latency"], threads=[1], rounds=5)
    else:
        parser.set_defaults(engines=list(ENGINES), metrics=METRICS, threads=[1, 2], rounds=11)
    options = parser.parse_args()
    for model in options.models:
        if model.partition(":")[0] not in zoo.MODELS and not Path(model).is_file():
            parser.error(f"'{model}' is neither a file nor one of {', '.join(zoo.MODELS)}")
    if min(options.rounds, *options.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    return options


def main() -> None:
    options = parse_options()
    rows = []
    for model in options.models:
        rows += (own := measure(model, options))
        if not options.json:
            print_table(model, own, COLUMNS)
    if options.json:
        print(json.dumps(rows, indent=2))
    elif len(options.models) > 1:
        summaries = [summarise(rows, threads) for threads in options.threads]
        print_table("om2's lead over the best peer, as geometric means", summaries, SUMMARY)


if __name__ == "__main__":
    main()
