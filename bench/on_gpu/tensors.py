"""Every engine's inputs and outputs are PyTorch's tensors."""

from typing import Any

import torch

from zoo import Feeds


def on_device(feeds: Feeds, device: str) -> dict[str, Any]:
    return {name: torch.from_numpy(value).to(device) for name, value in feeds.items()}


def greedy(logits: Any) -> Any:
    return logits[:, -1].argmax(-1, keepdim=True)
