"""Compiles all-MiniLM-L6-v2, and ranks a few sentences by their similarity to a query."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import om2
import spelling_model

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
QUERY = "How do I make my program start faster?"
SENTENCES = [
    "The cat slept in the sun all afternoon.",
    "Compiling ahead of time makes a program start quickly.",
    "Knead the dough until it is smooth and elastic.",
    "Lazy loading cuts an application's launch time.",
    "The night train to Vienna leaves at nine.",
]

Tokenise = Callable[[str], list[int]]


def fetch_model(folder: Path) -> tuple[Path, Tokenise]:
    try:
        onnx_file = Path(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
        tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    except OSError as error:
        print(f"The Hugging Face hub cannot be reached ({type(error).__name__}).")
        print("Using a small model made here instead, which compares spelling and not meaning.")
        return spelling_model.save(folder / "spelling.onnx"), spelling_model.tokenise
    print(f"Model: {REPOSITORY}")
    tokenizer.no_padding()
    return onnx_file, lambda text: list(tokenizer.encode(text).ids)


def embed(model: om2.Model, sentences: list[list[int]]) -> Any:
    """A unit vector for each sentence: the mean of its tokens' vectors."""
    ids = np.zeros((len(sentences), max(map(len, sentences))), np.int64)
    mask = np.zeros_like(ids)
    for row, tokens in enumerate(sentences):
        ids[row, : len(tokens)], mask[row, : len(tokens)] = tokens, 1
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    outputs = model.run({port.name: inputs[port.name] for port in model.inputs})
    sums = (outputs["last_hidden_state"] * mask[..., None]).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the archive goes")
    parser.add_argument("query", nargs="?", default=QUERY)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)

    onnx_file, tokenise = fetch_model(options.folder)
    archive = options.folder / "sentences.om2"
    summary = om2.compile(onnx_file, archive)
    print(f"Compiled {archive} in {summary.seconds:.1f} s: {summary.archive_bytes / 1e6:.0f} MB")

    sentences = [tokenise(text) for text in [options.query, *SENTENCES]]
    start = time.perf_counter()
    model = om2.load(archive)
    loaded = time.perf_counter()
    vectors = embed(model, sentences)
    done = time.perf_counter()

    print(f"\n{options.query}")
    for score, text in sorted(zip(vectors[1:] @ vectors[0], SENTENCES, strict=True), reverse=True):
        print(f"{score:7.3f}  {text}")
    print(f"\nLoaded in {(loaded - start) * 1e3:.1f} ms, with kernels for {model.target}")
    print(f"Ran {len(sentences)} sentences in {(done - loaded) * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
