"""Convolutional networks with seeded weights, for those that the hub does not serve."""

from collections.abc import Callable
from typing import Any

import torch
import torchvision
import transformers
from torch import nn

from zoo.inputs import pink_noise


class UNet(nn.Module):  # type: ignore[misc]  # PyTorch is not type-checked.
    """Ronneberger's, with padded convolutions, BatchNorm, and half its channels."""

    WIDTHS = (32, 64, 128, 256, 512)

    def __init__(self, classes: int = 2) -> None:
        super().__init__()
        narrow, wide = self.WIDTHS[:-1], self.WIDTHS[1:]
        self.down = nn.ModuleList(map(self.block, (3, *narrow), self.WIDTHS))
        self.grow = nn.ModuleList(
            nn.ConvTranspose2d(a, b, 2, stride=2) for a, b in zip(wide, narrow, strict=True)
        )
        self.up = nn.ModuleList(map(self.block, wide, narrow))
        self.head = nn.Conv2d(narrow[0], classes, 1)

    @staticmethod
    def block(before: int, after: int) -> Any:
        layers = []
        for channels in (before, after):
            convolution = nn.Conv2d(channels, after, 3, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(after), nn.ReLU()]
        return nn.Sequential(*layers)

    def forward(self, x: Any) -> Any:
        skipped = []
        for block in self.down[:-1]:
            skipped.append(block(x))
            x = nn.functional.max_pool2d(skipped[-1], 2)
        x = self.down[-1](x)
        for level in reversed(range(len(skipped))):
            x = self.up[level](torch.cat([skipped[level], self.grow[level](x)], dim=1))
        return self.head(x)


class Logits(nn.Module):  # type: ignore[misc]
    """Gives a plain network the interface of those in transformers."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixel_values: Any) -> dict[str, Any]:
        return {"logits": self.network(pixel_values)}


def _mobilenet_v2() -> Any:
    config = transformers.MobileNetV2Config(num_labels=1000, tf_padding=False)
    return transformers.MobileNetV2ForImageClassification(config)


_ARCHITECTURES: dict[str, Callable[[], Any]] = {
    "mobilenet-v2": _mobilenet_v2,
    "efficientnet-b0": lambda: Logits(torchvision.models.efficientnet_b0(stochastic_depth_prob=0)),
    "u-net": lambda: Logits(UNet()),
}


def seeded(name: str) -> Any:
    """BatchNorm is calibrated on pictures; without that, the output would not depend on them."""
    torch.manual_seed(0)
    model = _ARCHITECTURES[name]()
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            nn.init.uniform_(layer.weight, 0.5, 1.5)
            nn.init.normal_(layer.bias, mean=1.0, std=0.5)
    with torch.no_grad():
        model.train()(torch.from_numpy(pink_noise(8, 3, 224, 224)))
    return model
