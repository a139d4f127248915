"""What an engine's process does for gpu.py. A failure or a crash takes no other engine with it."""

import os
import signal
from functools import cache
from typing import Any

from measure import burst
from on_gpu.workload import Call, Engine, Workload

_WARM_UPS = 3
_engine: Any
_work: Workload


def _new_engine(name: str, work: Workload) -> Engine:
    if name.startswith("om2-"):
        from on_gpu.om2_engine import Om2

        return Om2(work, name.removeprefix("om2-"))
    from on_gpu import pytorch

    kinds = {"eager": pytorch.Eager, "cuda-graph": pytorch.Graphed, "compile": pytorch.Compiled}
    return kinds[name](work)


@cache
def _finishing_call(batch: int) -> Call:
    import torch

    call, synchronize = _engine.call_for(batch), torch.get_device_module(_work.device).synchronize

    def finish() -> Any:
        outputs = call()
        synchronize()
        return outputs

    for _ in range(_WARM_UPS):
        finish()
    return finish


def within(seconds: int, function: Any, *arguments: Any) -> Any:
    """Ends this process if the call takes longer."""
    signal.alarm(seconds)
    try:
        return function(*arguments)
    finally:
        signal.alarm(0)


def prepare(name: str, work: Workload) -> None:
    """All that is slow, while the other processes do the same."""
    global _engine, _work
    os.dup2(2, 1)  # Whatever a library prints stays out of the report.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "4")
    _engine, _work = _new_engine(name, work), work
    # Convolutions are chosen by timing them, which has to wait until the GPU is quiet.
    tunes_later = work.model == "resnet-50" and name != "compile"
    for batch in [max(work.batches) + 1] if tunes_later else work.batches:
        _finishing_call(batch)


def seconds_per_call(batch: int) -> float:
    call = _finishing_call(batch)
    return burst(lambda feeds: call(), {}, threads=1) / (_work.tokens if _work.generates else 1)


def error(batch: int) -> float:
    return float(_engine.error(batch))


def profile(batch: int, lines: int) -> str:
    return str(_engine.profile(batch, lines))


def card() -> str:
    import torch

    return f"{torch.cuda.get_device_name(_work.device)}, PyTorch {torch.__version__}"
