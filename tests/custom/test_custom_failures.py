"""Each way of going wrong names the node and the library, and leaves the process able to go on."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import om2

GOOD = np.float32([1, 2, 3, 4])
PLACE = r"node 'culprit' \(Faulty\): library 'libfaulty_operators.so': "
FILL = "main (float[4] x) => (float[4] y) { [culprit] y = test.Fill(x) }"


@pytest.fixture
def faulty(source, build):
    def archive(fault, extent="n"):
        text = f"""main (float[{extent}] x) => (float[{extent}] y, float[{extent}] z) {{
            [culprit] y, z = test.Faulty<fault = "{fault}">(x)
        }}"""
        return build(source(text), ["faulty_operators"])

    return archive


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("infer throws", "infer failed: out of ideas"),
        ("no output inferred", "infer does not set output 0"),
        ("one more", r"infer gives output 0 as float32\[5\], but the model declares float32\[4\]"),
        ("one more axis", r"infer gives output 0 as float32\[4, 1\], but the model declares"),
        ("integers", r"infer gives output 0 as int32\[4\], but the model declares"),
        ("too few", "infer gives the extent -1"),
        ("division by zero", "infer divides an extent by zero"),
        ("arithmetic on a count", "infer computes with an at_most"),
        ("forged extent", "infer uses an extent that it was not given"),
        ("unknown type", "infer gives output 0 no number type"),
        ("needs a constant", "prepare failed: input 0 must be a constant"),
    ],
)
def test_while_compiling(faulty, tmp_path, fault, cause):
    with pytest.raises(om2.ModelError, match=PLACE + cause):
        faulty(fault, extent=4)
    assert not list(tmp_path.glob("*.om2*"))


@pytest.mark.parametrize(
    ("port", "attributes", "cause"),
    [
        ("int64[4]", '<fault = "">', "input 0 is int64, not float32"),
        ("float[2, 2]", '<fault = "">', "input 0 has rank 2, not 1"),
        ("float[4]", "", "attribute 'fault' is missing"),
        ("float[4]", "<fault = 1>", "attribute 'fault' is int64, not string"),
        ("float[4]", '<fault = ["a"]>', "attribute 'fault' is not a single value"),
    ],
)
def test_a_node_that_the_operator_does_not_take(source, build, port, attributes, cause):
    file = source(f"main ({port} x) => (float[4] y) {{ [culprit] y = test.Faulty{attributes}(x) }}")
    with pytest.raises(om2.ModelError, match=f"{PLACE}infer failed: {cause}"):
        build(file, ["faulty_operators"])


def test_inference_is_checked_against_the_declaration_of_an_inner_value(source, build):
    file = source("""main (float[4] x) => (float[?] y) <float[4] inner> {
        [culprit] inner = test.Faulty<fault = "one more">(x)
        y = Neg(inner)
    }""")
    with pytest.raises(om2.ModelError, match=PLACE + "infer gives output 0 as"):
        build(file, ["faulty_operators"])


@pytest.mark.parametrize("options", [{"dims": {"n": 4}}, {"gears": [{"n": 4}]}])
def test_an_extent_left_from_the_exporters_example_is_no_error(source, build, options):
    file = source('main (float[n] x) => (float[1] y) { y = test.Faulty<fault = "">(x) }')
    model = om2.load(build(file, ["faulty_operators"], **options))
    assert_array_equal(model.run({"x": GOOD})["y"], GOOD)


def test_a_wrong_open_extent_fails_the_run(faulty):
    cause = r"execute gives output 0 as float32\[4\], but infer gave float32\[5\]"
    with pytest.raises(om2.RunError, match=PLACE + cause):
        om2.load(faulty("one more")).run({"x": GOOD})


def test_a_failed_restore(faulty):
    with pytest.raises(om2.ArchiveError, match=PLACE + "restore failed: the state is stale"):
        om2.load(faulty("restore throws"))
    assert_array_equal(om2.load(faulty("")).run({"x": GOOD})["y"], GOOD)


@pytest.mark.parametrize(
    ("fault", "first", "cause"),
    [
        ("execute throws", -1, "execute failed: no negative numbers"),
        ("throws a number", -1, "execute failed: it threw an exception"),
        ("fails quietly", -1, "execute failed: and carries on"),
        ("throws in parallel", -1, "execute failed: from a worker"),
        ("nests parallel", -1, "execute calls parallel within parallel"),
        ("allocates in parallel", -1, "execute calls allocate within parallel"),
        ("allocates too much", -1, ""),
        ("too much scratch", -1, ""),
        ("no output given", -1, "execute does not give output 0"),
        ("third output", -1, "execute gives output 2, which infer did not set"),
        ("other type", -1, r"execute gives output 0 as float64\[4\], but infer gave float32\[4\]"),
        ("count", -1, r"execute gives output 0 as float32\[5\], but infer gave .*\[at most 4\]"),
        ("count", -2, "execute gives one at_most both 4 and 3"),
    ],
)
def test_while_running(faulty, fault, first, cause):
    model = om2.load(faulty(fault))
    with pytest.raises(om2.Error, match=PLACE + cause):
        model.run({"x": np.float32([first, 2, 3, 4])})
    assert_array_equal(model.run({"x": GOOD})["y"], GOOD)


def test_a_status_without_a_reason(source, build, fill):
    model = om2.load(build(source(FILL), [fill(STATUS=3)]))
    with pytest.raises(om2.RunError, match=r"'culprit'.*'fill\.c': execute failed: it returned 3"):
        model.run({"x": GOOD})


def test_a_missing_operator(source, build):
    with pytest.raises(om2.UnsupportedError, match=r"(?s)test\.Fill: node 'culprit'.*--custom-ops"):
        build(source(FILL), [])
    with pytest.raises(om2.UnsupportedError, match=r"(?s)'culprit'.*'libstamp_1\.so'.*test\.Stamp"):
        build(source(FILL), ["stamp_1"])
    too_old = source(FILL.replace("Fill", "AddVersion"), version=1)
    with pytest.raises(om2.UnsupportedError, match=r"(?s)'culprit'.*AddVersion \(from opset 2\)"):
        build(too_old)


def test_a_newer_interface(source, build, fill):
    with pytest.raises(om2.VersionError, match=r"'culprit'.*'fill\.c'.*newer interface.*99"):
        build(source(FILL), [fill(NEWER=1)])


def test_an_attribute_that_is_a_graph(source, build, fill):
    file = source(FILL.replace("Fill", "Fill<g = g () => (float[4] v) { v = Neg(x) }>"))
    with pytest.raises(om2.UnsupportedError, match=r"'culprit'.*'fill\.c'.*'g' is a graph"):
        build(file, [fill()])


def test_files_that_are_no_library_of_operators(source, build, library, fill, tmp_path):
    whole = library("stamp_1").read_bytes()
    for name, content, error, cause in [
        ("absent.so", None, om2.FileError, ""),
        ("empty.so", b"", om2.ArgumentError, "not a shared library"),
        ("text.so", b"hello", om2.ArgumentError, "not a shared library"),
        ("cut.so", whole[: len(whole) // 2], om2.ArgumentError, "truncated"),
        ("arm.so", whole[:18] + b"\xb7" + whole[19:], om2.ArgumentError, "for x86-64"),
        ("other.c", b"int f(void) { return 1; }", om2.ArgumentError, "exports no operators"),
        ("broken.cpp", b"int f() { return nonsense; }", om2.ToolchainError, "nonsense"),
    ]:
        if content is not None:
            (tmp_path / name).write_bytes(content)
        with pytest.raises(error, match=f"(?s){name}.*{cause}"):
            build(source(FILL), [tmp_path / name])
    with pytest.raises(om2.ArgumentError, match=r"stamp_2\.so.*test\.Stamp.*stamp_1\.so"):
        build(source(FILL), ["stamp_1", "stamp_2"])
    with pytest.raises(om2.ArgumentError, match="Identity cannot be replaced"):
        build(source(FILL), [fill(DOMAIN='""', TYPE='"Identity"')])
