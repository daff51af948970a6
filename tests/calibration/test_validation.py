import numpy as np
import pytest

from armlearn import KinematicChain, MixtureOfGaussians
from armlearn.calibration.assess import assess
from armlearn.calibration.validation import held_out_folds, pose_groups
from armlearn.data.dataset import Dataset
from armlearn.instruments import Point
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


def test_a_slow_sweep_is_not_one_pose():
    assert pose_groups(np.linspace([0, 0], [1, 2], 2000)).max() > 40
