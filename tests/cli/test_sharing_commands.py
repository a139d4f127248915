"""Bundles, external weights and `inspect` of several archives."""

import numpy as np
import pytest

from small_models import ENCODER, assert_classifier, classifier, rows, save


@pytest.fixture
def files(om2):
    for classes in (2, 3):
        (om2.folder / f"c{classes}").mkdir()
        save(classifier(classes), om2.folder / f"c{classes}/model.onnx")
    np.save(om2.folder / "x.npy", rows(3))
    return ["c2/model.onnx", "c3/model.onnx"]


def check(om2, classes, *arguments):
    om2("run", *arguments, "-i", "x=x.npy", "-o", "y.npz")
    assert_classifier(np.load(om2.folder / "y.npz"), rows(3), classes)


def test_a_bundle_is_run_by_name(om2, files):
    om2.refuses("compile", *files, saying=["-o"])
    om2.refuses("compile", *files, "-o", "b.om2", saying=[*files, "NAME=FILE"])
    om2.refuses("compile", files[0], f"three={files[1]}", "-o", files[1], saying=["overwrite"])
    text = om2("compile", files[0], f"three={files[1]}", "-o", "b.om2", "--target", "native")
    assert "model    three" in text
    assert [model["name"] for model in om2.json("inspect", "b.om2")["models"]] == ["model", "three"]
    om2("verify", "b.om2")
    om2.refuses("run", "b.om2", saying=["2 models", "'model', 'three'"])
    check(om2, 2, "b.om2", "--model", "model")
    check(om2, 3, "b.om2", "--model", "three")
    assert om2.json("bench", "b.om2", "--model", "three", "--seconds", "0")["runs"] == 1


def test_a_file_may_have_an_equals_sign_in_its_name(om2):
    save(classifier(2), om2.folder / "lr=0.1.onnx")
    assert om2.json("compile", "lr=0.1.onnx", "--target", "native")["models"][0]["name"] == "lr=0.1"


def test_inspect_tells_what_archives_would_share(om2, files):
    om2("compile", files[0], "-o", "a.om2", "--target", "native")
    om2("compile", files[1], "-o", "b.om2", "--target", "native", "--external-weights", "w")
    report = om2.json("inspect", "a.om2", "b.om2")
    assert [archive["archive"] for archive in report["archives"]] == ["a.om2", "b.om2"]
    weights, (kernels,) = report["weights"], report["kernels"].values()
    assert (weights["count"], weights["shared"], weights["bytes_saved"]) == (3, 1, ENCODER.nbytes)
    assert 0 < kernels["shared"] < kernels["count"]
    assert "weights  1 of 3 shared; 163.8 kB loaded, 32.8 kB saved" in om2(
        "inspect", "a.om2", "b.om2"
    )
    om2.refuses("inspect", "a.om2", "x.npy", saying=["x.npy"])


def test_external_weights_are_found_verified_and_described(om2, files):
    om2.refuses("compile", files[0], "--external-weights", "x.npy", saying=["folder 'x.npy'"])
    om2("compile", files[0], "--target", "native", "--external-weights", "w/")
    archive = "c2/model.om2"
    check(om2, 2, archive)
    external = om2.json("verify", archive)["external_weights"]
    assert (external["folder"], external["files"]) == (str(om2.folder / "w"), 2)

    moved = (om2.folder / "w").rename(om2.folder / "elsewhere")
    assert "external 2 weights" in om2("inspect", archive)
    for command in ("run", "verify"):
        om2.refuses(command, archive, saying=[f"{om2.folder}/w/", "--weight-folder"])
    check(om2, 2, archive, "--weight-folder", "elsewhere")
    weight = next(moved.iterdir())
    weight.write_bytes(weight.read_bytes()[::-1])
    om2.refuses("verify", archive, "--weight-folder", "elsewhere", saying=[weight.name, "hash"])
