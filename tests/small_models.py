"""Small ONNX models, and ways to spoil models and archives."""

import ctypes
import zipfile

import numpy as np
import onnx
from onnx import helper, numpy_helper, parser

WEIGHTS = np.random.default_rng(1).standard_normal((8, 16)).astype(np.float32)


def parse(text, opset=21, **weights):
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> {text}')
    model.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in weights.items())
    return model


def save(model, path):
    onnx.save(model, path)
    return path


def dense(weights=WEIGHTS):
    """The outputs are not in alphabetical order, so that a test can see that order is kept."""
    return parse(
        """dense (float[batch, 8] x) => (float[batch, 16] y, float[batch, 16] a) {
            a = MatMul(x, w)
            y = Relu(a)
        }""",
        w=weights,
    )


ENCODER = np.random.default_rng(2).standard_normal((8, 1024)).astype(np.float32)


def head_of(classes):
    return np.random.default_rng(classes).standard_normal((1024, classes)).astype(np.float32)


def classifier(classes):
    """One of a family, whose members have the same encoder and heads of their own."""
    return parse(
        f"""classifier (float[batch, 8] x) => (float[batch, {classes}] y) {{
            a = MatMul(x, encoder)
            features = Relu(a)
            y = MatMul(features, head)
        }}""",
        encoder=ENCODER,
        head=head_of(classes),
    )


def assert_classifier(outputs, x, classes):
    expected = np.maximum(x @ ENCODER, 0) @ head_of(classes)
    np.testing.assert_allclose(outputs["y"], expected, rtol=1e-4, atol=1e-3)


def assert_dense(outputs, x, weights=WEIGHTS):
    assert list(outputs) == ["y", "a"]
    np.testing.assert_allclose(outputs["a"], x @ weights, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(outputs["y"], np.maximum(x @ weights, 0), rtol=1e-5, atol=1e-5)


def rows(count, seed=0):
    return np.random.default_rng(seed).standard_normal((count, 8)).astype(np.float32)


def identities(ports):
    """For each (name, dtype, shape), an input whose copy is the output "<name>'"."""

    def infos(suffix):
        return [
            helper.make_tensor_value_info(
                name + suffix, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
            )
            for name, dtype, shape in ports
        ]

    nodes = [helper.make_node("Identity", [name], [name + "'"]) for name, _, _ in ports]
    graph = helper.make_graph(nodes, "identities", infos(""), infos("'"))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 25)])


def lookup():
    return parse("lookup (int64[n] ids) => (float[n, 16] y) { y = Gather(w, ids) }", w=WEIGHTS)


def unranked():
    model = parse("unranked (float[1] x) => (float[1] y) { y = Neg(x) }")
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.ClearField("shape")
    return model


def sum_over_given_axes():
    return parse(
        """sums (float[2, 3, 4] x, int64[1] axes) => (float[a, b] y) {
            y = ReduceSum<keepdims = 0>(x, axes)
        }"""
    )


def sequence_and_optional():
    return parse(
        """passing (seq(float[n]) items, optional(float[2]) maybe)
                => (seq(float[n]) same, optional(float[2]) perhaps) {
            same = Identity(items)
            perhaps = Identity(maybe)
        }"""
    )


def changed(archive, old, new):
    """The archive with an edit of the same length to its manifest, whose hash is put right."""
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.restype, xxh3.argtypes = ctypes.c_uint64, [ctypes.c_char_p, ctypes.c_size_t]
    with zipfile.ZipFile(archive) as entries:
        manifest, checksum = entries.read("manifest.json"), entries.read("manifest.hash")
    assert old in manifest and len(old) == len(new)
    edited = manifest.replace(old, new)
    new_checksum = b"%016x" % xxh3(xxh3(edited, len(edited)).to_bytes(8, "little"), 8)
    return archive.read_bytes().replace(manifest, edited).replace(checksum, new_checksum)


def with_damaged_weight(archive):
    with zipfile.ZipFile(archive) as entries:
        weight = entries.read(next(n for n in entries.namelist() if "constants" in n))
    return archive.read_bytes().replace(weight, bytes([weight[0] ^ 1]) + weight[1:])


# Each row: how to spoil the archive of dense(), the exception, and words of the message.
BAD_ARCHIVES = {
    "empty": (lambda archive: b"", "ArchiveError", "bad.om2"),
    "truncated": (lambda archive: archive.read_bytes()[:-100], "ArchiveError", "bad.om2"),
    "an ONNX file": (lambda archive: dense().SerializeToString(), "ArchiveError", "om2 compile"),
    "a damaged weight": (with_damaged_weight, "ArchiveError", "damaged"),
    "too new": (
        lambda archive: changed(archive, b'"format_version":1', b'"format_version":9'),
        "VersionError",
        "newer om2",
    ),
    "for another CPU": (
        lambda archive: changed(archive, b'"sse4.2"', b'"sse9.9"'),
        "TargetError",
        "sse9.9",
    ),
}

_UNKNOWN_OPERATORS = """unknown (float[2] x) => (float[2] z) {
    y = Frobnicate(x)
    z = Transmogrify(y)
}"""
_LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize 90387606\n" % 0

# Each row: the file's content (None: no file), the exception, and words of the message.
BAD_MODELS = {
    "missing": (None, "FileError", ["bad.onnx"]),
    "empty": (b"", "ModelError", ["bad.onnx"]),
    "truncated": (dense().SerializeToString()[:300], "ModelError", ["bad.onnx"]),
    "text": (b"<html>404</html>\n", "ModelError", ["bad.onnx"]),
    "a Git LFS pointer": (_LFS_POINTER, "ModelError", ["LFS"]),
    "unknown operators": (
        parse(_UNKNOWN_OPERATORS).SerializeToString(),
        "UnsupportedError",
        ["Frobnicate", "Transmogrify"],
    ),
}

# Each row: inputs for dense(), and words of the message.
BAD_INPUTS = {
    "name": ({"z": rows(2)}, ["'z'", "'x'"]),
    "one too many": ({"x": rows(2), "extra": rows(2)}, ["'extra'"]),
    "float64": ({"x": rows(2).astype(np.float64)}, ["'x'", "float64", "float32"]),
    "int32": ({"x": rows(2).astype(np.int32)}, ["'x'", "int32", "float32"]),
    "complex": ({"x": rows(2).astype(np.complex64)}, ["'x'"]),
    "text": ({"x": np.array([["a"] * 8])}, ["'x'"]),
    "rank": ({"x": rows(2)[0]}, ["'x'", "rank"]),
    "extent": ({"x": rows(2)[:, :7]}, ["'x'", "7", "8"]),
}


def slow_compiler(folder):
    """A C++ compiler that creates folder/started and then takes a minute over any real work."""
    script = folder / "slow-c++"
    script.write_text(
        '#!/bin/sh\ncase " $* " in *" -c "*) : > "${0%/*}/started"; exec sleep 60;; esac\n'
        'exec c++ "$@"\n'
    )
    script.chmod(0o755)
    return script
