from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from armlearn import KinematicChain, MixtureOfGaussians
from armlearn.arrays import rms_length
from armlearn.calibration.assess import assess
from armlearn.calibration.validation import (
    cross_validated_error,
    fitted,
    held_out_folds,
    pose_groups,
)
from armlearn.data.dataset import Dataset
from armlearn.instruments import Point
from armlearn.kinematics.urdf import Urdf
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
    found = assess(KinematicChain(nominal), rows, nominal, truth=truth, verdict="no gain")
    real = rms_length(found.model.predict(truth.joints) - truth.tips)
    for key in ("tool_error_predicted", "rms_error_predicted"):
        assert found.results[key] == pytest.approx(real, rel=0.15)


@pytest.mark.parametrize("count", [3, 4])
def test_rows_that_the_frame_and_the_marker_use_up_claim_no_error(count):
    nominal, rows, truth = simulated(np.random.default_rng(0).random((count, 6)))
    found = assess(KinematicChain(nominal), rows, nominal, truth=truth)
    assert found.results["tool_error_predicted"] is found.results["rms_error_predicted"] is None
    tips, std = found.corrected.predict(truth.joints, return_std=True)
    assert rms_length(std) > rms_length(tips - truth.tips)


@pytest.mark.parametrize(("count", "most"), [(6, 1.6), (40, 1.25), (300, 1.25)])
def test_the_chain_expects_the_error_that_it_has(count, most):
    ratios = []
    for seed in range(5):
        nominal, rows, truth = simulated(np.random.default_rng(seed).random((count, 6)), seed)
        model = fitted(KinematicChain(nominal), rows)
        tips, std = model.predict(truth.joints, return_std=True)
        own = model.expected_error(truth.joints, noise=False)
        assert rms_length(std) == pytest.approx(own)
        ratios.append(
            np.array([own, model.tool_error(truth.joints)]) / rms_length(tips - truth.tips)
        )
    assert (np.median(ratios, axis=0) > 0.8).all() and (np.median(ratios, axis=0) < most).all()


@pytest.mark.parametrize(("joint_noise", "sensor_noise"), [(2e-3, 1e-4), (0.0, 1e-3)])
def test_shots_at_one_stop_are_one_visit(joint_noise, sensor_noise):
    rng = np.random.default_rng(0)
    nominal = Urdf.read(BUILT_IN["six-axis"]).geometry()
    real = replace(nominal, drive_offset=rng.normal(0, 0.01, 6))
    joints, anywhere = rng.uniform(nominal.low, nominal.high, (2, 40, 6))
    stops = real.tips(joints + rng.normal(0, joint_noise, joints.shape)).repeat(3, axis=0)
    shots = stops + rng.normal(0, sensor_noise, stops.shape)
    shots[7] += 0.05
    rows = Dataset(joints.repeat(3, axis=0), shots, np.arange(120))
    one, three = (fitted(KinematicChain(nominal), some) for some in (rows[::3], rows))
    misses = [rms_length(each.predict(anywhere) - real.tips(anywhere)) for each in (one, three)]
    assert misses[1] < 1.05 * misses[0]
    assert three.outliers_.tolist() == [7]
    assert three.expected_error() == pytest.approx(cross_validated_error(three, rows), rel=0.2)
