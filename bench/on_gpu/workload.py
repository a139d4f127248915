"""The work that every engine is given."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from zoo import Feeds, seeded

#: Starts one call's work on the device, where its inputs are and its outputs stay.
Call = Callable[[], Any]


@dataclass(frozen=True)
class Workload:
    model: str
    batches: tuple[int, ...]
    device: str
    sequence: int
    prompt: int
    tokens: int
    fixed: bool
    scratch: Path

    @property
    def generates(self) -> bool:
        return self.model == "gpt2"

    def feeds(self, batch: int) -> Feeds:
        """Those of the only run, or of the prompt."""
        if self.generates:
            return seeded.generation_step(seeded.tokens(batch, self.prompt)["input_ids"], 0)
        lengths = [] if self.model == "resnet-50" else [self.sequence]
        return seeded.MODELS[self.model].make_feeds(batch, *lengths)

    def later_steps(self, batch: int) -> list[Feeds]:
        """For each token after the first. Their input_ids stand for the token before."""
        pasts = range(self.prompt, self.prompt + self.tokens - 1)
        return [seeded.generation_step(np.zeros((batch, 1), np.int64), past) for past in pasts]


class Engine(Protocol):
    def call_for(self, batch: int) -> Call: ...
