"""Known faults are found, and nothing else is."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from armlearn import KinematicChain, Learner
from armlearn.kinematics import inverse
from tests.models.chain.arms import (
    MARKER,
    SENSOR,
    bent,
    drawing,
    noisy,
    poses,
    rms,
    seen,
    with_mimic,
)
from tests.problems import learning_curve, planar_tip


@pytest.mark.parametrize("error", [1e-4, 2e-2], ids=["industrial", "printed"])
@pytest.mark.parametrize("drawn", [True, False], ids=["URDF", "no URDF"])
@pytest.mark.parametrize("name", ["six_axis", "scara"])
def test_geometry_is_found_and_the_error_foreseen(name, drawn, error):
    arm, true = drawing(name), bent(drawing(name), error)
    at, test, noise = poses(arm, 50), poses(arm, 300, seed=1), error * arm.reach / 10
    model = KinematicChain(arm if drawn else None).fit(at, noisy(seen(true.tips(at)), noise))
    assert rms(model.predict(test) - seen(true.tips(test))) < 1.3 * noise
    held_out = rms(model.predict(test) - noisy(seen(true.tips(test)), noise, seed=1))
    assert 1 / 1.3 < model.expected_error() / held_out < 1.3
    assert_array_equal(model.geometry_.prismatic, arm.prismatic)
    assert len(model.outliers_) == 0


@pytest.mark.parametrize("arm", [drawing(), with_mimic()], ids=["six axes", "mimic"])
def test_exact_data_leave_base_and_tool_where_they_are(arm):
    true, at = bent(arm, 0.0), poses(arm, 30)
    model = KinematicChain(arm).fit(at, seen(true.tips(at)))
    assert_allclose(model.sensor_from_base_, SENSOR, atol=1e-5)
    assert_allclose(model.tip_offset_, MARKER, atol=1e-5)
    assert_allclose(model.tool_frames(at, "base"), arm.tip_frames(at), atol=1e-5)
    assert_allclose(model.predict(at, frame="base", offset=[0, 0, 0]), arm.tips(at), atol=1e-5)
    assert_allclose(model.rigid_geometry().tips(at), true.tips(at), atol=1e-5)


def test_gear_ripple_and_backlash_are_named():
    arm, at = drawing(), poses(drawing(), 120)
    approach = np.random.default_rng(2).choice([-1, 1], at.shape)
    true = at - np.radians(0.5) * approach
    true[:, 1] += 0.02 * at[:, 1]
    true[:, 2] += 3e-3 * np.sin(9 * at[:, 2])
    model = KinematicChain(arm).fit(at, noisy(seen(bent(arm, 5e-3).tips(true)), 5e-5), approach)

    found = {(each.part, each.name): each for each in model.corrections()}
    backlash = found[arm.names[1], "backlash"]
    assert backlash.determined
    assert abs(backlash.value - np.radians(1.0)) < 4 * backlash.std < np.radians(0.1)
    assert found[arm.names[1], "gear ratio error"].value == pytest.approx(0.02, abs=3e-3)
    curve = model.joint_curves()[2]
    ripple = 3e-3 * np.sin(9 * curve.angles)
    assert np.mean(np.abs(curve.errors - (ripple - ripple.mean())) < 3 * curve.std) > 0.9
    assert np.median(curve.std) < 1e-3
    ahead, behind = (model.predict(at, approach=sign * approach) for sign in (1, -1))
    assert rms(model.predict(at) - (ahead + behind) / 2) < 0.05 * rms(ahead - behind)


@pytest.mark.parametrize("drawn", [True, False], ids=["URDF", "no URDF"])
@pytest.mark.parametrize(("spoiled", "slip"), [(1, 5e-3), (10, 0.05), (2, 1e90)])
def test_spoiled_rows_are_set_aside(spoiled, slip, drawn):
    arm, true, at = drawing(), bent(drawing(), 5e-3), poses(drawing(), 50)
    tips = noisy(seen(true.tips(at)), 1e-4)
    rows = np.arange(0, 5 * spoiled, 5)
    tips[rows] += slip * np.sign(np.random.default_rng(3).normal(size=(spoiled, 3)))
    model = KinematicChain(arm if drawn else None).fit(at, tips)
    assert_array_equal(model.outliers_, rows)
    assert rms(model.predict(at) - seen(true.tips(at))) < 1.5e-4
    assert_allclose(model.residuals_, tips - model.predict(at), atol=1e-12)


def test_a_long_table_reaches_the_noise_and_drops_its_slips():
    arm, at = drawing("three_axis"), poses(drawing("three_axis"), 3000)
    true = seen(bent(arm, 5e-3).tips(at + 1e-3 * np.sin(50 * at)))
    tips = noisy(true, 5e-5)
    tips[::500] += 0.01
    model = KinematicChain(arm).fit(at, tips)
    assert_array_equal(model.outliers_, range(0, 3000, 500))
    assert rms(model.predict(at) - true) < 2.5e-5
    assert model.expected_error() == pytest.approx(np.sqrt(3) * 5e-5, rel=0.1)


def test_a_few_rows_far_from_a_long_tables_others_are_no_slips():
    arm, at = drawing("desktop"), poses(drawing("desktop"), 2500)
    at[4:, 1:3] = arm.middle[1:3]
    true = seen(bent(arm, 5e-3).tips(at))
    model = KinematicChain(arm).fit(at, noisy(true, 2e-5))
    assert len(model.outliers_) == 0
    assert rms(model.predict(at[:4]) - true[:4]) < 1e-4


def test_a_learner_survives_a_slip_and_a_moved_sensor():
    arm, true = drawing("desktop"), bent(drawing("desktop"), 1e-2)
    frames, test = {3: SENSOR, 7: SENSOR @ SENSOR}, poses(arm, 200)
    learner = Learner(KinematicChain(arm), np.column_stack([arm.low, arm.high]), seed=0)
    for count in range(36):
        pose, setup = learner.ask(), 3 if count < 27 else 7
        tip = noisy(seen(true.tips(pose), frames[setup]), 1e-4, count) + 0.03 * (count == 21)
        learner.tell(pose, tip[0], setup=setup)
    model = learner.model
    assert_array_equal(model.outliers_, [21])
    assert rms(model.predict(test) - seen(true.tips(test), frames[7])) < 3e-4
    assert rms(model.predict(test, setup=3) - seen(true.tips(test), frames[3])) < 3e-4


@pytest.mark.parametrize("drawn", [True, False], ids=["URDF", "no URDF"])
def test_rows_told_singly_to_a_long_fit_count_in_full_and_a_slip_does_not(drawn):
    arm, true = drawing("scara"), bent(drawing("scara"), 1e-2)
    at, test = poses(arm, 130), poses(arm, 50, seed=1)
    tips = noisy(seen(true.tips(at)), 1e-4)
    tips[127] += 0.01
    model = KinematicChain(arm if drawn else None)
    learner = Learner(model, np.column_stack([arm.low, arm.high]), seed=0)
    learner.tell(at[:120], tips[:120])
    before = learner.predict(test)
    for pose, tip in zip(at[120:127], tips[120:127], strict=True):
        learner.tell(pose, tip)
    whole = Learner(model, np.column_stack([arm.low, arm.high]), seed=0)
    whole.tell(at[:127], tips[:127])
    assert rms(learner.predict(test) - whole.predict(test)) < 0.4 * rms(
        before - whole.predict(test)
    )
    assert_allclose(learner.model.variance_drop(test), whole.model.variance_drop(test), rtol=0.3)
    for pose, tip in zip(at[127:], tips[127:], strict=True):
        learner.tell(pose, tip)
    assert_array_equal(learner.model.outliers_, [127])


def test_a_cameras_errors_stay_out_of_the_arm():
    arm, at = drawing("desktop"), poses(drawing("desktop"), 60)
    true, stretch = bent(arm, 2e-4), np.array([1.03, 1.03, 1.06])
    tips = noisy(seen(true.tips(at)) * stretch, [2e-4, 2e-4, 3e-3])
    model = KinematicChain(arm, camera=True).fit(at, tips)
    assert_allclose(model.sensor_stretch_.diagonal(), stretch, atol=8e-3)
    assert rms(model.predict(at, frame="base") - true.tips(at)) < 1e-3
    assert rms(KinematicChain(arm).fit(at, tips).predict(at, frame="base") - true.tips(at)) > 5e-3
    targets = model.predict(at)
    assert_allclose(model.predict(model.solve(targets, near=at + 0.01)), targets, atol=1e-6)


def test_correcting_nothing_keeps_the_drawing():
    arm, at = drawing(), poses(drawing(), 40)
    model = KinematicChain(arm, correct="nothing").fit(at, seen(bent(arm, 5e-3).tips(at)))
    assert_allclose(model.rigid_geometry().points, arm.points, atol=1e-15)
    assert_allclose(model.rigid_geometry().axes, arm.axes, atol=1e-15)
    assert_allclose(model.tip_offset_, MARKER, atol=0.01)
    assert model.expected_error() == pytest.approx(rms(model.residuals_), rel=0.3)


@pytest.mark.parametrize("mirror", [1, -1])
def test_a_planar_drawing_may_be_read_from_either_side(mirror):
    arm, at = drawing("drawing"), poses(drawing("drawing"), 20)
    true = arm.tips(at + np.array([0.0, 0.03]))[:, :2] * [1.02, 1.02 * mirror] + 0.4
    model = KinematicChain(arm).fit(at, noisy(true, 1e-4))
    assert rms(model.predict(at) - true) < 1.5e-4
    assert_allclose(model.rigid_geometry().axes, arm.axes, atol=1e-12)
    targets = model.predict(at)
    assert_allclose(model.predict(model.solve(targets, near=arm.middle)), targets, atol=1e-6)


@pytest.mark.parametrize("ratios", [(1.3, 0.7), (-0.75, 1.25)])
def test_hobby_servos_with_wrong_and_uneven_scales(ratios):
    def pen(pulses):
        return 0.08 * planar_tip(ratios * pulses + 0.04 * pulses**2 - 0.03 * pulses**3 + (0.5, 1.5))

    learner = Learner(KinematicChain(), [(-0.8, 0.8)] * 2, seed=0)
    for count in range(25):
        pulses = learner.ask()
        learner.tell(pulses, noisy(pen(pulses), 5e-4, count))
    targets = pen(np.random.default_rng(0).uniform(-0.6, 0.6, (100, 2)))
    assert rms(pen(learner.model.solve(targets, near=[0, 0])) - targets) < 6e-4


def test_noisy_joints_without_a_drawing():
    errors = [learning_curve(KinematicChain(), [25], seed)[0] for seed in range(7)]
    assert np.median(errors) < 7.7e-4
    assert max(errors) < 3e-3


def test_sockets_correct_the_arm_without_shrinking_it():
    arm, true = drawing(), bent(drawing(), 3e-3)
    placement, socket = np.divmod(np.arange(80) % 4, 2)
    middle = true.tips(arm.middle + 0.3)
    balls = middle * np.where(placement, 0.7, 0.9)[:, None] + np.outer(socket, [0.0, 0.05, 0.0])
    seated = inverse.solve(true, noisy(balls, 5e-5), poses(arm, 80)).require()
    model = KinematicChain(arm).fit_sockets(seated, placement, socket, 0.05)
    found = model.rigid_geometry().tips(seated).reshape(20, 4, 3)
    assert rms((found - found.mean(axis=0)).reshape(-1, 3)) < 1.2e-4
    apart = np.linalg.norm(np.diff(found.mean(axis=0), axis=0)[::2], axis=1)
    assert_allclose(apart, 0.05, atol=1e-4)
    # A placement's frame can turn about its row of sockets, which matters only far from them.
    expected = model.expected_error(seated, setup=placement)
    assert expected == pytest.approx(model.expected_error(), rel=0.3)


def test_what_the_data_cannot_tell_is_said():
    arm, at = drawing(), poses(drawing(), 30)
    assert "hardly moved" not in " ".join(KinematicChain(arm).fit(at, arm.tips(at)).undetermined())
    at[:, 1:] = arm.middle[1:] + 0.3
    notes = " ".join(KinematicChain(arm).fit(at, arm.tips(at)).undetermined())
    assert f"{arm.names[2]} hardly moved" in notes
    assert "kept one direction" in notes
