"""Inputs of decoders, whose caches come from really running the steps before."""

from pathlib import Path

import numpy as np

from zoo.inputs import Array, Feeds, tokens


def _run(file: Path, feeds: Feeds) -> Feeds:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(file, options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, feeds), strict=True))


def _empty_past(batch: int, layers: int, heads: int, kinds: tuple[str, ...]) -> Feeds:
    return {
        f"past_key_values.{layer}.{kind}{part}": np.zeros((batch, heads, 0, 64), np.float32)
        for layer in range(layers)
        for kind in kinds
        for part in ("key", "value")
    }


def _past_after(file: Path, feeds: Feeds) -> Feeds:
    return {
        name.replace("present", "past_key_values"): value
        for name, value in _run(file, feeds).items()
        if name.startswith("present")
    }


def causal_step(
    file: Path, repository: str, batch: int, past: int, new: int, *, layers: int, heads: int
) -> Feeds:
    """`new` tokens after `past` earlier ones."""
    ids = tokens(repository, 1, batch * (past + new))["input_ids"].reshape(batch, -1)

    def step(start: int, stop: int) -> Feeds:
        return {
            "input_ids": ids[:, start:stop].copy(),
            "attention_mask": np.ones((batch, stop), np.int64),
            "position_ids": np.tile(np.arange(start, stop), (batch, 1)),
        }

    cache = _empty_past(batch, layers, heads, kinds=("",))
    if past:
        cache = _past_after(file, step(0, past) | cache)
    return step(past, past + new) | cache


def merged_step(
    file: Path, source: Feeds, ids: Array, *, layers: int, heads: int, cached: bool
) -> Feeds:
    """A merged decoder's first step on `ids` or, if `cached`, its step on the last of them."""
    import onnx

    hidden = _run(file.with_name("encoder_model.onnx"), source)["last_hidden_state"]
    wanted = {value.name for value in onnx.load(file).graph.input}

    def step(start: int, stop: int, cache: Feeds) -> Feeds:
        feeds = cache | {
            "input_ids": ids[:, start:stop].copy(),
            "encoder_hidden_states": hidden,
            "use_cache_branch": np.array([start > 0]),
        }
        if "encoder_attention_mask" in wanted:
            feeds["encoder_attention_mask"] = source["attention_mask"]
        if "cache_position" in wanted:
            feeds["cache_position"] = np.arange(start, stop)
        return feeds

    batch, length = ids.shape
    empty = _empty_past(batch, layers, heads, kinds=("decoder.", "encoder."))
    if not cached:
        return step(0, length, empty)
    return step(length - 1, length, _past_after(file, step(0, length - 1, empty)))
