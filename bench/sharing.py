"""The memory and the disk that models take when they have weights in common.

examples:
  sharing.py family      ten BERT-base classifiers, compiled apart, in one C program; 5 GB disk
  sharing.py processes   eight processes running BERT-base, beside eight of ONNX Runtime
"""

import argparse
import json
import multiprocessing
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import psutil
from onnx import helper, numpy_helper

import zoo
from agreement import TOLERANCE, relative_error
from engines import ENGINES, RELEASE, Job

Rows = Iterator[dict[str, Any]]

POOLED = "pooler_output"
ROOT = Path(__file__).resolve().parent.parent


def megabytes(size: float) -> float:
    return round(size / 1e6, 1)


def disk_bytes(files: Iterable[Path]) -> int:
    return sum(file.stat().st_blocks * 512 for file in files)


def job_for(options: argparse.Namespace, scratch: Path, batch: int, length: int) -> Job:
    name = options.encoder
    file = zoo.MODELS[name].onnx() if name in zoo.MODELS else Path(name)
    inputs = onnx.load(file, load_external_data=False).graph.input
    feeds = {port.name: np.ones((batch, length), np.int64) for port in inputs}
    return Job(file, feeds, scratch, shapes={}, dims={}, target="native")


def classifier(encoder: Path, head: Any) -> bytes:
    model = onnx.load(encoder)
    for name, weight in (("head", head[:-1]), ("head_bias", head[-1])):
        model.graph.initializer.append(numpy_helper.from_array(weight, name))
    model.graph.node.append(helper.make_node("Gemm", [POOLED, "head", "head_bias"], ["scores"]))
    del model.graph.output[:]
    model.graph.output.append(helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, None))
    return bytes(model.SerializeToString())


def pooled_by_onnxruntime(job: Job) -> Any:
    session = ENGINES["onnxruntime"].module().InferenceSession(job.onnx)
    return session.run([POOLED], job.feeds)[0][0]


def build_in_turn(build: Path, scratch: Path) -> Path:
    libraries, program = build.resolve() / "lib", scratch / "in_turn"
    flags = ["-I", ROOT / "include", "-L", libraries, "-lom2", "-Xlinker", f"-rpath={libraries}"]
    subprocess.run(
        ["cc", ROOT / "bench" / "in_turn.c", "-o", program, *map(str, flags)], check=True
    )
    return program


def family(options: argparse.Namespace, scratch: Path) -> Rows:
    """A row for each place of the weights and each shape. Every score is checked."""
    om2 = ENGINES["om2"].module()
    program = build_in_turn(options.build, scratch)
    jobs = {shape: job_for(options, scratch, *shape) for shape in options.shapes}
    pooled = {shape: pooled_by_onnxruntime(job) for shape, job in jobs.items()}
    first = options.shapes[0]
    random = np.random.default_rng(0)
    heads = [  # The last row is the bias.
        random.standard_normal((len(pooled[first]) + 1, classes), np.float32)
        for classes in range(2, 2 + options.count)
    ]

    for place in ("in the archives", "external"):
        folder = scratch / place
        folder.mkdir()
        weights = folder / "weights" if place == "external" else None
        archives, on_disk = [], []
        for head in heads:
            archives.append(folder / f"{head.shape[1]}.om2")
            om2.compile(classifier(jobs[first].onnx, head), archives[-1], external_weights=weights)
            on_disk.append(disk_bytes(folder.rglob("*")))
        for shape in options.shapes:
            one, every = (
                json.loads(subprocess.check_output([program, *map(str, shape), *loaded]))
                for loaded in (archives[:1], archives)
            )
            for scores, head in zip(every["scores"], heads, strict=True):
                expected = pooled[shape] @ head[:-1] + head[-1]
                if relative_error(np.array(scores, np.float32), expected) > TOLERANCE:
                    sys.exit("om2 and ONNX Runtime disagree")
            users = [kernel["users"] for kernel in every["kernels"]]
            yield {
                "weights": place,
                "shape": shape,
                "pss_mb": [megabytes(one["pss"]), megabytes(every["pss"])],
                "pss_ratio": round(every["pss"] / one["pss"], 3),
                "disk_mb": [megabytes(on_disk[0]), megabytes(on_disk[-1])],
                "disk_ratio": round(on_disk[-1] / on_disk[0], 3),
                "kernels": [len(one["kernels"]), len(users)],
                "kernels_that_all_run_at_one_address": users.count(options.count),
            }


def serve(name: str, job: Job, parent: Connection) -> None:
    engine = ENGINES[name]
    run = engine.load(engine.module(), job, 1)
    run(job.feeds)
    parent.send("ready")
    parent.recv()


def joint_pss(name: str, job: Job, count: int) -> int:
    """Of whole processes, Python and NumPy included, each of which has loaded and run the model."""
    context = multiprocessing.get_context("spawn")
    servers = []
    for _ in range(count):
        ours, theirs = context.Pipe()
        process = context.Process(target=serve, args=(name, job, theirs), daemon=True)
        process.start()
        theirs.close()
        ours.recv()
        servers.append((process, ours))
    total = sum(psutil.Process(process.pid).memory_full_info().pss for process, _ in servers)
    for process, ours in servers:
        ours.send("stop")
        process.join()
    return int(total)


def processes(options: argparse.Namespace, scratch: Path) -> Rows:
    job = job_for(options, scratch, 1, 128)
    ENGINES["om2"].prepare(ENGINES["om2"].module(), job)
    ours, theirs = (joint_pss(name, job, options.count) for name in ("om2", "onnxruntime"))
    yield {
        "processes": options.count,
        "om2_pss_mb": megabytes(ours),
        "onnxruntime_pss_mb": megabytes(theirs),
        "ratio": round(ours / theirs, 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--encoder", default="bert-base", help=f"or an ONNX file with a {POOLED}")

    command = commands.add_parser("family", parents=[common])
    command.add_argument("--count", type=int, default=10)
    command.add_argument("--build", type=Path, default=RELEASE, help="has lib/libom2.so")
    command.add_argument(
        "--shapes",
        nargs="+",
        metavar="BATCHxLENGTH",
        type=lambda text: tuple(map(int, text.split("x"))),
        default=[(1, 128), (1, 512)],
    )
    command.set_defaults(measure=family)
    command = commands.add_parser("processes", parents=[common])
    command.add_argument("--count", type=int, default=8)
    command.set_defaults(measure=processes)

    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="om2-bench-") as scratch:
        for row in options.measure(options, Path(scratch)):
            print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
