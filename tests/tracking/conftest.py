import shutil

import pytest

from mtqe.tracking import pushing, runs


@pytest.fixture(scope="session")
def small_package(tmp_path_factory):
    """A copy of mtqe without the built-in models, which are nearly all of its size."""
    folder = tmp_path_factory.mktemp("package") / "mtqe"
    unwanted = shutil.ignore_patterns("builtin", "__pycache__")
    return shutil.copytree(runs.PACKAGE, folder, ignore=unwanted)


@pytest.fixture(autouse=True)
def pushing_the_small_package(small_package, monkeypatch):
    """Each push copies mtqe three times."""
    monkeypatch.setattr(pushing, "PACKAGE", small_package)
