import numpy as np
import pytest
from numpy.testing import assert_allclose

from armlearn.errors import HardwareError
from tests.hardware.rigs import raising

GOAL = np.radians([40, 20, -15])


@pytest.fixture
def arm(emulate):
    return emulate("grbl")


def restart(arm, setup):
    arm.emulator.controller.setup |= setup
    arm.reset(np.random.default_rng(0), 0)


def overhear(arm, monkeypatch, change=lambda data: data):
    """Returns the list of what the board hears, after `change`."""
    board, heard = arm.emulator.controller, []
    receive = board.receive

    def listen(data):
        heard.append((arm.emulator.now, change(data)))
        return receive(heard[-1][1])

    monkeypatch.setattr(board, "receive", listen)
    return heard


def test_the_bytes_of_a_move(arm, monkeypatch):
    heard = overhear(arm, monkeypatch)
    arm.move(np.radians([40, 30, 10]))
    lines = [data for _, data in heard if data != b"?"]
    assert lines == [b"G21 G90 G94 G1 Z40.000 X-30.000 Y0.000 F2250.00\n"]
    assert np.diff([time for time, data in heard if data == b"?"]).min() > 0.199


def test_the_warning_names_the_pose_that_the_count_assumes(arm):
    assert "waist 0°, shoulder 0°, elbow 10°" in arm.warning
    assert_allclose(arm.rest, arm.read())


@pytest.mark.parametrize(("setup", "cure"), [({1: 25}, r"\$1=255"), ({13: 1}, r"\$13=0")])
def test_unsafe_settings_are_refused_and_left_unchanged(arm, setup, cure):
    restart(arm, setup)
    with pytest.raises(HardwareError, match=cure):
        arm.move(GOAL)
    assert arm.emulator.controller.setup.items() >= setup.items()


@pytest.mark.parametrize("report_mask", [0, 1])
def test_a_homed_arm_works_in_work_coordinates_inside_its_soft_limits(arm, report_mask):
    arm.emulator.controller.work_offset[:] = -30, -40, -50
    restart(arm, {10: report_mask, 20: 1, 22: 1, 132: 120})
    assert arm.needs_homing
    with pytest.raises(HardwareError, match="home the arm"):
        arm.move(GOAL)
    arm.home()
    assert not arm.needs_homing
    assert_allclose(np.degrees([arm.low[0], arm.high[0]]), [-70, 50], atol=0.01)
    for goal in (GOAL, arm.high, arm.low):
        assert_allclose(arm.move(goal), goal, atol=1e-3)
        assert_allclose(arm.simulated.read(), goal, atol=1e-3)


