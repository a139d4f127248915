"""PyTorch in float16, on transformers' networks with random weights."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import transformers

from on_gpu.tensors import greedy, on_device
from on_gpu.workload import Call, Workload

_WARM_UPS = 3


def _network(name: str) -> Any:
    if name == "resnet-50":
        config = transformers.ResNetConfig(num_labels=1000)
        network = transformers.ResNetForImageClassification(config)
        return network.to(memory_format=torch.channels_last)
    if name == "gpt2":
        return transformers.GPT2LMHeadModel(transformers.GPT2Config(attn_implementation="sdpa"))
    if name == "bert-base":
        return transformers.BertModel(transformers.BertConfig(attn_implementation="sdpa"))
    config = transformers.BertConfig(
        hidden_size=384, num_hidden_layers=6, intermediate_size=1536, attn_implementation="sdpa"
    )
    return transformers.BertModel(config, add_pooling_layer=False)


def _captured(call: Call) -> Call:
    """The same work as one CUDA graph."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(_WARM_UPS):
            call()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side, capture_error_mode="relaxed"):
        result = call()

    def replay(_holds_the_inputs: Call = call) -> Any:
        graph.replay()
        return result

    return replay


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    compiled = torch.compile(function, mode="reduce-overhead", dynamic=False)

    def step(*arguments: Any, **named: Any) -> Any:
        torch.compiler.cudagraph_mark_step_begin()
        return compiled(*arguments, **named)

    return step


class Eager:
    def __init__(self, work: Workload) -> None:
        torch.backends.cudnn.benchmark = True
        self.work = work
        with torch.device(work.device):
            self.network = _network(work.model).half().eval().requires_grad_(False)

    def call_for(self, batch: int) -> Call:
        call = self.generation(batch) if self.work.generates else self.forward(batch, self.network)
        inferring: Call = torch.inference_mode()(call)
        return inferring

    def forward(self, batch: int, network: Any) -> Call:
        feeds = on_device(self.work.feeds(batch), self.work.device)
        if (pixels := feeds.get("pixel_values")) is not None:
            feeds["pixel_values"] = pixels.half().contiguous(memory_format=torch.channels_last)
        return lambda: network(**feeds)

    def steps(self, batch: int) -> list[dict[str, Any]]:
        steps = [self.work.feeds(batch), *self.work.later_steps(batch)]
        return [on_device(feeds, self.work.device) for feeds in steps]

    def next_token(self, cache: Any, feeds: dict[str, Any]) -> Any:
        return greedy(self.network(**feeds, past_key_values=cache, logits_to_keep=1).logits)

    def generation(self, batch: int) -> Call:
        prompt, *later = self.steps(batch)

        def generate() -> Any:
            cache = transformers.DynamicCache()
            token = self.next_token(cache, prompt)
            for feeds in later:
                token = self.next_token(cache, feeds | {"input_ids": token})
            return token

        return generate

    def static_generation(
        self, batch: int, wrap_prefill: Callable[[Call], Call], wrap_step: Callable[..., Any]
    ) -> Call:
        """With a cache of full length, so that shapes and addresses never change."""
        length = self.work.prompt + self.work.tokens
        cache = transformers.StaticCache(config=self.network.config, max_cache_len=length)
        prompt, *later = steps = self.steps(batch)
        for feeds in steps:
            positions = feeds["position_ids"]
            unseen = torch.arange(length, device=positions.device) > positions[:, None, :, None]
            feeds["attention_mask"] = unseen.half() * torch.finfo(torch.half).min
            feeds["cache_position"] = positions[0].clone()

        def first_token() -> Any:
            cache.reset()
            return self.next_token(cache, prompt)

        prefill, step = wrap_prefill(first_token), partial(wrap_step(self.next_token), cache)

        def generate() -> Any:
            token = prefill()
            for feeds in later:
                token = step(feeds | {"input_ids": token})
            return token

        return generate


class Graphed(Eager):
    """A whole call is one CUDA graph, and so is a whole generation."""

    def call_for(self, batch: int) -> Call:
        with torch.inference_mode():
            if self.work.generates:
                return _captured(self.static_generation(batch, lambda f: f, lambda f: f))
            return _captured(self.forward(batch, self.network))


class Compiled(Eager):
    """torch.compile, with its own CUDA graphs. The prompt's run is eager, but captured."""

    def call_for(self, batch: int) -> Call:
        def compiled_step(next_token: Callable[..., Any]) -> Callable[..., Any]:
            step = _compiled(next_token)
            return lambda *arguments: step(*arguments).clone()  # The next step overwrites it.

        torch.set_grad_enabled(False)
        if self.work.generates:
            return self.static_generation(batch, _captured, compiled_step)
        return self.forward(batch, _compiled(self.network))
