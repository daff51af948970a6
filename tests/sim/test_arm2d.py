import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from armlearn.errors import ArmlearnError, InputError, MissingExtraError
from armlearn.rig import make_env
from armlearn.sim import connection
from tests.problems import ARM2D_SPACE, planar_tip


def tips_at(goal, count, seed=0):
    rig = make_env("arm2d")
    rig.arm.reset(np.random.default_rng(seed), 0)
    tips = []
    for _ in range(count):
        assert_array_equal(rig.arm.move(np.array(goal)), goal)
        tips.append(rig.sensor.measure())
    return np.array(tips)


def test_pybullet_agrees_with_trigonometry():
    poses = np.random.default_rng(0).uniform(-1, 7, (50, 2))
    assert_allclose(make_env("arm2d").sensor.truth(poses), planar_tip(poses), atol=1e-12)


def test_joint_noise_is_hidden_and_one_percent_of_each_range():
    goal = [1.0, 1.5]
    tips = tips_at(goal, 2000)
    elbow = 2 * np.arccos(np.linalg.norm(tips, axis=1) / 2)
    shoulder = np.arctan2(tips[:, 1], tips[:, 0]) - elbow / 2
    assert_allclose([shoulder.mean(), elbow.mean()], goal, atol=0.005)
    assert_allclose([shoulder.std(), elbow.std()], 0.01 * np.ptp(ARM2D_SPACE, axis=1), rtol=0.06)


def test_noise_passes_the_ends_of_the_range():
    assert 0.4 < (tips_at([0.0, 0.0], 400)[:, 1] < 0).mean() < 0.6


def test_noise_follows_the_seed():
    assert_array_equal(tips_at([1.0, 1.0], 3, seed=1), tips_at([1.0, 1.0], 3, seed=1))
    assert (tips_at([1.0, 1.0], 3, seed=1) != tips_at([1.0, 1.0], 3, seed=2)).all()


def test_neither_scoring_nor_another_arm_moves_the_arm():
    one, other = make_env("arm2d"), make_env("arm2d")
    before = one.sensor.measure()
    other.arm.move(np.array([3.0, 3.0]))
    one.sensor.truth(np.zeros((1, 2)))
    assert_array_equal(one.sensor.measure(), before)


def test_a_closed_arm_does_not_reach_the_next_arms_world():
    closed = make_env("arm2d").arm
    closed.close()
    successor = make_env("arm2d")
    closed.close()
    with pytest.raises(ArmlearnError, match="closed"):
        closed.move(np.zeros(2))
    assert_allclose(successor.sensor.measure(), planar_tip(successor.arm.read()), atol=1e-12)


@pytest.mark.parametrize(("shoulder", "side"), [(0.0, 1), (np.pi, -1)])
def test_picture_shows_the_arm_where_it_points(shoulder, side):
    arm = make_env("arm2d").arm
    arm.move(np.array([shoulder, 0.0]))
    picture = arm.picture()
    columns = np.nonzero(picture.min(axis=2) < 250)[1]
    assert picture.dtype == np.uint8
    assert side * (columns.mean() - picture.shape[1] / 2) > 40


def test_it_is_silent_and_light():
    script = (
        "import sys; from armlearn.rig import make_env;"
        "assert 'pybullet' not in sys.modules; make_env('arm2d').arm.picture();"
        "assert not {'scipy', 'numba'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_a_window_without_a_display_is_a_warning(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.warns(UserWarning, match="no display"):
        rig = make_env("arm2d", render_mode="human")
    assert_allclose(rig.sensor.measure(), planar_tip(rig.arm.read()), atol=1e-12)


def test_without_pybullet_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pybullet", None)
    connection.pybullet_module.cache_clear()
    with pytest.raises(MissingExtraError, match=r"\[sim\]"):
        make_env("arm2d")


def test_an_unknown_rig_lists_the_built_in_ones():
    with pytest.raises(InputError, match="arm2d, six-axis, desktop, scara"):
        make_env("arm3d")
