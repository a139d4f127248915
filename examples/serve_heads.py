"""Serves several fine-tuned classifiers, each an archive of its own, on one copy of their encoder.

Nothing tells om2 that they are related: it finds the equal weights and kernels by their content.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

import om2
from rank_sentences import Tokenise, fetch_model

#: For each task, its labels with their examples.
TASKS = {
    "topic": {
        "billing": ["I was charged twice.", "The invoice is wrong.", "Refund my payment."],
        "delivery": ["My parcel is late.", "Where is my order?", "The courier lost the box."],
        "account": ["I forgot my password.", "I cannot log in.", "Change my email address."],
    },
    "mood": {
        "pleased": ["Thank you, great service!", "I love it.", "That was wonderfully quick."],
        "angry": ["This is terrible.", "I am furious with you.", "The worst service ever!"],
    },
    "form": {
        "question": ["Can you help me?", "When does it arrive?", "Why is that so?"],
        "statement": ["It came on Monday.", "I have moved house.", "The box is blue."],
    },
}
MESSAGES = ["Can you help me reset my password?", "Terrible service, I was charged twice."]


def run(model: om2.Model, tokens: list[int]) -> dict[str, Any]:
    ids = np.array([tokens])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    return model.run({port.name: inputs[port.name] for port in model.inputs})


def fit_head(encoder: om2.Model, tokenise: Tokenise, labels: dict[str, list[str]]) -> Any:
    """The matrix from a text's mean vector to its labels' scores, by least squares."""
    texts = [text for examples in labels.values() for text in examples]
    vectors = [run(encoder, tokenise(text))["last_hidden_state"][0].mean(0) for text in texts]
    wanted = [[text in examples for examples in labels.values()] for text in texts]
    return np.linalg.lstsq(np.array(vectors), np.array(wanted, np.float32))[0]


def with_head(encoder: Path, head: Any) -> bytes:
    """A whole classifier, as a training script would export it."""
    model = onnx.load(encoder)
    model.graph.initializer.append(numpy_helper.from_array(head, "head"))
    model.graph.node.extend(
        [
            helper.make_node("ReduceMean", ["last_hidden_state"], ["mean"], axes=[1], keepdims=0),
            helper.make_node("MatMul", ["mean", "head"], ["scores"]),
        ]
    )
    del model.graph.output[:]
    model.graph.output.append(helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, None))
    return bytes(model.SerializeToString())


def train_and_compile(folder: Path, onnx_file: Path, tokenise: Tokenise) -> None:
    weights = folder / "weights"
    om2.compile(onnx_file, folder / "encoder.om2", targets="native", external_weights=weights)
    encoder = om2.load(folder / "encoder.om2")
    for task, labels in TASKS.items():
        model = with_head(onnx_file, fit_head(encoder, tokenise, labels))
        summary = om2.compile(
            {task: model}, folder / f"{task}.om2", targets="native", external_weights=weights
        )
        print(f"Compiled {task}.om2, with {summary.weight_bytes / 1e6:.1f} MB of weights")
    on_disk = sum(file.stat().st_size for file in weights.iterdir())
    print(f"Their weights take {on_disk / 1e6:.1f} MB on disk")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the archives and their weights go")
    parser.add_argument("messages", nargs="*", default=MESSAGES)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    onnx_file, tokenise = fetch_model(options.folder)
    train_and_compile(options.folder, onnx_file, tokenise)

    models = {task: om2.load(options.folder / f"{task}.om2") for task in TASKS}
    weights = om2.stats().weights
    print(f"Loaded {weights.bytes / 1e6:.1f} MB and saved {weights.bytes_saved / 1e6:.1f} MB\n")
    for message in options.messages:
        labels = [
            list(TASKS[task])[run(model, tokenise(message))["scores"].argmax()]
            for task, model in models.items()
        ]
        print(f"{message}  ->  {', '.join(labels)}")


if __name__ == "__main__":
    main()
