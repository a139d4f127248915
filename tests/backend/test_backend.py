"""Every CPU case of the onnx package's backend tests passes, or is listed and clearly refused."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import backend_cases
import operator_page
import pytest

import om2

CASES = backend_cases.operators_by_case()
REFUSED = backend_cases.refused()
TALLY = f"ONNX backend cases that pass, of {len(CASES)}"
AFTER_A_CHANGE = "run tests/backend/update.py"


def with_operator(name):
    """So that `-k op_Conv_` selects the cases that have no other operator."""
    return f"{name}-op_{CASES[name][0]}_" if len(CASES[name]) == 1 else name


@pytest.mark.parametrize("name", CASES, ids=with_operator)
def test_case(name, tally):
    if name not in REFUSED:
        backend_cases.check_on_om2(name)
        tally(TALLY, {"om2": int(name not in backend_cases.UNREPRODUCIBLE)})
        return
    with pytest.raises(om2.UnsupportedError) as refusal:
        backend_cases.check_on_om2(name)
    assert operator_page.reason_for(refusal.value) == REFUSED[name], AFTER_A_CHANGE
    assert refusal.value.remedy


def test_few_cases_are_refused():
    assert REFUSED.keys() <= CASES.keys(), AFTER_A_CHANGE
    assert len(REFUSED) + len(backend_cases.UNREPRODUCIBLE) <= 0.06 * len(CASES)


def test_operator_page_is_current():
    assert operator_page.PATH.read_text() == operator_page.text(), AFTER_A_CHANGE


def passes_on_onnx_runtime(name):
    import onnxruntime
    from onnxruntime.backend.backend import OnnxRuntimeBackend

    onnxruntime.set_default_logger_severity(4)
    OnnxRuntimeBackend.allowReleasedOpsetsOnly = False  # In its favour: let it try every case.
    try:
        backend_cases.load(name).check(OnnxRuntimeBackend)
    except Exception:
        return False
    return True


def test_cases_also_run_on_onnx_runtime(tally):
    """Counts them, in a process that a crash may take down."""
    passed, waiting = 0, list(CASES)
    while waiting:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
            try:
                while waiting:
                    passed += worker.submit(passes_on_onnx_runtime, waiting.pop()).result()
            except BrokenProcessPool:
                continue
    tally(TALLY, {"ONNX Runtime": passed})
    assert passed > len(CASES) / 2, "the cases are not loaded as the suite means them"
