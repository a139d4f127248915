"""Four of the zoo's models with seeded weights and inputs, for machines without a network.

`python -m zoo.seeded` makes them. Copy the cache's small *-skeleton folders to such a machine's
cache, and it needs neither the hub nor an exporter.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from zoo import catalog, inputs, skeletons
from zoo.cache import cached_folder
from zoo.inputs import Array, Feeds

#: How GPT-2's cache is kept in a session.
STATE = "past_key_values.*=present.*"
_VOCABULARY = 30000  # Every one of the models has this many tokens, or more.


def tokens(batch: int, length: int) -> Feeds:
    """The first row is full; each later one is shorter, and padded."""
    used = length - np.arange(batch)[:, None] * length // (2 * batch)
    mask = (np.arange(length) < used).astype(np.int64)
    ids = np.random.default_rng((batch, length)).integers(1, _VOCABULARY, (batch, length))
    return {"input_ids": ids * mask, "attention_mask": mask}


def bert_tokens(batch: int, length: int) -> Feeds:
    return inputs.with_token_types(tokens(batch, length))


def generation_step(ids: Array, past: int) -> Feeds:
    """A decoder's inputs, but for its cache, for `ids` after `past` earlier tokens."""
    batch, new = ids.shape
    return {
        "input_ids": ids,
        "attention_mask": np.ones((batch, past + new), np.int64),
        "position_ids": np.tile(np.arange(past, past + new), (batch, 1)),
    }


def decoder_step(
    batch: int, past: int, new: int, layers: int, heads: int, vocabulary: int = _VOCABULARY
) -> Feeds:
    """`new` tokens after a random cache of `past` positions."""
    random = np.random.default_rng((batch, past, new))
    shape = (batch, heads, past, 64)
    return generation_step(random.integers(vocabulary, size=(batch, new)), past) | {
        f"past_key_values.{layer}.{part}": random.standard_normal(shape, np.float32)
        for layer in range(layers)
        for part in ("key", "value")
    }


def _onnx(name: str) -> Path:
    def strip(folder: Path) -> None:
        skeletons.write(catalog.MODELS[name].onnx(), folder / "model.onnx")

    def fill(folder: Path) -> None:
        skeleton = cached_folder(f"{name}-skeleton", strip) / "model.onnx"
        skeletons.fill(skeleton, folder / "model.onnx")

    return cached_folder(f"{name}-seeded", fill) / "model.onnx"


_FEEDS: dict[str, Callable[..., Feeds]] = {
    "resnet-50": inputs.images,
    "minilm": bert_tokens,
    "bert-base": bert_tokens,
    "gpt2": partial(decoder_step, layers=12, heads=12),
}
MODELS = {
    name: catalog.Model(partial(_onnx, name), make_feeds, catalog.MODELS[name].cases)
    for name, make_feeds in _FEEDS.items()
}

if __name__ == "__main__":
    with ThreadPoolExecutor() as threads:
        print(*threads.map(_onnx, MODELS), sep="\n")
