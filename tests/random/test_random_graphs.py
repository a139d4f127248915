"""om2 with all passes, om2 without the optional ones and ONNX Runtime agree on random graphs.

A failure leaves its model in the test's folder; `-k 'seed_17]' --full` runs one seed again.
"""

import re
from collections import Counter

import onnx
import pytest
from graph_draft import differences
from graph_steps import random_graph

import om2

QUICK, ALL = 24, 2000
OPTIMISED = 200  # The later graphs are built at -O0: the C++ compiler takes nearly all the time.
PRIMITIVES = {"map", "reduce", "matmul", "conv", "normalise", "attention", "concat", "scatter"}
PRIMITIVES |= {"call", "guard", "read", "if", "loop"}
SEEDS = [
    pytest.param(seed, id=f"seed_{seed}", marks=[pytest.mark.full] if seed >= QUICK else [])
    for seed in range(ALL)
]


def choose_toolchain(seed, monkeypatch):
    if seed >= OPTIMISED:
        monkeypatch.setenv("OM2_CXXFLAGS", "-O0")
    monkeypatch.setenv("OM2_CXX", "clang++" if seed % 2 else "g++")


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph(seed, tmp_path, tally, monkeypatch):
    choose_toolchain(seed, monkeypatch)
    model, runs = random_graph(seed)
    source = tmp_path / "model.onnx"
    onnx.save(model, source)
    for skipped in ([], ["all"]):
        archive = tmp_path / "model.om2"
        summary = om2.compile(source, archive, targets="native", skip_passes=skipped)
        if not skipped:
            tally("Rewrites in random graphs", summary.rewrites)
        compiled = om2.load(archive)
        for binding, (feed, expected) in enumerate(runs):
            found = differences(compiled.run(feed), expected)
            assert not found, f"{source}, binding {binding}, skipping {skipped}"


def traits_of(model, runs):
    reads = Counter(name for node in model.graph.node for name in node.input if name)
    shapes = [[value.shape for value in (*feed.values(), *outputs)] for feed, outputs in runs]
    extents = {extent for run in shapes for shape in run for extent in shape}
    inferred = onnx.shape_inference.infer_shapes(model).graph
    ranks = {
        x.name: len(x.type.tensor_type.shape.dim) for x in (*inferred.input, *inferred.value_info)
    }
    makers = {name: node.op_type for node in model.graph.node for name in node.output}
    pairs = {(makers.get(name), node.op_type) for node in model.graph.node for name in node.input}
    return {
        "a product of a scaled map": bool(pairs & {("Mul", "MatMul"), ("Div", "MatMul")}),
        "a view in a Concat": any(
            (view, "Concat") in pairs for view in ("Reshape", "Tile", "Flatten")
        ),
        "broadcast": any(
            node.op_type == "Add" and len({ranks.get(name) for name in node.input} - {None, 0}) > 1
            for node in model.graph.node
        ),
        "several readers": max(reads.values()) > 1,
        "open dimension": any(run != shapes[0] for run in shapes),
        "odd dimension": any(extent > 1 and extent % 2 for extent in extents),
        "empty dimension": 0 in extents,
        "If": any(node.op_type == "If" for node in model.graph.node),
        "Loop": any(node.op_type == "Loop" for node in model.graph.node),
    }


class OptimisedError(Exception):
    """Stops a compile once its passes have run."""


@pytest.mark.full
def test_the_graphs_cover_every_primitive_and_trait(tmp_path, tally, monkeypatch, capsys):
    def stop(stage, done, total):
        if stage == "building kernels":
            raise OptimisedError

    seen = Counter(dict.fromkeys(PRIMITIVES, 0))
    for seed in range(OPTIMISED):
        choose_toolchain(seed, monkeypatch)
        model, runs = random_graph(seed)
        with pytest.raises(OptimisedError):
            om2.compile(
                model.SerializeToString(),
                tmp_path / "model.om2",
                print_after="recognise-attention",
                progress=stop,
            )
        kinds = re.findall(r"^ +(?:%.*? = )?([a-z]+)", capsys.readouterr().out, re.MULTILINE)
        seen.update(set(kinds) & PRIMITIVES)
        seen.update(traits_of(model, runs))
    tally(f"Of the first {OPTIMISED} random graphs, those with", seen)
    assert min(seen.values()) >= 3, seen
