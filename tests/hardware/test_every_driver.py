"""What all four drivers promise, each tested through bytes against its emulator."""

import signal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from armlearn.arm import Simulated, Visible
from armlearn.errors import HardwareError, InputError, UnsafeMoveError
from armlearn.hardware.drivers import DRIVERS as DRIVER_TYPES
from armlearn.hardware.emulators.emulator import EmulatedPort, LineFaults
from tests.hardware.rigs import DRIVERS, TICK, pose_at, raising, record_path

DEGREE = np.radians(1)


@pytest.fixture(params=DRIVERS)
def arm(request, emulate):
    return emulate(request.param)


def nearby(arm, degrees=20):
    """A goal to which each joint has a different way to go."""
    return arm.read() + np.radians(degrees * np.array([1, -0.6, 0.3, -0.05, 0.8]))[: len(arm.low)]


def assert_true(arm, reading):
    """The reading says where the motors really are, but for rounding or a hobby dead band."""
    truth = arm.emulator.mechanics.angles
    assert_allclose(arm.emulator.true_angles(reading)[0], truth, atol=0.11 * DEGREE)


def assert_holds_near(arm, pose, degrees):
    arm.emulator.run(1.5)
    stopped = arm.emulator.mechanics.angles
    arm.emulator.run(5.0)
    assert_allclose(arm.emulator.mechanics.angles, stopped, atol=1e-6)
    assert_allclose(stopped, pose, atol=degrees * DEGREE)


def test_opening_reading_and_checking_move_nothing(arm):
    before = arm.emulator.mechanics.angles
    status = arm.status()
    assert_true(arm, arm.read())
    arm.emulator.run(1.0)
    assert_array_equal(arm.emulator.mechanics.angles, before)
    assert status.problems == ()
    assert tuple(joint.name for joint in status.joints) == arm.joint_names
    assert [joint.low for joint in status.joints] == arm.low.tolist()
    assert arm.goal is None


def test_moves_end_near_their_goals_and_report_the_truth(arm):
    for goal in pose_at(arm, np.random.default_rng(0).uniform(0.3, 0.7, (3, len(arm.low)))):
        before, reached = arm.read(), arm.move(goal)
        assert_allclose(reached, goal, atol=1.5 * DEGREE)
        assert_allclose(arm.goal, goal, atol=TICK)
        assert_array_equal(arm.read(), reached)
        assert_array_equal(arm.approach, np.sign(reached - before))
        assert_true(arm, reached)
        commanded = arm.emulator.true_angles(goal, commanded=True)[0]
        assert_allclose(commanded, arm.simulated.read(), atol=0.2 * DEGREE)


def test_the_limits_themselves_can_be_reached(arm):
    arm.speed = arm.joints.top_speed
    for goal in (arm.low, arm.high):
        assert_allclose(arm.move(goal), goal, atol=1.5 * DEGREE)


@pytest.mark.parametrize("speed_deg_s", [30, 8])
def test_joints_keep_to_the_line_at_the_set_speed(arm, speed_deg_s):
    arm.enable()
    arm.speed = np.radians(speed_deg_s)
    path = record_path(arm)
    arm.move(nearby(arm, 24))
    times, angles = np.array(path)[:, 0], np.array(path)[:, 1:]
    progress = (angles[:, 0] - angles[0, 0]) / (angles[-1, 0] - angles[0, 0])
    line = angles[0] + np.outer(progress, angles[-1] - angles[0])
    assert np.abs(angles - line).max() < 0.4 * DEGREE
    halfway_s = np.ptp(times[(progress > 0.25) & (progress < 0.75)])
    assert halfway_s == pytest.approx(12 / speed_deg_s, abs=0.1)


@pytest.mark.parametrize("speed", [0, -1, np.nan, 30])
def test_a_speed_beyond_the_rig_files_is_refused(arm, speed):
    with pytest.raises(InputError, match="speed_deg_s"):
        arm.speed = speed


def test_a_bad_goal_is_refused_before_anything_is_enabled(arm):
    with pytest.raises(UnsafeMoveError, match=arm.joint_names[0]):
        arm.move(arm.high + 0.01)
    for goal in (arm.low * np.nan, arm.low[1:], [arm.low]):
        with pytest.raises(InputError):
            arm.move(goal)
    assert arm.goal is None


@pytest.mark.parametrize("error", [KeyboardInterrupt, SystemExit, RuntimeError])
def test_an_interrupted_move_holds_and_the_next_goes_on(arm, error):
    arm.enable()
    goal, path = nearby(arm, 60), record_path(arm)
    seen = []
    arm.emulator.after(1.5, lambda: seen.append(path[-1][1:]))
    arm.emulator.after(1.5, raising(error))
    with pytest.raises(error):
        arm.move(goal)
    assert_holds_near(arm, seen[0], 5)
    assert abs(arm.read()[0] - goal[0]) > 10 * DEGREE
    assert all(joint.torque for joint in arm.status().joints)
    assert_true(arm, arm.read())
    assert_allclose(arm.move(goal), goal, atol=1.5 * DEGREE)


