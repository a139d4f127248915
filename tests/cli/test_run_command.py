import io
import random

import ml_dtypes
import numpy as np
import pytest

import small_models
from small_models import BAD_ARCHIVES, BAD_INPUTS, assert_dense, identities, rows


def outputs_of(om2, *flags):
    om2("run", "model.om2", *flags, "-o", "out.npz")
    with np.load(om2.folder / "out.npz") as saved:
        return dict(saved)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npz(save, **arrays):
    file = io.BytesIO()
    save(file, **arrays)
    return file.getvalue()


X = np.arange(24, dtype=np.float32).reshape(2, 3, 4) / 7

WAYS_OF_SAVING = {
    "plain": npy(X),
    "version 2": npy(X, (2, 0)),
    "version 3": npy(X, (3, 0)),
    "Fortran order": npy(np.asfortranarray(X)),
    "big-endian": npy(X.astype(">f4")),
    "both": npy(np.asfortranarray(X.astype(">f4"))),
    "npz": npz(np.savez, x=X),
    "compressed npz": npz(np.savez_compressed, x=np.asfortranarray(X)),
}


def test_ways_of_saving_an_input(om2, tmp_path):
    om2.compile(identities([("x", "float32", ["a", "b", "c"])]))
    for way, content in WAYS_OF_SAVING.items():
        (tmp_path / "l'entrée = 1").write_bytes(content)
        for flag in ("x=l'entrée = 1", "l'entrée = 1"):
            np.testing.assert_array_equal(outputs_of(om2, "--input", flag)["x'"], X, err_msg=way)


def test_outputs_keep_their_order(om2, dense, tmp_path):
    np.save(tmp_path / "x.npy", rows(5))
    assert_dense(outputs_of(om2, "--input", "x=x.npy", "--threads", "1"), rows(5))


def test_every_element_type_and_odd_names(om2, tmp_path):
    types = [*"?bBhHiIlLefd", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.uint4]
    arrays = {
        f"/层 {i}/a=b:0": np.arange(15).reshape(3, 5).astype(dtype) for i, dtype in enumerate(types)
    }
    arrays |= {"scalar": np.array(2.5, np.float32), "empty": np.zeros((0, 3), np.int64)}
    om2.compile(identities([(name, x.dtype, x.shape) for name, x in arrays.items()]))
    np.savez(tmp_path / "all.npz", **arrays)
    flags = []
    for i, (name, x) in enumerate(arrays.items()):
        np.save(tmp_path / f"{i}.npy", x)
        flags += ["--input", f"{name}={i}.npy"]
    for outputs in (outputs_of(om2, *flags), outputs_of(om2, "--input", "all.npz")):
        for name, x in arrays.items():
            np.testing.assert_array_equal(outputs[name + "'"].view(x.dtype), x, strict=True)


def test_sequences_and_optionals(om2, tmp_path):
    om2.compile(small_models.sequence_and_optional())
    items = {f"items/{i}": np.arange(i, dtype=np.float32) for i in range(12)}
    np.savez(tmp_path / "items.npz", **items)
    outputs = outputs_of(om2, "--input", "items.npz")
    assert list(outputs) == [f"same/{i}" for i in range(12)]
    np.testing.assert_array_equal(outputs["same/11"], items["items/11"])


def test_npy_output(om2, tmp_path):
    om2.compile(small_models.lookup())
    np.save(tmp_path / "ids.npy", np.array([7, 0]))
    printed = om2("run", "model.om2", "--input", "ids.npy", "-o", "y.npy")
    assert f"float32[2, 16]  {small_models.WEIGHTS[7, 0]:.5g}" in printed
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), small_models.WEIGHTS[[7, 0]])


def test_made_up_inputs_suit_a_decoder(om2):
    ports = [
        ("input_ids", "int64", ["batch", "length"]),
        ("token_type_ids", "int64", ["batch", "length"]),
        ("attention_mask", "int64", ["batch", "past_length + length"]),
        ("past.0.key", "float16", ["batch", 2, "past_length", 4]),
        ("pixels", "float32", [None, "channels", "height", None]),
    ]
    om2.compile(identities(ports), "--dim", "height=1..32")
    shapes = [tensor["shape"] for tensor in om2.json("run", "model.om2")["inputs"]]
    assert shapes == [[1, 128], [1, 128], [1, 128], [1, 2, 0, 4], [1, 3, 32, 224]]

    outputs = outputs_of(om2, "--shape", "input_ids=3x5", "--dim", "past_length=2")
    np.testing.assert_array_equal(outputs["attention_mask'"], np.ones((3, 7)))
    np.testing.assert_array_equal(outputs["token_type_ids'"], np.zeros((3, 5)))
    for reals in (outputs["past.0.key'"], outputs["pixels'"]):
        assert 0 < reals.min() < 0.25 and 0.75 < reals.max() <= 1


