import shutil
from functools import cache

import pytest
from hypothesis import settings

from calibrant.cli import main

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """No test reads or writes the user's cache, or that of another test."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("CALIBRANT_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny random model, by its name in models.py."""
    import models

    return cache(lambda name: models.build(name, tmp_path_factory.mktemp("model")))


@pytest.fixture(scope="session")
def backend(tiny):
    """A float32 backend without a cache, for a real model's name or a tiny one's."""
    from calibrant.backends import Runtime, open_backend

    @cache
    def opened(name, fast=True, dtype="float32", max_length=None):
        runtime = Runtime(dtype, "cpu", cache=False, fast=fast)
        return open_backend(name if "/" in name else tiny(name), runtime, max_length=max_length)

    return opened


@pytest.fixture(autouse=True)
def small_embedder(tiny, monkeypatch):
    """The default embedder would take most of the suite's time."""
    monkeypatch.setattr("calibrant.defaults.EMBEDDER", tiny("bert"))
    monkeypatch.setattr("calibrant.defaults.MULTILINGUAL", (tiny("xlm-roberta"),) * 2)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in a folder that holds train.csv and test.csv, and give its standard output and error."""
    from models import TEST, TRAIN

    monkeypatch.chdir(tmp_path)
    shutil.copy(TRAIN, "train.csv")
    shutil.copy(TEST, "test.csv")

    def command(line, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exited:
            main(line.split())
        printed = capsys.readouterr()
        assert exited.value.code == status, printed.err
        return printed

    return command
