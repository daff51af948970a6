"""`armlearn fit` on arms whose truth is known, and on tables that must be refused."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import armlearn
from armlearn.kinematics.urdf import Urdf
from armlearn.sim.builtin import BUILT_IN
from tests.tables import rms_distance, write_table

URDF = BUILT_IN["six-axis"]
NOMINAL = Urdf.read(URDF).geometry()
HEADER = "J1,J2,J3,J4,J5,J6,x,y,z"
NOISE = 5e-5


def measure(count, seed=0, fault=1e-3, noise=NOISE):
    """Poses, and what a turned and shifted sensor reads of an arm that is `fault` off its URDF."""
    marker = NOMINAL.base_from_tip.copy()
    marker[:3, 3] += [0.05, 0.04, -0.03]
    shifts = np.random.default_rng(9).normal(0, fault, (6, 3))
    arm = replace(NOMINAL, points=NOMINAL.points + shifts, base_from_tip=marker)
    rng = np.random.default_rng(seed)
    poses = rng.uniform(arm.low, arm.high, (count, 6))
    tips = Rotation.from_rotvec([0.2, 0.1, 2]).apply(arm.tips(poses)) + np.array([2, -1, 0.5])
    return poses, tips + rng.normal(0, noise, tips.shape)


@pytest.fixture
def fit(command, tmp_path):
    def run(poses, tips, *options, header=HEADER, urdf=URDF):
        table = write_table(tmp_path / "table.csv", header, poses, tips)
        drawing = ["--urdf", urdf] if urdf else []
        return command("fit", table, *drawing, "--out", tmp_path / "run", "--json", *options)

    return run


def test_a_faulty_arm_is_corrected(fit, tmp_path):
    poses, tips = measure(40)
    tips[7] += 0.02
    tips[20, 1] = np.nan
    poses[3, 5] += 2 * np.pi
    outcome = fit(poses, tips * 1000)
    results = outcome.json()
    assert (results["verdict"], results["measurements"]) == ("improved", 39)
    assert (results["outliers"], results["skipped"]) == ([9], [22])
    assert "x, y, z in mm" in outcome.err
    assert "1 of 39 rows are outside the URDF's limits, in joint_6" in outcome.err

    fresh, readings = measure(500, seed=1)
    model = armlearn.load(tmp_path / "run")
    error = rms_distance(model.predict(fresh), readings)
    assert error < 3 * NOISE < results["rms_error_before"] / 5
    for claimed in ("rms_error", "rms_error_predicted", "rms_error_urdf"):
        assert 1 / 1.5 < results[claimed] / error < 1.5
    exported = Urdf.read(tmp_path / "run/calibrated.urdf").geometry().tips(fresh)
    assert rms_distance(exported, model.predict(fresh, frame="base")) < NOISE

    page = (tmp_path / "run/report.html").read_text()
    for part in ("Residuals by pose", "cannot determine", "line 9", "Corrections", "would buy"):
        assert part in page


def test_fitted_rows_do_not_count_as_a_test(fit, tmp_path):
    poses, tips = measure(30)

    def scored(rows):
        test = write_table(tmp_path / "test.csv", HEADER, poses[rows], tips[rows])
        return fit(poses[:20], tips[:20], "--test", test).json()

    assert scored(slice(None))["rms_error"] == scored(slice(20, None))["rms_error"]
    assert scored(slice(20))["scored_by"] == "cross-validation"


def test_a_frozen_sensor_is_named(fit):
    poses, tips = measure(20)
    assert "the same in every row" in fit(poses, tips[[0] * 20], "--length-unit", "m").err


def test_an_arm_that_matches_its_urdf_is_left_alone(fit, tmp_path):
    results, again = (fit(*measure(20, fault=0, noise=1e-3)).json() for _ in range(2))
    assert results == again
    assert results["verdict"] == "no gain"
    assert results["rms_error"] == results["rms_error_before"]
    exported = Urdf.read(tmp_path / "run/calibrated.urdf")
    for name, joint in Urdf.read(URDF).joints.items():
        assert_allclose(exported.joints[name].origin, joint.origin, atol=0)
    assert_allclose(armlearn.load(tmp_path / "run").geometry_.points, NOMINAL.points)


def test_a_test_table_gives_the_error(fit, tmp_path):
    poses, tips = measure(3, seed=2)
    test = write_table(tmp_path / "test.csv", HEADER, poses, tips * 1000)
    results = fit(*measure(30), "--test", test, urdf=None).json()
    assert (results["verdict"], results["rms_error_before"]) == ("learned", None)
    model = armlearn.load(tmp_path / "run")
    assert results["rms_error"] == pytest.approx(rms_distance(model.predict(poses), tips))
    assert results["rms_error"] < 6 * NOISE
    assert Urdf.read(tmp_path / "run/calibrated.urdf").geometry().names[0] == "J1"


@pytest.mark.parametrize(("moved", "shift"), [(28, 0.03), (20, 0.002)])
def test_setups_join_two_sensor_positions(fit, tmp_path, moved, shift):
    poses, tips = measure(40)
    setup = np.arange(40) >= moved
    tips[setup] += shift
    found = fit(poses, tips, "--out", tmp_path / "found")
    assert f"the sensor or the base moved at about line {moved + 2}" in found.err
    assert found.json()["setup_starts"] == [moved + 2]
    stated = fit(poses, np.column_stack([tips, setup]), header=f"{HEADER},setup").json()
    assert stated["setup_starts"] == []
    assert stated["rms_error"] == pytest.approx(found.json()["rms_error"])
    assert stated["rms_error"] < 4 * NOISE


def test_measurements_are_never_overwritten(fit, tmp_path):
    poses, tips = measure(14)
    fit(poses[:12], tips[:12])
    journal = tmp_path / "run/measurements.csv"
    before = journal.read_bytes()
    assert "never overwritten" in fit(poses[1:], tips[1:]).err
    assert journal.read_bytes() == before
    assert fit(poses, tips).json()["measurements"] == 14
    assert journal.read_bytes().startswith(before)
    (tmp_path / "run/run.json").unlink()
    assert "would be overwritten" in fit(poses, tips).err


def slipped(poses, tips):
    return poses[:-1], np.delete(tips, 18, axis=0)


REFUSED = {
    "at least 8": lambda q, p: (q[:5], p[:5]),
    "3 different poses in its 30 rows": lambda q, p: (q[[0, 1, 2] * 10], p[[0, 1, 2] * 10]),
    "joint_4 never moved": lambda q, p: (q * [1, 1, 1, 0, 1, 1], p),
    "from about line 3, each position belongs to the joint angles 1 row further up": (
        lambda q, p: (q[1:], p[:-1])
    ),
    "from about line 20, each position belongs to the joint angles 1 row further down": slipped,
    'joint_2 has its sign flipped (--joint-map "J2=-J2")': lambda q, p: (
        q * [1, -1, 1, 1, 1, 1],
        p,
    ),
    '"J6=-J6"': lambda q, p: (q * [1, 1, 1, 1, 1, -1], p),
    '"J2=J2+90deg"': lambda q, p: (q + np.radians([0, 90, 0, 0, 0, 0]), p),
    '"J4=J5,J5=J4"': lambda q, p: (q[:, [0, 1, 2, 4, 3, 5]], p),
    "mirrored": lambda q, p: (q, p[:, [1, 0, 2]]),
    "no z": lambda q, p: (q, p[:, :2]),
    "do not match the URDF: even corrected": lambda q, p: (q, p[::-1]),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_table_is_refused_with_its_cause(fit, tmp_path, cause):
    poses, tips = REFUSED[cause](*measure(30))
    outcome = fit(poses, tips, header=HEADER if tips.shape[1] == 3 else HEADER.removesuffix(",z"))
    assert outcome.status == 1
    assert cause in outcome.err
    assert not (tmp_path / "run").exists()


def test_a_joint_that_is_held_still_stays_there(fit, command, tmp_path):
    poses = measure(20)[0] * [1, 1, 1, 0, 1, 1]
    tips = NOMINAL.tips(poses) + np.random.default_rng(0).normal(0, NOISE, (20, 3))
    assert fit(poses, tips, "--hold-still").status == 0
    targets = write_table(tmp_path / "targets.csv", "x,y,z", NOMINAL.tips(0.9 * poses))
    for name, *options in [("solve", targets), ("plan", "-n", 3)]:
        joints = command(name, tmp_path / "run", *options, "--json").json()["joints"]
        assert np.ptp(joints, axis=0).astype(bool).tolist() == [1, 1, 1, 0, 1, 1]


def test_without_out_each_table_gets_its_own_folder(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = []
    for seed in (0, 1, 0):
        table = write_table(tmp_path / "day.csv", HEADER, *measure(20, seed))
        folders += [Path(command("fit", table, "--model", "loess", "--json").json()["out"]).name]
    assert folders == ["day", "day-2", "day"]


def test_wrong_units_are_named(fit):
    poses, tips = measure(30)
    assert "(--angle-unit deg)" in fit(np.degrees(poses), tips, "--angle-unit", "rad").err
    assert "(--length-unit mm)" in fit(poses, tips * 1000, "--length-unit", "m").err
    assert "(--length-unit in)" in fit(poses, tips / 0.0254, "--length-unit", "cm").err
    assert "leave out --joint-map" in fit(poses, tips, "--joint-map", "J3=J2+J3").err


def test_a_five_bar_is_sent_to_the_gaussian_process(fit):
    rng = np.random.default_rng(0)
    poses = rng.uniform([1.6, 0.3], [2.8, 1.5], (40, 2))
    left, right = (0.08 * np.exp(1j * poses) + [-0.03, 0.03]).T
    half = (right - left) / 2
    pen = left + half + 1j * half * np.sqrt(0.12**2 / np.abs(half) ** 2 - 1)
    tips = np.column_stack([pen.real, pen.imag]) + rng.normal(0, 1e-4, (40, 2))
    refused = fit(poses, tips, header="q1,q2,x,y", urdf=None)
    assert "no serial chain fits" in refused.err and "--model gp" in refused.err
    results = fit(poses, tips, "--model", "gp", header="q1,q2,x,y", urdf=None).json()
    assert results["rms_error"] < 1e-3


def test_names_stay_text_in_the_report(fit, tmp_path):
    names = "<b>$x,=1+1,c,d,e,f"
    fit(*measure(20), "--joints", names, header=f"{names},x,y,z", urdf=None)
    page = (tmp_path / "run/report.html").read_text()
    assert "&lt;b&gt;$x" in page and "<b>" not in page
