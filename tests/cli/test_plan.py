"""`armlearn plan` keeps to every rule, and its poses teach more than random ones."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

import armlearn
from armlearn import KinematicChain
from armlearn.calibration.planning.region import Region
from armlearn.calibration.planning.travel import short_order
from armlearn.kinematics.urdf import Urdf
from armlearn.sim.builtin import BUILT_IN
from armlearn.space import Space
from armlearn.storage.folder import MODEL, RunFolder
from tests.tables import parse_table, write_table

URDF = BUILT_IN["six-axis"]
ARM = Urdf.read(URDF).geometry()


def travel(poses):
    return np.abs(np.diff(poses, axis=0)).max(axis=1).sum()


def test_poses_keep_to_every_rule(command):
    rules = "--box 200,-600,100,900,600,900 --keep-out 400,100,0,600,300,500 --cone 30 "
    rules += "--tracker 3000,0,1000 --range J3=-60:40 --range joint_6=10:10 --joint-map J3=J2+J3"
    header, rows = parse_table(
        command("plan", URDF, "-n", 20, "--angle-unit", "deg", *rules.split()).out
    )
    assert header[:2] == ["ID", "joint_1 (deg)"]
    assert rows[:, 0].tolist() == list(range(1, 21))
    assert (np.abs(rows[:, 3] + 10) <= 50).all() and (rows[:, 6] == 10).all()
    poses = np.radians(rows[:, 1:])
    poses[:, 2] -= poses[:, 1]
    assert ((ARM.low < poses) & (poses < ARM.high)).all()
    frames = ARM.tip_frames(poses)
    tips, beams = frames[:, :3, 3], [3, 0, 1] - frames[:, :3, 3]
    assert (np.abs(tips - [0.55, 0, 0.5]) <= [0.35, 0.6, 0.4]).all()
    assert (np.abs(tips - [0.5, 0.2, 0.25]) > [0.1, 0.1, 0.25]).any(axis=1).all()
    facing = np.vecdot(frames[:, :3, 2], beams) / np.linalg.norm(beams, axis=1)
    assert facing.min() >= np.cos(np.radians(30))


def test_a_pool_gives_its_most_telling_rows(command, tmp_path):
    pool = np.random.default_rng(0).uniform(ARM.low, ARM.high, (300, 6))
    table = write_table(tmp_path / "pool.csv", "J1,J2,J3,J4,J5,J6", pool)
    plan = command("plan", "--urdf", URDF, "--pool", table, "-n", 15, "--json").json()
    picked = pool[np.array(plan["ids"]) - 2]
    assert picked.tolist() == plan["joints"]
    assert travel(picked) < 0.8 * travel(pool[np.sort(plan["ids"]) - 2])

    def variance_after(poses):
        model = KinematicChain(ARM)
        model.begin(ARM.space(), pool, np.random.default_rng(0))
        return model.expecting(poses).variance_drop(pool).mean()

    assert variance_after(picked) < min(map(variance_after, pool[:75].reshape(5, 15, 6)))
    assert len(command("plan", "--pool", table, "-n", 500, "--json").json()["ids"]) == 300


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--range J2=150:170", "nothing of the limits of joint_2"),
        ("--range J9=0:1", "cannot read --range 'J9=0:1'"),
        ("--box 1,2,3", "give 6 numbers"),
        ("--box 5000,0,0,6000,10,10", "--box 0.0%"),
        ("--cone 30", "give --tracker"),
    ],
)
def test_impossible_rules_are_named(command, options, cause):
    assert cause in command("plan", URDF, *options.split()).err


def test_an_earlier_plan_is_not_overwritten(command, tmp_path):
    first = ["plan", URDF, "-n", 3, "--out", tmp_path / "poses.csv"]
    assert command(*first).status == command(*first).status == 0
    assert "choose another --out" in command(*first, "--seed", 1).err


def test_a_model_without_frames_plans_from_the_latest_setup(command, tmp_path):
    poses = np.random.default_rng(0).uniform(0, 2, (20, 2))
    table = write_table(tmp_path / "table.csv", "q1 (rad),q2 (rad),x (m),y (m)", poses, poses**2)
    folder = RunFolder(tmp_path / "run")
    assert command("fit", table, "--model", "loess", "--out", folder.path).status == 0
    journal = folder.journal(folder.record())
    journal.append(*(replace(v, reading=v.reading + 1, setup=1) for v in journal.visits[:10]))
    (folder / MODEL).unlink()
    run = armlearn.load(folder.path)
    assert np.abs(run.predict(poses[:10]) - poses[:10] ** 2 - 1).mean() < 0.2
    assert armlearn.plan(run, 3).shape == (3, 2)


def test_the_order_is_close_to_the_shortest():
    for poses in np.random.default_rng(0).random((5, 6, 3)):
        order = short_order(poses)
        assert sorted(order) == list(range(6))
        shortest = min(travel(poses[list(each)]) for each in permutations(range(6)))
        assert travel(poses[order]) <= 1.1 * shortest


def test_a_keep_out_blocks_lines_through_it():
    region = Region(keep_outs=[Space(np.zeros(3), np.ones(3))])
    starts = np.array([[-1, 0.5, 0.5], [-1, 0.5, 0.5], [-1, 0.5, 0.5], [0.5, 0.5, 0.5]])
    ends = np.array([[2, 0.5, 0.5], [-0.1, 0.5, 0.5], [2, 3, 0.5], [0.5, 0.5, 0.5]])
    assert region.clear(starts, ends).tolist() == [False, True, True, False]


def test_the_parts_that_forbid_every_pose_are_named(command):
    refused = command("plan", URDF, "-n", 3, "--floor", 5000)
    assert "is too close to the table in 100% of the poses" in refused.err


def test_a_keep_out_in_millimetres_is_refused_in_python():
    with pytest.raises(armlearn.ArmlearnError, match="metres in Python"):
        armlearn.plan(URDF, n=2, keep_out=[500, 400, 0, 800, 700, 300])
