"""om2, on the zoo's seeded ONNX files."""

from collections import defaultdict
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch

from agreement import relative_error
from engines import ENGINES
from on_gpu.tensors import greedy, on_device
from on_gpu.workload import Call, Workload
from zoo import seeded

om2 = ENGINES["om2"].module()


def _gears(work: Workload) -> list[dict[str, int]]:
    graph = onnx.load(seeded.MODELS[work.model].onnx(), load_external_data=False).graph
    axes = graph.input[0].type.tensor_type.shape.dim
    gears = []
    for batch in work.batches:
        shape = (batch, 1) if work.generates else work.feeds(batch)[graph.input[0].name].shape
        gears.append({a.dim_param: n for a, n in zip(axes, shape, strict=True) if a.dim_param})
    return gears


class Om2:
    def __init__(self, work: Workload, precision: str) -> None:
        self.work = work
        archive = work.scratch / f"{work.model}-{precision}.om2"
        om2.compile(
            seeded.MODELS[work.model].onnx(),
            archive,
            targets="cuda",
            precision=precision,
            state=seeded.STATE if work.generates else (),
            gears=_gears(work) if work.fixed else (),
        )
        self.model = om2.load(archive, device=work.device)

    def call_for(self, batch: int) -> Call:
        first = on_device(self.work.feeds(batch), self.work.device)
        if not self.work.generates:
            return lambda: self.model.run(first)
        later = [on_device(feeds, self.work.device) for feeds in self.work.later_steps(batch)]
        session = om2.Session(self.model)

        def next_token(feeds: dict[str, Any]) -> Any:
            return greedy(torch.from_dlpack(self.model.run(feeds, session=session)["logits"]))

        def generate() -> Any:
            session.truncate(0)
            token = next_token(first)
            for feeds in later:
                token = next_token(feeds | {"input_ids": token})
            return token

        return generate

    def error(self, batch: int) -> float:
        """Of the first output's first and last row, from ONNX Runtime's on the CPU."""
        feeds, rows = self.work.feeds(batch), sorted({0, batch - 1})
        outputs = self.model.run(feeds, session=om2.Session())
        name = self.model.outputs[0].name
        feeds = {key: value[rows] for key, value in feeds.items()}
        if self.work.generates:
            feeds = seeded.MODELS["gpt2"].make_feeds(len(rows), 0, 1) | feeds
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 2
        reference = onnxruntime.InferenceSession(seeded.MODELS[self.work.model].onnx(), options)
        return relative_error(np.asarray(outputs[name])[rows], reference.run([name], feeds)[0])

    def profile(self, batch: int, lines: int) -> str:
        """Of a run, or of a step of generation. Tasks that look alike share a line."""
        feeds, session = self.work.feeds(batch), om2.Session()
        if self.work.generates:
            self.model.run(feeds, session=session)
            feeds = self.work.later_steps(batch)[0]
        records: list[Any] = []
        for tracer in (om2.Tracer(on_profile=len), om2.Tracer(on_profile=records.append)):
            self.model.run(feeds, session=session.fork(), tracer=tracer)
        alike = defaultdict(list)
        for record in records:
            shapes = " ".join("x".join(map(str, output.shape)) for output in record.outputs)
            operators = ",".join(dict.fromkeys(node.type for node in record.nodes))
            alike[f"{record.kind} {record.algorithm} {shapes} {operators}"].append(record.seconds)
        total = sum(record.seconds for record in records)
        text = f"{self.work.model}, batch {batch}: {len(records)} tasks, {total * 1e6:.0f} us"
        for what, times in sorted(alike.items(), key=lambda item: -sum(item[1]))[:lines]:
            each = f"{len(times):3} x {np.mean(times) * 1e6:6.1f} us"
            text += f"\n{sum(times) / total:4.0%} {each}  {what[:70]}"
        return text
