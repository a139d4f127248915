"""Of the backend cases that pass on the CPU, some for each operator pass on CUDA too."""

from collections import defaultdict

import backend_cases
import pytest

import om2
from cuda_devices import WITHOUT_GPU_KERNEL

CASES = backend_cases.operators_by_case()
OFTEN = {("Cast",), ("QuantizeLinear",), ("DequantizeLinear",)}  # Each type is code of its own.


def chosen_cases():
    by_operators = defaultdict(list)
    for name in sorted(CASES.keys() - backend_cases.refused().keys()):
        by_operators[tuple(CASES[name])].append(name)
    chosen = set()
    for operators, names in by_operators.items():
        if operators in OFTEN:
            chosen.update(names[::2])
        elif len(operators) == 1 or {"If", "Loop", "Scan"} & set(operators):
            chosen.update((names[0], names[-1]))
    return sorted(chosen)


@pytest.mark.full
@pytest.mark.parametrize("name", chosen_cases())
def test_case(name, cuda):
    if WITHOUT_GPU_KERNEL.isdisjoint(CASES[name]):
        backend_cases.check_on_om2(name, "CUDA", targets=cuda.target)
        return
    with pytest.raises(om2.UnsupportedError, match="no GPU kernel"):
        backend_cases.check_on_om2(name, "CUDA", targets=cuda.target)
