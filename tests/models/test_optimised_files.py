"""Files that ONNX Runtime's optimisers wrote, with their com.microsoft operators."""

import onnx
import onnxruntime
import pytest

import om2
import zoo
from agreement import TOLERANCE, relative_error


def save_from_session(source, saved):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(saved)
    onnxruntime.InferenceSession(source, options)


def save_from_transformer_tool(source, saved):
    from onnxruntime.transformers.optimizer import optimize_model

    optimize_model(str(source), "bert", opt_level=0).save_model_to_file(str(saved))


@pytest.mark.parametrize(
    ("save", "operator"),
    [
        (save_from_session, "BiasGelu"),
        pytest.param(save_from_transformer_tool, "Attention", marks=pytest.mark.full),
    ],
)
def test_optimised_minilm_agrees_with_the_original(save, operator, archive):
    model, saved = zoo.MODELS["minilm"], archive.with_name("optimised.onnx")
    save(model.onnx(), saved)
    assert ("com.microsoft", operator) in {
        (n.domain, n.op_type) for n in onnx.load(saved).graph.node
    }
    om2.compile(saved, archive, targets="native")
    compiled, original = om2.load(archive), onnxruntime.InferenceSession(model.onnx())
    for feeds in model.inputs():
        for got, wanted in zip(
            compiled.run(feeds).values(), original.run(None, feeds), strict=True
        ):
            assert relative_error(got, wanted) <= TOLERANCE
