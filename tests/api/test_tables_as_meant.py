"""What a run makes of later tables: every row, demand and setup counts as it was meant."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import armlearn
from armlearn.errors import InputError
from tests.api.bench import URDF

POSITION = ["x (m)", "y (m)", "z (m)"]


def measured(bench, count, seed):
    poses = bench.poses(count, seed)
    tips = bench.measure(poses, np.random.default_rng(seed))
    return pd.DataFrame(np.hstack([poses, tips]), columns=[f"J{j}" for j in "123456"] + POSITION)


def test_a_pass_covers_every_row_and_sheet(bench, run):
    arm = armlearn.load(run)
    rows = measured(bench, 60, 5)
    assert arm.verify(rows, tolerance=1e-3)["passed"]

    gap = rows.copy()
    gap.loc[3, "x (m)"] = np.nan
    assert arm.verify(gap)["skipped"] == [5]
    assert arm.verify(gap, tolerance=1e-6)["passed"] is False
    with pytest.raises(InputError, match=r"no pass.* line 5 could not be scored"):
        arm.verify(gap, tolerance=1e-3)

    named = rows.assign(ID=range(60))
    with pytest.raises(InputError, match=r"no pass.* 59 are unmeasured"):
        arm.verify(named[[*POSITION, "ID"]][:59], poses=named, tolerance=1e-3)

    with pd.ExcelWriter("book.xlsx") as book:
        rows[1:].to_excel(book, sheet_name="March", index=False)
        rows[:1].to_excel(book, sheet_name="Later", index=False)
    with pytest.raises(InputError, match="'March', 'Later'; choose one with --sheet"):
        arm.verify("book.xlsx", tolerance=1e-3)


def test_a_fitted_row_that_the_model_misses_prevents_a_pass(bench):
    rows = measured(bench, 50, 5)
    rows.loc[20, "x (m)"] += 0.005
    with pytest.raises(InputError, match=r"no pass.* misses line 22"):
        armlearn.calibrate(rows[:40], URDF).verify(rows, tolerance=1e-3)


@pytest.mark.parametrize(
    "titles", ["roll,pitch,yaw", "A,B,C", "Rx,Ry,Rz", "qx,qy,qz,qw", "Q1,Q2,Q3,Q4", "i,j,k"]
)
def test_targets_that_turn_the_tool_are_not_solved_as_mere_points(bench, run, titles, caplog):
    arm = armlearn.load(run)
    points = pd.DataFrame(arm.predict(bench.usual), columns=POSITION)
    targets = points.assign(**dict.fromkeys(titles.split(","), 0.5))
    with pytest.raises(InputError, match=f"{titles.replace(',', ', ')} seem to say how the tool"):
        arm.solve(targets)
    assert_allclose(arm.solve(targets, position="x,y,z"), arm.solve(points))
    assert "not used" in caplog.text


@pytest.mark.parametrize(("titles", "w_first"), [("qx,qy,qz,qw", False), ("Q1,Q2,Q3,Q4", True)])
def test_a_quaternion_turns_the_tool(bench, run, titles, w_first):
    arm = armlearn.load(run)
    turn = Rotation.from_matrix(arm.tool_frames(bench.usual)[:, :3, :3])
    values = np.hstack([arm.predict(bench.usual), turn.as_quat(scalar_first=w_first)])
    targets = pd.DataFrame(values, columns=POSITION + titles.split(","))
    joints = arm.solve(targets, bench.usual + 0.2, orientation=titles)
    assert_allclose(joints, [bench.usual], atol=1e-4)


def test_near_may_count_from_0_to_360(bench, run):
    arm = armlearn.load(run)
    pose = np.array([0.5, 0.3, -0.4, -0.7, -0.9, -0.3])
    wrapped = pose % (2 * np.pi)
    table = pd.DataFrame([np.degrees(wrapped)], columns=[f"J{j} (deg)" for j in "123456"])
    for near in (wrapped, table):
        assert_allclose(arm.solve(arm.predict(pose), near), [pose], atol=1e-4)
    assert_allclose(arm.model.solve(arm.predict(pose), wrapped), [pose], atol=1e-4)


def test_a_setups_name_holds_for_the_test_table_verify_and_a_refit(bench, tmp_path):
    rows = measured(bench, 70, 1).assign(setup=["monday"] * 25 + ["tuesday"] * 45)
    rows.loc[25:, "x (m)"] += 0.004
    fitted = armlearn.calibrate(rows[5:50], URDF, test=rows[60:], out=tmp_path / "run")
    assert fitted.results["rms_error"] < 2e-4
    later = pd.concat([rows[60:], rows[:5]])
    assert armlearn.load(tmp_path / "run").verify(later, tolerance=3e-4)["passed"]
    for table in (rows[5:60], tmp_path / "run" / "measurements.csv"):
        armlearn.calibrate(table, URDF, test=later, out=tmp_path / "run")
        assert armlearn.load(tmp_path / "run").verify(later, tolerance=3e-4)["passed"]
