import shutil

import numpy as np
import pytest

import armlearn
from tests.api.bench import URDF, Bench, write


@pytest.fixture(scope="package")
def bench():
    return Bench()


@pytest.fixture(scope="package")
def fitted(bench, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    poses = bench.poses(60, 0)
    write(folder / "measured.csv", poses, bench.measure(poses, np.random.default_rng(0)))
    armlearn.calibrate(folder / "measured.csv", URDF, out=folder / "run")
    return folder


@pytest.fixture
def run(fitted, tmp_path, monkeypatch):
    """A copy of the fitted run, as `run` in the current folder."""
    shutil.copytree(fitted, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "run"