def test_bench(om2, dense):
    report = om2.json("bench", dense, "--runs", "7", "--threads", "1")
    assert (report["runs"], report["threads"], report["made_up_inputs"]) == (7, 1, True)
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"]
    assert "float32[9, 8]" in om2("bench", dense, "--seconds", "0", "--dim", "batch=9")


def test_forcing_a_target(om2):
    om2.compile(small_models.dense(), "--target", "x86-64-v2")
    assert om2.json("run", "model.om2", "--target", "x86-64-v2")["target"] == "x86-64-v2"
    om2.refuses("run", "model.om2", "--target", "z80", saying=["z80"])


def test_wrong_inputs_leave_the_old_outputs(om2, dense, tmp_path):
    (tmp_path / "old.npz").write_text("old")
    for inputs, saying in BAD_INPUTS.values():
        flags = []
        for name, array in inputs.items():
            np.save(tmp_path / f"{name}.npy", array)
            flags += ["--input", f"{name}={name}.npy"]
        om2.refuses("run", dense, *flags, "-o", "old.npz", saying=saying)


def test_wrong_flags(om2, dense, tmp_path):
    np.save(tmp_path / "x.npy", rows(1))
    for flags, saying in [
        (["--input", "x=absent.npy"], "absent.npy"),
        (["--input", "x=x.npy", "--input", "x=x.npy"], "twice"),
        (["--input", "x=model.onnx"], "not a .npy file"),
        (["--input", "x=x.npy", "-o", "x.npy"], "overwrite"),
        (["--input", "x=x.npy", "--dim", "batch=2"], "--dim"),
        (["-o", "model.om2"], "overwrite"),
        (["-o", "two.npy"], ".npz"),
        (["--dim", "nothing=1"], "nothing"),
        (["--dim", "batch=9000000000000000000"], "smaller"),
        (["--shape", "nothing=1"], "nothing"),
        (["--shape", "x=2x9"], "made-up"),
        (["--threads", "-1"], "--threads"),
    ]:
        om2.refuses("run", dense, *flags, saying=[saying])


def test_failing_kernel_is_an_error(om2, tmp_path):
    om2.compile(small_models.lookup())
    np.save(tmp_path / "ids.npy", np.array([8]))
    om2.refuses("run", "model.om2", "--input", "ids.npy", "-o", "y.npz", saying=["Gather"])


@pytest.mark.parametrize("case", BAD_ARCHIVES)
def test_bad_archive(om2, dense, tmp_path, case):
    spoil, exception, saying = BAD_ARCHIVES[case]
    (tmp_path / "bad.om2").write_bytes(spoil(dense))
    (tmp_path / "old.npz").write_text("old")
    om2.refuses("run", "bad.om2", "-o", "old.npz", saying=[saying])
    om2.refuses("bench", "bad.om2", saying=[saying])
    if exception == "TargetError":  # The archive is sound, and may be looked at on any machine.
        assert saying in om2("inspect", "bad.om2")
    else:
        om2.refuses("verify", "bad.om2", saying=[saying])


@pytest.mark.parametrize("way", ["both", "compressed npz"])
def test_damaged_input_files_never_crash(om2, tmp_path, way):
    om2.compile(identities([("x", "float32", ["a", "b", "c"])]))
    whole, chance = WAYS_OF_SAVING[way], random.Random(1)
    for _ in range(40):
        at = chance.randrange(len(whole))
        (tmp_path / "x").write_bytes(whole[:at])
        om2.refuses("run", "model.om2", "--input", "x", saying=["'x'"])
        (tmp_path / "x").write_bytes(
            whole[:at] + bytes([chance.choice(b"9(),'\xff")]) + whole[at + 1 :]
        )
        result = om2.run("run", "model.om2", "--input", "x")
        assert result.returncode == 0 or result.stderr.startswith("error: ")
