"""`armlearn learn` on simulated rigs."""

import csv
import json
import subprocess
import sys
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose

import armlearn
from armlearn.storage.folder import RunFolder
from tests.problems import ARM2D_SPACE, planar_tip


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def journal(folder):
    with (folder / "measurements.csv").open() as file:
        return list(csv.DictReader(file))


def test_the_default_run_beats_random_and_loads(command, tmp_path):
    done = command("learn", "--json")
    results, folder = done.json(), tmp_path / "runs" / "arm2d"
    assert (results["measurements"], results["verdict"]) == (100, "learned")
    assert (results["rms_error_before"], results["outliers"]) == (None, [])
    assert results["rms_error"] < min(0.85 * results["rms_error_random"], np.sqrt(0.004))
    assert "100/100" in done.err
    assert len(journal(folder)) == 100
    poses = np.random.default_rng(5).uniform(*ARM2D_SPACE.T, (2000, 2))
    model = armlearn.load(folder)
    misses = np.linalg.norm(model.predict(poses) - planar_tip(poses), axis=1)
    assert np.sqrt(np.mean(misses**2)) == pytest.approx(results["rms_error"], rel=0.1)
    assert_allclose(model.predict(model.solve([[0.3, 1.2]])), [[0.3, 1.2]], atol=1e-6)
    report = (folder / "report.html").read_text()
    for title in ("Learning curve", "Chosen poses", "Error over the workspace"):
        assert f'<img alt="{title}" src="data:image/png' in report


def test_a_resumed_run_keeps_its_lines_and_repeats_no_draw(command, tmp_path):
    command("learn", "--out", "run", "--budget", 12, "--strategy", "random", "--seed", 4)
    path = tmp_path / "run" / "measurements.csv"
    first = path.read_bytes()
    path.write_bytes(first + first.splitlines()[-1][:70])
    assert command("learn", "--out", "run", "--budget", 24, "--json").json()["measurements"] == 24
    assert path.read_bytes().startswith(first)
    assert len({row["commanded_elbow"] for row in journal(path.parent)}) == 24


def test_a_killed_run_holds_its_folder_until_it_dies_and_then_resumes(command, tmp_path):
    arguments = [sys.executable, "-m", "armlearn", "learn", "--out", "run", "--budget", "100000"]
    path = tmp_path / "run" / "measurements.csv"
    with subprocess.Popen(arguments, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None and not (path.exists() and path.stat().st_size > 4000):
                time.sleep(0.01)
            second = command("learn", "--out", "run")
        finally:
            process.kill()
    assert second.status == 1
    assert "in use by another" in second.err
    finished = path.read_bytes().rpartition(b"\n")[0]
    assert armlearn.load("run").predict([[1.0, 1.0]]).shape == (1, 2)
    budget = finished.count(b"\n") + 3
    assert (
        command("learn", "--out", "run", "--budget", budget, "--json").json()["measurements"]
        == budget
    )
    assert path.read_bytes().startswith(finished)


def test_settings_that_contradict_the_folder_are_refused(command, tmp_path):
    command("learn", "--out", "run", "--budget", 6)
    (tmp_path / "near.csv").write_text("shoulder (rad),elbow (rad)\n1,1\n1.2,1.3\n")
    before = {path: path.read_bytes() for path in (tmp_path / "run").iterdir()}
    for change, cause in [
        (["--seed", 1], "--seed 0, not 1"),
        (["--model", "mixture"], "--model loess, not mixture"),
        (["--strategy", "sobol"], "--strategy variance, not sobol"),
        (["--reference", "near.csv"], "--reference"),
        (["scara"], "rig arm2d, not scara"),
    ]:
        done = command("learn", "--out", "run", *change)
        assert done.status == 1
        assert cause in done.err
    assert before == {path: path.read_bytes() for path in (tmp_path / "run").iterdir()}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["arm3d"], "arm2d, six-axis"),
        (["--model", "lowess"], "loess, mixture"),
        (["--model", "nowhere:Model"], "cannot import"),
        (["--strategy", "margin"], "these can: variance"),
        (["--target", "-1"], "above 0"),
        (["scara", "--tip", "hand"], "tool"),
    ],
)
def test_a_mistake_names_its_cause_and_begins_no_run(command, arguments, cause):
    done = command("learn", "--out", "run", *arguments)
    assert (done.status, done.out) == (1, "")
    assert cause in done.err
    assert not RunFolder("run").started


def test_a_target_stops_a_chain_early_and_a_resume_keeps_its_faults(command, tmp_path):
    results = command("learn", "scara", "--out", "run", "--target", 2, "--json").json()
    assert results["target_reached"]
    assert results["measurements"] < 50
    assert results["rms_error"] < min(0.002, results["rms_error_before"] / 3)
    faults = json.loads((tmp_path / "run" / "run.json").read_text())["simulator"]
    later = command(
        "learn", "scara", "--out", "run", "--budget", results["measurements"] + 5, "--json"
    )
    assert later.json()["rms_error"] < 0.002
    assert json.loads((tmp_path / "run" / "run.json").read_text())["simulator"] == faults


def test_a_users_model_and_strategy_plug_in_but_are_never_loaded(command, tmp_path):
    (tmp_path / "my_parts.py").write_text(
        "from sklearn.neighbors import KNeighborsRegressor as Model\n"
        "def bent(model, candidates, context):\n"
        "    return candidates[:, 1]\n"
    )
    parts = ["--model", "my_parts:Model", "--strategy", "my_parts:bent"]
    assert command("learn", "--out", "run", "--budget", 12, *parts).status == 0
    assert float(journal(tmp_path / "run")[-1]["read_elbow"]) == np.pi
    assert "--model my_parts:Model" in command("learn", "--out", "run").err
    with pytest.raises(armlearn.ArmlearnError, match="runs no code"):
        armlearn.load("run")


def test_the_version_is_the_one_that_a_run_records(command):
    command("learn", "--budget", 5, "--out", "run")
    assert command("--version").out == f"armlearn {RunFolder('run').record().armlearn}\n"
