import hashlib

import pytest

import om2


@pytest.fixture(scope="session")
def build(cuda, tmp_path_factory):
    """build(model or {name: model}, **options) gives an archive for the CPU and the GPU."""
    folder = tmp_path_factory.mktemp("archives")

    def build(models, **options):
        named = models if isinstance(models, dict) else {models.graph.name: models}
        sources = {name: model.SerializeToString() for name, model in named.items()}
        digest = hashlib.sha256(repr((list(sources), options)).encode())
        for source in sources.values():
            digest.update(source)
        archive = folder / f"{digest.hexdigest()}.om2"
        if not archive.exists():
            om2.compile(sources, archive, **{"targets": ["native", cuda.target]} | options)
        return archive

    return build


@pytest.fixture
def load(build, cuda):
    """load(model, **options) builds it for the GPU alone, and loads it there."""
    return lambda model, device="cuda", **options: om2.load(
        build(model, **{"targets": cuda.target} | options), device=device
    )
