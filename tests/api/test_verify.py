import csv
import hashlib
from pathlib import Path

import numpy as np
import pytest

import armlearn
from tests.api.bench import write


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def test_the_figures_are_those_worked_out_by_hand(bench, run, command):
    poses = np.repeat(bench.poses(2, 5), 4, axis=0)
    # One pose is 3 mm off and repeats exactly; the other is centred, and scatters by 1 and 2 mm.
    misses = np.array([[3, 0, 0]] * 4 + [[0, 1, 0], [0, -1, 0], [0, 0, 2], [0, 0, -2]]) / 1000
    write("fresh.csv", poses, armlearn.load(run).predict(poses) + misses)
    before = contents(run)
    passed = command("verify", run, "fresh.csv", "--tolerance", 3.1, "--json")
    expected = {
        "rms_error": np.sqrt(46 / 8),
        "mean_error": 18 / 8,
        "p95_error": 3,
        "max_error": 3,
        "accuracy": 3,
        "accuracy_mean": 1.5,
        "repeatability": 1.5 + 3 * np.sqrt(1 / 3),
    }
    results = passed.json()
    assert {key: 1000 * results[key] for key in expected} == pytest.approx(expected, abs=1e-5)
    assert (passed.status, results["measurements"], results["passed"]) == (0, 8, True)
    for name, path in {"table": Path("fresh.csv"), "model.npz": run / "model.npz"}.items():
        assert results["inputs"][name]["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()

    failed = command("verify", run, "fresh.csv", "--tolerance", 2.9)
    assert failed.status == 1 and "FAIL" in failed.out and "no certification" in failed.out
    assert contents(run) == before


def test_rows_that_the_model_was_fitted_on_do_not_count(bench, run, command):
    for table in ("measured.csv", run / "measurements.csv"):
        refused = command("verify", run, table, "--tolerance", 5)
        assert refused.status == 1 and "fitted on every row" in refused.err
    old = np.loadtxt("measured.csv", delimiter=",", skiprows=1)[:3].round(4)
    poses = np.vstack([old[:1, :6], bench.poses(5, 5)])
    fresh = np.hstack([poses, bench.measure(poses, np.random.default_rng(1))])
    fresh[0, 6] += 2e-4
    rows = np.vstack([old, fresh])
    rows[:, 6:] = rows[:, 6:].round(4)
    results = command("verify", run, write("mixed.csv", rows[:, :6], rows[:, 6:]), "--json").json()
    assert (results["fitted_rows"], results["fitted_poses"]) == ([2, 3, 4], [5])
    assert results["measurements"] == 6 and results["repeatability"] is None


def test_planned_poses_come_back_filled_in(bench, run, command):
    planned = command("verify", run, "--tolerance", 1, "--count", 6, "--out", "plan.csv")
    assert planned.status == 3 and "Nothing is verified yet" in planned.err
    header, *rows = csv.reader(Path("plan.csv").read_text().splitlines())
    poses = np.array([row[1:7] for row in rows], float)
    tips = bench.measure(poses, np.random.default_rng(1))
    with Path("plan.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [header, *([*r[:7], *t] for r, t in zip(rows, tips, strict=True))]
        )
    assert "may hold measurements" in command("verify", run, "--count", 6, "--out", "plan.csv").err

    results = command("verify", run, "plan.csv", "--tolerance", 1, "--json").json()
    assert (results["measurements"], results["poses"], results["passed"]) == (18, 6, True)
    assert results["fitted_poses"] == [] and 1e-5 < results["repeatability"] < 2e-4


def test_a_moved_sensor_fails_and_is_named(bench, run, command):
    poses = bench.poses(10, 5)
    tips = bench.measure(poses, np.random.default_rng(1)) + 0.004
    failed = command("verify", run, write("moved.csv", poses, tips), "--tolerance", 1)
    assert failed.status == 1 and "sensor or the base moved" in failed.err


def test_a_simulated_run_is_measured_afresh_each_time(tmp_path, command):
    run = tmp_path / "run"
    learned = command("learn", "scara", "--budget", 25, "--seed", 3, "--out", run, "--json").json()
    before = contents(run)
    first, second = (command("verify", run, "--tolerance", 20, "--json").json() for _ in range(2))
    assert first["passed"] and first["measurements"] == 45
    assert first["rms_error"] != second["rms_error"]
    assert first["rms_error"] < learned["rms_error_before"] / 3
    assert contents(run) == before
    again = command("verify", run, run / "verifications" / "001.csv", "--json").json()
    assert again["rms_error"] == pytest.approx(first["rms_error"])
    assert "was measured with" in command("verify", run, "--rig", "desktop").err


@pytest.mark.parametrize("tolerance", ["0", "-1", "nan", "inf"])
def test_a_tolerance_is_a_length(run, command, tolerance):
    assert "above 0" in command("verify", run, "--tolerance", tolerance).err
