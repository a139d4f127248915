"""Generates text for two conversations on one loaded model, each with its cache in a session.

It exports the model with optimum, which `scripts/setup --full` installs in .venv-full.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import file_exists
from transformers import AutoTokenizer

import om2

CHAT_MODEL, PLAIN_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"
MOST_TOKENS = 40
TURNS = [
    ("A", "What is the capital of France?"),
    ("B", "What is the largest planet in the solar system?"),
    ("A", "Which river flows through that city?"),
    ("B", "What is that planet made of?"),
]


class Conversation:
    def __init__(self, model: om2.Model, tokenizer: Any) -> None:
        self.model, self.tokenizer = model, tokenizer
        self.session = om2.Session(model)
        self.messages: list[dict[str, str]] = []
        self.cached: list[int] = []  # The tokens whose keys and values the session holds.

    def feed(self, tokens: list[int]) -> int:
        """Runs only the new tokens, and gives the likeliest next one."""
        start, end = len(self.cached), len(self.cached) + len(tokens)
        inputs = {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, end), np.int64),
            "position_ids": np.arange(start, end)[None],
        }
        logits = self.model.run(inputs, session=self.session)["logits"]
        self.cached += tokens
        return int(logits[0, -1].argmax())

    def prompt(self) -> list[int]:
        if self.tokenizer.chat_template is None:
            return list(self.tokenizer.encode("\n".join(m["content"] for m in self.messages)))
        return list(self.tokenizer.apply_chat_template(self.messages, add_generation_prompt=True))

    def reply(self, text: str) -> list[int]:
        self.messages.append({"role": "user", "content": text})
        prompt = self.prompt()
        # Text may be tokenised otherwise than it was generated: keep the part that agrees.
        while self.cached != prompt[: len(self.cached)]:
            self.cached.pop()
        self.session.truncate(len(self.cached))
        answer: list[int] = []
        token = self.feed(prompt[len(self.cached) :])
        while token != self.tokenizer.eos_token_id and len(answer) < MOST_TOKENS:
            answer.append(token)
            token = self.feed([token])
        self.messages.append({"role": "assistant", "content": self.tokenizer.decode(answer)})
        return answer


def export(folder: Path) -> None:
    from optimum.exporters.onnx import main_export

    repository = CHAT_MODEL if file_exists(CHAT_MODEL, "config.json") else PLAIN_MODEL
    main_export(repository, folder, task="text-generation-with-past", do_validation=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the export and the archive go")
    parser.add_argument("--export", type=Path, help="a folder that optimum has exported to already")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    source = options.export or options.folder
    if not (source / "model.onnx").exists():
        export(source)

    archive = options.folder / "model.om2"
    om2.compile(source / "model.onnx", archive, state="past_key_values.*=present.*")
    model, tokenizer = om2.load(archive), AutoTokenizer.from_pretrained(source)
    conversations = {name: Conversation(model, tokenizer) for name in "AB"}
    start, count = time.perf_counter(), 0
    for name, text in TURNS:
        answer = conversations[name].reply(text)
        count += len(answer)
        print(f"{name}> {text}\n{name}: {tokenizer.decode(answer)}\n")
    print(f"{count} tokens in {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
