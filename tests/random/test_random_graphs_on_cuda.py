"""The same random graphs on CUDA, with all passes and without the optional ones.

They are compiled in bundles. A failure leaves its model in the test's folder. With `--full --gpu`,
`-k seeds_0140` runs one bundle and `-k seeds_01` seeds 100 to 199.
"""

import onnx
import pytest
from graph_draft import differences
from graph_steps import random_graph

import om2

QUICK, EMULATED, ALL = 6, 200, 2000
BUNDLE = 20
RUNS = 3  # A stage is launched, then recorded, then replayed.
BUNDLES = [pytest.param(range(QUICK), id="first_seeds")] + [
    pytest.param(
        range(first, first + BUNDLE),
        id=f"seeds_{first:04}",
        marks=[pytest.mark.full] + [pytest.mark.gpu] * (first >= EMULATED),
    )
    for first in range(0, ALL, BUNDLE)
]


def fault_in_runs(archive, name, runs):
    try:
        compiled = om2.load(archive, model=name, device="cuda")
        for turn in range(RUNS):
            for binding, (feed, expected) in enumerate(runs):
                if found := differences(compiled.run(feed), expected):
                    return f"binding {binding}, run {turn}: {found[0]}"
    except om2.Error as error:
        return str(error)
    return None


def faults_in(graphs, archive, **options):
    """By name. A bundle that does not compile is halved, until it is clear which graph is why."""
    sources = {name: model.SerializeToString() for name, (model, _) in graphs.items()}
    try:
        om2.compile(sources, archive, **options)
    except om2.Error as error:
        if len(graphs) == 1:
            return dict.fromkeys(graphs, str(error))
        first, second = (dict(list(graphs.items())[half::2]) for half in (0, 1))
        return faults_in(first, archive, **options) | faults_in(second, archive, **options)
    faults = {name: fault_in_runs(archive, name, runs) for name, (_, runs) in graphs.items()}
    return {name: fault for name, fault in faults.items() if fault}


@pytest.mark.parametrize("seeds", BUNDLES)
def test_random_graphs(seeds, cuda, tmp_path, tally, monkeypatch):
    monkeypatch.setenv("OM2_CXXFLAGS", "-O0")  # For the CPU's code that folds constants.
    graphs = {f"seed_{seed}": random_graph(seed) for seed in seeds}
    report = []
    for skipped in ([], ["all"]):
        faults = faults_in(graphs, tmp_path / "all.om2", targets=cuda.target, skip_passes=skipped)
        for name, fault in faults.items():
            onnx.save(graphs[name][0], tmp_path / f"{name}.onnx")
            report.append(f"{name}, skipping {skipped}: {fault}")
    if report:
        pytest.fail("\n".join([*report, f"The models are in {tmp_path}"]), pytrace=False)
    tally("Random graphs on CUDA", {"agreed": len(graphs)})