def test_a_work_offset_that_a_reset_clears_does_not_shift_the_angles(arm):
    board = arm.emulator.controller
    board.work_offset[:] = 5, -7, 9
    restart(arm, {})
    arm.enable()
    arm.emulator.after(1.2, raising(KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        arm.move(GOAL)
    board.work_offset[:] = 0
    assert_allclose(arm.move(GOAL), GOAL, atol=1e-3)
    assert_allclose(arm.simulated.read(), GOAL, atol=1e-3)


def test_without_homing_a_stored_offset_does_not_move_the_zero(arm):
    arm.emulator.controller.work_offset[:] = 20, 20, 20
    restart(arm, {})
    start = arm.simulated.read()
    assert_allclose(arm.read(), start, atol=1e-3)
    arm.move(GOAL)
    arm.move(arm.parking_pose)
    assert_allclose(arm.simulated.read(), start, atol=1e-3)


def test_homing_is_refused_if_the_motors_would_then_let_go(arm, monkeypatch):
    restart(arm, {1: 25, 22: 1})
    heard = overhear(arm, monkeypatch)
    with pytest.raises(HardwareError, match=r"\$1=255"):
        arm.home()
    assert b"$H\n" not in [data for _, data in heard]


@pytest.mark.parametrize("accelerations", [(10, 10, 10), (500, 500, 10), (60, 500, 500)])
def test_ctrl_c_stops_the_arm_within_two_degrees(arm, accelerations):
    restart(arm, dict(zip((120, 121, 122), accelerations, strict=True)))
    arm.enable()
    seen = []
    arm.emulator.after(3.0, lambda: seen.append(arm.simulated.read()))
    arm.emulator.after(3.0, raising(KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        arm.move(np.radians([120, 20, -15]))
    assert 0 < np.degrees(np.abs(arm.simulated.read() - seen[0]).max()) < 2.02
    assert "$120" in " ".join(arm.status().notes)


def test_the_top_speed_is_one_that_grbl_allows(arm):
    assert len(arm.status().notes) == 1
    restart(arm, {111: 500})
    assert np.degrees([arm.speed, arm.joints.top_speed]) == pytest.approx(500 / 60)


@pytest.mark.parametrize(("options", "waist"), [("V", [-70, 50]), ("VZ", [-50, 70])])
@pytest.mark.parametrize("hard_limits", [0, 1])
def test_soft_limits_follow_the_builds_machine_space(arm, options, waist, hard_limits):
    board = arm.emulator.controller
    board.options = options
    board.work_offset[:] = -30, -40, 50 if "Z" in options else -50
    restart(arm, {20: 1, 21: hard_limits, 22: 1, 23: 0b100, 27: 3, 132: 120})
    arm.home()
    off_the_switches = np.array([3, -3]) * hard_limits
    assert_allclose(np.degrees([arm.low[0], arm.high[0]]), waist + off_the_switches, atol=0.01)
    for goal in (arm.high, arm.low):
        assert_allclose(arm.move(goal), goal, atol=1e-3)


def test_grblhal_does_not_move_unhomed_although_it_is_not_locked(arm):
    arm.emulator.controller.is_hal = True
    restart(arm, {22: 1})
    assert arm.needs_homing
    with pytest.raises(HardwareError, match="home the arm"):
        arm.move(GOAL)
    arm.home()
    assert_allclose(arm.move(GOAL), GOAL, atol=1e-3)


def test_grblhals_greeting_is_a_restart(arm):
    arm.emulator.controller.is_hal = True
    arm.enable()
    arm.emulator.controller.power_up()
    arm.emulator.run(2.0)
    with pytest.raises(HardwareError, match="restarted"):
        arm.read()


def test_grblhal_says_what_a_release_takes(arm):
    arm.emulator.controller.is_hal = True
    restart(arm, {62: 0})
    assert "$62=1" in " ".join(arm.status().notes)
    with pytest.raises(HardwareError, match=r"motors stay on.*\$62=1"):
        arm.release()
    restart(arm, {62: 1})
    arm.release()
    assert arm.emulator.controller.state == "Sleep"


def test_a_report_with_grblhals_substate_is_read(arm, monkeypatch):
    board = arm.emulator.controller
    receive = board.receive
    monkeypatch.setattr(
        board, "receive", lambda data: receive(data).replace(b"<Alarm", b"<Alarm:11")
    )
    restart(arm, {22: 1})
    assert arm.link.state() == "Alarm"


def test_an_alarm_loses_the_position_for_good(arm):
    arm.enable()
    arm.emulator.after(1.2, arm.emulator.controller.alarm)
    for _ in range(2):
        with pytest.raises(HardwareError, match=r"ALARM:1 \(a limit switch"):
            arm.move(GOAL)


def test_a_restart_whose_greeting_is_lost_is_still_noticed(arm):
    arm.move(GOAL)
    arm.emulator.controller.power_up()
    arm.emulator.run(2.0)
    arm.port.discard_input()
    for _ in range(2):
        with pytest.raises(HardwareError, match="count has changed"):
            arm.move(GOAL)


def test_an_unannounced_restart_during_a_move_is_noticed(arm, monkeypatch):
    monkeypatch.setattr("armlearn.hardware.emulators.grbl.GREETING", "")
    arm.enable()
    arm.emulator.after(1.2, arm.emulator.controller.power_up)
    for use in (lambda: arm.move(GOAL), arm.read):
        with pytest.raises(HardwareError, match="restarted"):
            use()


def test_a_damaged_target_is_stopped_on_its_way(arm, monkeypatch):
    overhear(arm, monkeypatch, lambda data: data.replace(b"Z40.000", b"Z40000"))
    with pytest.raises(HardwareError, match="has left its path"):
        arm.move(GOAL)
    assert np.degrees(arm.read()[0]) < 25
    assert_allclose(arm.read(), arm.simulated.read(), atol=1e-3)


def test_a_line_that_lost_its_end_is_not_joined_to_the_next(arm, monkeypatch):
    losses = [1]

    def lose(data):
        return data[:-1] if data[:1] == b"G" and losses and losses.pop() else data

    overhear(arm, monkeypatch, lose)
    assert_allclose(arm.move(GOAL), GOAL, atol=1e-3)
    assert not losses


def test_a_refused_line_is_explained(arm, monkeypatch):
    overhear(arm, monkeypatch, lambda data: data.replace(b"G94", b"G5"))
    with pytest.raises(HardwareError, match=r"error:20 \(unsupported"):
        arm.move(GOAL)