def test_a_second_ctrl_c_cannot_stop_the_hold(arm, monkeypatch):
    arm.enable()
    goal, write, seen = nearby(arm, 60), arm.port.write, []

    def impatient_write(data):
        signal.raise_signal(signal.SIGINT)
        write(data)

    def first_ctrl_c():
        seen.append(arm.emulator.mechanics.angles)
        monkeypatch.setattr(arm.port, "write", impatient_write)
        signal.raise_signal(signal.SIGINT)

    arm.emulator.after(1.5, first_ctrl_c)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        arm.move(goal)
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler
    monkeypatch.undo()
    assert_holds_near(arm, seen[0], 5)
    assert arm.status().problems == ()


def test_closing_leaves_the_arm_holding_and_a_new_driver_takes_over(arm):
    reached = arm.move(nearby(arm))
    before = arm.emulator.mechanics.angles
    arm.port.close()
    arm.emulator.controller.restarts_on_opening = False
    port = EmulatedPort(arm.emulator, arm.settings.baud)
    with DRIVER_TYPES[arm.settings.driver](port, arm.settings, arm.joints) as again:
        assert not isinstance(again, Simulated | Visible)
        assert all(joint.torque for joint in again.status().joints)
        again.enable()
        assert_array_equal(again.read(), reached)
    assert_allclose(arm.emulator.mechanics.angles, before, atol=1e-6)


def test_release_lets_go(arm):
    arm.move(nearby(arm, 5))
    arm.release()
    assert arm.goal is None
    assert not any(joint.torque for joint in arm.status().joints)


BAD_LINES = {
    "dropped": LineFaults(drop=0.002, spare_requests=True),
    "corrupt": LineFaults(corrupt=0.002, spare_requests=True),
    "late": LineFaults(late=0.05),
    "very late": LineFaults(late=0.05, late_s=1.3),
    "echoed": LineFaults(echo=True),
}


@pytest.mark.parametrize("fault", BAD_LINES)
def test_a_poor_line_changes_no_result(arm, fault):
    arm.emulator.line = BAD_LINES[fault]
    arm.reset(np.random.default_rng(1), 1)
    for degrees in (15, -10, 5):
        goal = nearby(arm, degrees)
        reached = arm.move(goal)
        assert_true(arm, reached)
        assert_allclose(reached, goal, atol=1.5 * DEGREE)


def test_a_terrible_line_gives_errors_but_never_a_wrong_reading(arm):
    rng, outcomes = np.random.default_rng(2), []
    arm.enable()
    middle = arm.read()
    for level in np.geomspace(0.0005, 0.1, 24):
        arm.emulator.line = LineFaults(level, level, 4 * level, rng.uniform(0.05, 2), True)
        try:
            assert_true(arm, arm.move(middle + rng.uniform(-0.1, 0.1, len(middle))))
            outcomes.append("read")
        except HardwareError:
            outcomes.append("refused")
    assert set(outcomes) == {"read", "refused"}


def test_a_controller_that_falls_silent_is_reported(arm):
    goal = nearby(arm, 40)
    arm.enable()
    arm.emulator.after(1.0, lambda: setattr(arm.emulator.line, "silent", True))
    with pytest.raises(HardwareError, match="does not answer"):
        arm.move(goal)
    with pytest.raises(HardwareError, match="does not answer"):
        arm.read()


def test_unplugging_is_reported_and_closing_still_works(arm):
    goal = nearby(arm, 40)
    arm.enable()
    arm.emulator.after(1.0, arm.emulator.unplug)
    with pytest.raises(HardwareError, match="unplugged") as caught:
        arm.move(goal)
    assert "hold was not confirmed" in caught.value.__notes__[0]
    with pytest.raises(HardwareError, match="unplugged"):
        arm.read()
    arm.close()


@pytest.mark.parametrize("mid_move", [False, True])
def test_a_restart_of_the_controller_is_noticed(arm, mid_move):
    arm.move(nearby(arm))
    goal = nearby(arm, -40)
    arm.emulator.after(1.2 if mid_move else 0.0, arm.emulator.controller.power_up)
    arm.emulator.run(0.01)
    with pytest.raises(HardwareError, match=r"restarted|lost its torque"):
        arm.move(goal)


def test_a_seed_repeats_a_run_whatever_came_before(arm):
    def run(seed):
        arm.reset(np.random.default_rng(seed), seed)
        reading = arm.move(pose_at(arm, 0.55))
        return np.r_[reading, arm.simulated.base_from_marker()[:3, 3]]

    arm.emulator.line = BAD_LINES["corrupt"]
    first, other, again = run(3), run(4), run(3)
    assert_allclose(again, first, atol=1e-9)
    assert not np.allclose(other, first, atol=1e-5)


def test_an_emulated_arm_is_simulated_and_visible_and_closes_its_port(arm):
    assert isinstance(arm, Simulated)
    assert isinstance(arm, Visible)
    assert arm.picture().shape[2] == 3
    assert arm.port.name == arm.emulator.port_name != arm.settings.port
    arm.close()
    with pytest.raises(HardwareError, match="closed"):
        arm.read()
