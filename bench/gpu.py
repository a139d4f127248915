"""Measures om2 on a GPU beside PyTorch in float16.

examples:
  gpu.py                                      four models at batch 1 and 32, beside every peer
  gpu.py bert-base --batches 8 --peers eager
  gpu.py gpt2 --peers --profile 10            om2 alone, and its ten costliest kinds of task
"""

import argparse
import json
import multiprocessing
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import Future, ProcessPoolExecutor, wait
from pathlib import Path
from typing import Any

from agreement import TOLERANCES
from measure import paired_figures, print_table
from on_gpu import worker
from on_gpu.workload import Workload
from zoo import seeded

REFERENCE = "eager"
PEERS = (REFERENCE, "cuda-graph", "compile")
COLUMNS = {
    "batch": ("batch", "{}"),
    "engine": ("    engine", "{}"),
    "error": ("  error", "{:.0e}"),
    "latency_ms": ("latency ms", "{:.3f}"),
    "speed": ("x eager's speed", "{:.2f}"),
    "speed_quartiles": ("  quartiles", "{0[0]:.2f}-{0[1]:.2f}"),
    "failure": ("failure", "{}"),
}


class Contestant:
    """An engine with one model, in a process of its own."""

    def __init__(self, engine: str, work: Workload, patience: int) -> None:
        self.engine, self.work, self.patience = engine, work, patience
        self.process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.prepared = self.start(worker.prepare, engine, work)

    def start(self, function: Any, *arguments: Any) -> Future[Any]:
        return self.process.submit(worker.within, self.patience, function, *arguments)

    def do(self, function: Any, *arguments: Any) -> Any:
        self.prepared.result()
        return self.start(function, *arguments).result()


def start_contestants(options: argparse.Namespace, scratch: Path) -> list[Contestant]:
    common = {key: getattr(options, key) for key in ("device", "sequence", "prompt", "tokens")}
    contestants = []
    for engine in [f"om2-{precision}" for precision in options.precisions] + options.peers:
        # torch.compile takes long for each shape, so those are spread over processes too.
        groups = (
            [[batch] for batch in options.batches] if engine == "compile" else [options.batches]
        )
        for model in options.models:
            for batches in groups:
                work = Workload(
                    model, tuple(batches), **common, fixed=options.fixed, scratch=scratch
                )
                contestants.append(Contestant(engine, work, options.patience))
    return contestants


def measure(rivals: list[Contestant], batch: int, rounds: int) -> list[dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {
        rival.engine: {"model": rival.work.model, "batch": batch, "engine": rival.engine}
        for rival in rivals
    }
    seconds = defaultdict(list)
    for turn in range(rounds):
        for rival in rivals[:: -1 if turn % 2 else 1]:
            row = rows[rival.engine]
            try:
                if "failure" not in row:
                    seconds[rival.engine].append(rival.do(worker.seconds_per_call, batch))
            except Exception as error:  # Whatever a peer raises, the others go on.
                print(f"{row}: {str(error.__cause__ or error)[-1000:]}", file=sys.stderr)
                row["failure"] = f"{type(error).__name__}: {error}".splitlines()[0][:100]
                seconds[rival.engine].clear()
    for engine, row in rows.items():
        if seconds[engine]:
            row |= paired_figures(seconds[engine], seconds[REFERENCE])
    return list(rows.values())


def check(ours: list[Contestant], rows: list[dict[str, Any]]) -> None:
    """Gives om2's rows their errors."""
    by_name = {(each.work.model, each.engine): each for each in ours}
    errors = [
        (row, by_name[row["model"], row["engine"]].start(worker.error, row["batch"]))
        for row in rows
        if (row["model"], row["engine"]) in by_name and "failure" not in row
    ]
    for row, error in errors:
        if failure := error.exception():
            row["failure"] = str(failure).splitlines()[0]
            continue
        row["error"] = error.result()
        if row["error"] > TOLERANCES[row["engine"].removeprefix("om2-")]:
            row["failure"] = "the results are wrong"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("models", nargs="*", default=list(seeded.MODELS), help=", ".join(seeded.MODELS))
    add("--batches", nargs="+", type=int, default=[1, 32])
    add("--precisions", nargs="*", choices=TOLERANCES, default=["f16"], help="om2's (default: f16)")
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="default: all")
    add("--fixed", action="store_true", help="give om2 a gear for each shape")
    add("--sequence", type=int, default=128, help="for MiniLM and BERT")
    add("--prompt", type=int, default=32, help="its length, for GPT-2")
    add("--tokens", type=int, default=64, help="how many GPT-2 generates")
    add("--rounds", type=int, default=5, help="bursts for each engine")
    add("--patience", type=int, default=600, help="seconds that an engine may take to compile")
    add("--profile", type=int, default=0, metavar="LINES", help="print om2's costliest tasks")
    add("--device", default="cuda:0")
    add("--json", type=Path, metavar="FILE", help="write the figures there too")
    options = parser.parse_args()
    if unknown := set(options.models) - set(seeded.MODELS):
        parser.error(f"'{unknown.pop()}' is not one of {', '.join(seeded.MODELS)}")
    counts = (options.rounds, options.sequence, options.prompt, options.tokens - 1)
    if min(*counts, *options.batches) < 1:
        parser.error("batches, lengths and --rounds must be at least 1, and --tokens at least 2")
    return options


def main() -> None:
    options = parse_options()
    with tempfile.TemporaryDirectory(prefix="om2-bench-") as scratch:
        contestants = start_contestants(options, Path(scratch))
        wait([each.prepared for each in contestants])
        ready = [each for each in contestants if not each.prepared.exception()]
        card = ready[0].do(worker.card) if ready else "No engine could start"
        rows = []
        for model in options.models:
            for batch in options.batches:
                rivals = [
                    c for c in contestants if c.work.model == model and batch in c.work.batches
                ]
                rows += measure(rivals, batch, options.rounds)
        ours = [each for each in contestants if each.engine not in PEERS]
        check(ours, rows)

        print(card)
        for model in options.models:
            title = model + (", for each token" if model == "gpt2" else "")
            print_table(title, [row for row in rows if row["model"] == model], COLUMNS)
        if options.json:
            options.json.write_text(json.dumps({"card": card, "rows": rows}, indent=2) + "\n")
        failed = {(row["model"], row["engine"]) for row in rows if "failure" in row}
        for each in ours if options.profile else []:
            for batch in options.batches if (each.work.model, each.engine) not in failed else []:
                print(
                    f"\n{each.engine}", each.do(worker.profile, batch, options.profile), flush=True
                )
        for each in contestants:
            each.process.shutdown(wait=False)
    sys.exit(any(engine not in PEERS for _, engine in failed))


if __name__ == "__main__":
    main()
