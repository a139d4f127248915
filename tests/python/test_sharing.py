"""Bundles, external weights and the stores, from Python."""

import gc
import itertools
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import om2
import small_models
from small_models import ENCODER, assert_classifier, assert_dense, classifier, dense, rows, save


def compile_classifier(classes, archive, **options):
    om2.compile(classifier(classes).SerializeToString(), archive, targets="native", **options)
    return archive


def check(model, classes):
    assert_classifier(model.run({"x": rows(3)}), rows(3), classes)


@pytest.fixture
def added():
    """Gives the kernels and the weights that the test has loaded, since others may hold some."""
    gc.collect()
    before = om2.stats()

    def new(now, then):
        return [item for item in now.items if item not in then.items]

    return lambda: (
        new(om2.stats().kernels, before.kernels),
        new(om2.stats().weights, before.weights),
    )


def test_a_bundle_stores_once_what_its_models_have_in_common(tmp_path):
    files = [save(classifier(n), tmp_path / f"c{n}.onnx") for n in (2, 3)]
    bundle = tmp_path / "both.om2"
    summary = om2.compile(files, bundle, targets="native")
    assert list(summary.models) == om2.list_models(bundle) == ["c2", "c3"]
    assert om2.list_models(bundle.read_bytes()) == ["c2", "c3"]
    assert not hasattr(summary, "inputs")
    apart = sum(model.weight_bytes for model in summary.models.values())
    assert apart - summary.weight_bytes == ENCODER.nbytes
    names = zipfile.ZipFile(bundle).namelist()
    assert [sum(f"/{kind}/" in name for name in names) for kind in ("constants", "kernels")] == [
        3,
        1,
    ]
    for classes, source in ((2, bundle), (3, bundle), (3, bundle.read_bytes())):
        model = om2.load(source, model=f"c{classes}")
        assert model.name == f"c{classes}"
        check(model, classes)
    for name, words in ((None, "holds 2 models"), ("c4", "no model named 'c4'")):
        with pytest.raises(om2.ArgumentError, match=f"(?s){words}.*'c2', 'c3'"):
            om2.load(bundle, model=name)


def test_models_that_differ_only_in_weights_keep_their_own(tmp_path):
    weights = {"../é 1": small_models.WEIGHTS, '"2"': -small_models.WEIGHTS}
    models = {name: dense(w).SerializeToString() for name, w in weights.items()}
    om2.compile(models, tmp_path / "b.om2", targets="native", keep_source=tmp_path / "source")
    for name, w in weights.items():
        assert_dense(om2.load(tmp_path / "b.om2", model=name).run({"x": rows(2)}), rows(2), w)
    assert sorted(path.name for path in (tmp_path / "source").iterdir()) == ["model_0", "model_1"]


def test_options_apply_to_the_models_that_have_their_names(tmp_path):
    models = {"dense": dense(), "lookup": small_models.lookup()}
    models = {name: model.SerializeToString() for name, model in models.items()}
    bundle = tmp_path / "b.om2"
    options = {"dims": {"batch": (1, 4)}, "gears": [{"batch": 2}], "constants": {"ids": [7, 0]}}
    summary = om2.compile(models, bundle, targets="native", **options)
    assert summary.models["dense"].inputs[0].axes[0].max == 4
    assert_dense(om2.load(bundle, model="dense").run({"x": rows(2)}), rows(2))
    looked_up = om2.load(bundle, model="lookup").run({})["y"]
    np.testing.assert_array_equal(looked_up, small_models.WEIGHTS[[7, 0]])
    with pytest.raises(om2.ArgumentError, match=r"(?s)no model has an open axis.*'batch', 'n'"):
        om2.compile(models, bundle, dims={"length": 1})


@pytest.mark.parametrize(
    ("models", "words"),
    [([], "no model"), ([b"a", b"b"], "both be named"), ({"": b"a"}, "no name for a model")],
)
def test_a_bundle_needs_distinct_names(tmp_path, models, words):
    with pytest.raises(om2.ArgumentError, match=words):
        om2.compile(models, tmp_path / "b.om2")
    assert not list(tmp_path.iterdir())


def test_archives_share_and_unload_in_any_order(tmp_path, added):
    sources = {
        2: compile_classifier(2, tmp_path / "file.om2"),
        3: compile_classifier(3, tmp_path / "buffer.om2").read_bytes(),
        4: compile_classifier(4, tmp_path / "external.om2", external_weights=tmp_path / "w"),
    }
    for loading, unloading in itertools.product(itertools.permutations(sources), repeat=2):
        saved = om2.stats().weights.bytes_saved
        models = {classes: om2.load(sources[classes]) for classes in loading}
        kernels, weights = added()
        assert sorted(item.users for item in weights) == [1, 1, 1, 3]
        assert om2.stats().weights.bytes_saved - saved == 2 * ENCODER.nbytes
        assert max(item.users for item in kernels) == 3
        for gone in unloading:
            del models[gone]
            for classes in models:
                check(models[classes], classes)
        assert added() == ([], [])


def test_external_weights_move_with_their_archives(tmp_path):
    site = tmp_path / "site"
    (site / "models").mkdir(parents=True)
    with ThreadPoolExecutor() as pool:  # All at once, into one folder that is not there yet.
        compiles = [
            pool.submit(
                compile_classifier, n, site / "models" / f"{n}.om2", external_weights=site / "a/w"
            )
            for n in (2, 3, 4)
        ]
    assert all(done.result().stat().st_size > 0 for done in compiles)
    assert len(list((site / "a/w").iterdir())) == 4
    moved = site.rename(tmp_path / "moved")
    (tmp_path / "link.om2").symlink_to(moved / "models/2.om2")
    check(om2.load(tmp_path / "link.om2"), 2)

    alone = shutil.copy(moved / "models/3.om2", tmp_path / "alone.om2")
    with pytest.raises(om2.FileError, match=r"(?s)/a/w/[0-9a-f]{64}.*weight_folder"):
        om2.load(alone)
    with pytest.raises(om2.ArgumentError, match=r"(?s)\.\./a/w.*weight_folder"):
        om2.load(alone.read_bytes())
    for source in (alone, alone.read_bytes()):
        check(om2.load(source, weight_folder=moved / "a/w"), 3)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: b"", "it has 0 bytes"),
        (lambda data: data[:-1], "it has 32767 bytes"),
        (lambda data: data[::-1], "does not match its hash"),
    ],
)
def test_a_damaged_weight_file_is_named_and_compiling_mends_it(tmp_path, spoil, words):
    archive = compile_classifier(2, tmp_path / "c.om2", external_weights=tmp_path / "w")
    encoder, head = sorted((tmp_path / "w").iterdir(), key=lambda file: file.stat().st_size)
    head_inode = head.stat().st_ino
    encoder.write_bytes(spoil(encoder.read_bytes()))
    with pytest.raises(om2.ArchiveError, match=f"{encoder}.*{words}"):
        om2.load(archive)
    compile_classifier(2, archive, external_weights=tmp_path / "w")
    check(om2.load(archive), 2)
    assert head.stat().st_ino == head_inode


def test_a_weights_id_leads_nowhere_outside_the_folder(tmp_path):
    archive = compile_classifier(2, tmp_path / "c.om2", external_weights=tmp_path / "w")
    weight = next((tmp_path / "w").iterdir())
    outside = "../" + weight.name[3:]
    weight.rename(tmp_path / "w" / outside)
    archive.write_bytes(small_models.changed(archive, weight.name.encode(), outside.encode()))
    with pytest.raises(om2.ArchiveError, match="id is not a SHA-256"):
        om2.load(archive)
