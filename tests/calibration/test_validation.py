from contextlib import closing

import numpy as np
import pytest

from armlearn import KinematicChain, MixtureOfGaussians
from armlearn.arrays import rms_length
from armlearn.calibration.assess import assess
from armlearn.calibration.validation import held_out_folds, pose_groups
from armlearn.data.dataset import Dataset
from armlearn.instruments import Point
from armlearn.report.summary import calibration_summary
from armlearn.sim.arm import SimulatedArm
from armlearn.sim.builtin import BUILT_IN
from armlearn.sim.sensor import SimulatedSensor
from armlearn.space import Space
from tests.problems import planar_tip


def test_repeats_of_a_pose_share_a_fold():
    rng = np.random.default_rng(0)
    pose = rng.permutation(np.arange(20).repeat(4))
    joints = rng.uniform(-2, 2, (20, 3))[pose] + rng.normal(0, 1e-3, (80, 3))
    folds = np.array(held_out_folds(Dataset(joints, joints, pose)))
    assert (folds.sum(axis=0) == 1).all() and (folds.sum(axis=1) == 16).all()
    assert len(set(zip(pose, folds.argmax(axis=0), strict=True))) == 20


@pytest.mark.parametrize("model", [KinematicChain(), MixtureOfGaussians()])
def test_too_few_rows_give_no_predicted_error(model):
    joints = np.random.default_rng(0).uniform(0, 3, (40, 2))
    rows = Dataset(joints, planar_tip(joints), np.arange(40), instrument=Point(2))
    few, enough = (assess(model, rows[:n], truth=rows[20:]).results for n in (3, 20))
    assert few["rms_error_predicted"] is None and few["rms_error"] > 0
    assert enough["rms_error_predicted"] > 0
    assert few["tool_error_predicted"] is None and enough["tool_error_predicted"] > 0


def test_a_slow_sweep_is_not_one_pose():
    assert pose_groups(np.linspace([0, 0], [1, 2], 2000)).max() > 40


def simulated(poses, seed=0):
    """The six-axis arm's geometry, its rows at `poses` (shares of the ranges), and its truth."""
    rng = np.random.default_rng(seed)
    with closing(SimulatedArm(BUILT_IN["six-axis"])) as arm:
        arm.reset(rng, seed)
        sensor = SimulatedSensor(arm)
        sensor.reset(rng, seed)
        space = Space(arm.low, arm.high)
        joints = space.from_unit(poses)
        tips = sensor.truth(joints) + rng.normal(0, arm.sensor_noise, (len(joints), 3))
        anywhere = Space.around(joints).from_unit(rng.random((300, 6)))
        truth = Dataset(anywhere, sensor.truth(anywhere), np.arange(300))
        return arm.urdf.geometry(arm.tip), Dataset(joints, tips, np.arange(len(joints))), truth


def test_one_path_owns_up_to_what_it_has_not_seen():
    nominal, rows, truth = simulated(np.linspace(np.full(6, 0.1), np.full(6, 0.9), 60))
    found = assess(KinematicChain(nominal), rows, nominal)
    real = rms_length(found.model.predict(truth.joints) - truth.tips)
    assert real > 3 * found.results["rms_error"]
    assert 0.5 < found.results["tool_error_predicted"] / real < 2
    assert calibration_summary(found.results).splitlines()[1].startswith("Expect the tool")
    along = assess(KinematicChain(nominal), rows, nominal, reference=rows.joints).results
    assert along["tool_error_predicted"] < along["rms_error"]
    assert "Expect" not in calibration_summary(along)


def test_a_nominal_arm_is_expected_to_miss_by_the_correction_that_was_not_kept():
    nominal, rows, truth = simulated(np.random.default_rng(0).random((40, 6)))
    found = assess(KinematicChain(nominal), rows, nominal, verdict="no gain")
    real = rms_length(found.model.predict(truth.joints) - truth.tips)
    assert found.results["tool_error_predicted"] == pytest.approx(real, rel=0.15)
