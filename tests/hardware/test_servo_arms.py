"""Feetech and Dynamixel arms: the safe order, and the faults that users of other tools report."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from armlearn.errors import HardwareError, UnsafeMoveError
from armlearn.hardware.drivers.packets import READ, SYNC_READ, Packet
from armlearn.hardware.emulators.servos import EmulatedServo
from tests.hardware.rigs import SERVO_DRIVERS, SERVOS, TICK, raising, write_calibration

DEGREE = np.radians(1)
GOAL = np.radians([30, 25, -20, 10, -15])
ELBOW = r"elbow_flex \(id 3\)"


@pytest.fixture(autouse=True)
def recorded_writes():
    """Gives each servo `writes`: the (register, value) that the host sent, refused or not."""
    write = EmulatedServo.write

    def recording(servo, address, data):
        family = servo.family
        memory = servo.memory.copy()
        memory[address : address + len(data)] = data
        for name, register in (family.setup | family.control | family.sensors).items():
            if register.address < address + len(data) and address < register.end:
                servo.writes.append((name, register.decode(memory)))
        return write(servo, address, data)

    writes = property(lambda servo: vars(servo).setdefault("writes", []))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(EmulatedServo, "writes", writes, raising=False)
        patch.setattr(EmulatedServo, "write", recording)
        yield


@pytest.fixture(params=SERVO_DRIVERS)
def driver(request):
    return request.param


@pytest.fixture
def arm(driver, emulate):
    return emulate(driver)


def servos(arm):
    return arm.emulator.controller.servos


def assert_refuses_untouched(arm, cause):
    with pytest.raises(HardwareError, match=cause):
        arm.move(GOAL)
    assert arm.status().problems
    assert not any(servo.writes for servo in servos(arm).values())


def test_status_reports_each_servo_and_writes_nothing(arm):
    servos(arm)[2]["voltage"], servos(arm)[2]["temperature"] = 73, 41
    status = arm.status()
    joint = status.joints[1]
    assert (joint.address, joint.voltage, joint.temperature_c) == ("id 2", 7.3, 41)
    assert joint.model in ("STS3215", "XM430-W350")
    assert joint.torque is False
    assert_array_equal(status.pose, arm.read())
    assert not any(servo.writes for servo in servos(arm).values())


def test_enabling_writes_limits_then_the_present_position_then_torque(arm):
    servo = servos(arm)[2]
    present = round(servo.ticks)
    arm.enable()
    writes = [write for write in servo.writes if write[0] != "watchdog"]
    assert [name for name, _ in writes] == ["acceleration", "speed", "goal", "torque"]
    assert writes[0][1] > 0 < writes[1][1]
    assert writes[2:] == [("goal", present), ("torque", 1)]


@pytest.mark.parametrize(
    ("driver", "register", "value"),
    [
        ("feetech", "phase", 0b1100),
        ("feetech", "phase", 0b1000),  # speeds count 50 times more
        ("feetech", "phase", 0b0100),  # goals do nothing until a speed is set
        ("feetech", "reply_level", 0),
        ("dynamixel", "drive_mode", 0b0100),  # profiles are times
        ("dynamixel", "drive_mode", 0b1000),  # a goal switches torque on
        ("dynamixel", "watchdog", -1),
        ("dynamixel", "mode", 4),
    ],
)
def test_every_servo_setup_gives_a_move_at_a_limited_speed(emulate, driver, register, value):
    arm = emulate(driver)
    for servo in servos(arm).values():
        servo[register] = value
    assert_allclose(arm.move(GOAL), GOAL, atol=1.5 * DEGREE)
    if driver == "feetech":
        ticks_s = servos(arm)[1]["speed"] * (1 if servos(arm)[1]["phase"] & 4 else 50)
        assert 25 < ticks_s * 360 / 4096 < 50


def test_a_joint_far_outside_its_own_limits_gets_no_goal(arm):
    servos(arm)[3]["max"] = round(servos(arm)[3].ticks) - 70
    assert_refuses_untouched(arm, f"{ELBOW} is at .* outside its own limits")


@pytest.mark.parametrize("beyond", [0, 1, 50])
def test_an_arm_that_rests_on_its_stop_starts_and_moves_away(emulate, driver, tmp_path, beyond):
    stops = {"range_min": 1100, "range_max": 2900}
    arm = emulate(driver, tmp_path, **write_calibration(tmp_path, shoulder_lift=stops))
    rest = np.array([0, -(900 + beyond) * TICK, 0, 0, 0])
    arm.emulator.mechanics.place(rest)
    assert arm.status().problems == ()
    with pytest.raises(UnsafeMoveError, match="shoulder_lift"):
        arm.move(rest - [0, DEGREE, 0, 0, 0])
    assert arm.move(arm.read() + np.array([0.1, 0, 0, 0, 0]))[0] == pytest.approx(0.1, abs=0.01)
    assert_allclose(arm.move(GOAL), GOAL, atol=1.5 * DEGREE)
    assert min(value for name, value in servos(arm)[2].writes if name == "goal") == 1100
    with pytest.raises(UnsafeMoveError, match="shoulder_lift"):
        arm.move(rest)


@pytest.mark.parametrize("ending", ["close", "release"])
@pytest.mark.parametrize("interrupted", [False, True])
def test_the_speed_limits_that_were_found_are_put_back(arm, ending, interrupted):
    servo = servos(arm)[2]
    servo["speed"], servo["acceleration"] = 900, 254
    if interrupted:
        arm.emulator.after(1.2, raising(KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            arm.move(GOAL)
        arm.enable()
    else:
        arm.move(GOAL)
    servo.writes.clear()
    held = arm.read()
    getattr(arm, ending)()
    found = [(each["speed"], each["acceleration"]) for each in servos(arm).values()]
    assert found == [(0, 0), (900, 254), (0, 0), (0, 0), (0, 0)]
    assert [name for name, _ in servo.writes[:-2]] == ["torque"] * (ending == "release")
    assert_allclose(arm.emulator.mechanics.angles, held, atol=TICK)


def test_a_faulted_servo_does_not_keep_the_others_slow(arm):
    arm.move(GOAL)
    servos(arm)[3].overload()
    servos(arm)[4].silent = True
    arm.close()
    assert [servos(arm)[servo_id]["speed"] for servo_id in (1, 2, 3, 5)] == [0] * 4


@pytest.mark.parametrize("drive_mode", [0, 0b0100])
def test_a_dynamixel_need_not_keep_a_goal_while_it_is_limp(emulate, drive_mode):
    arm = emulate("dynamixel")
    for servo in servos(arm).values():
        servo.keeps_limp_goal, servo["drive_mode"] = False, drive_mode
    before = arm.read()
    arm.enable()
    assert_allclose(arm.read(), before, atol=1.5 * DEGREE)
    assert_allclose(arm.move(GOAL), GOAL, atol=1.5 * DEGREE)


def test_a_servo_that_never_takes_its_goal_is_not_left_chasing_an_old_one(emulate):
    arm = emulate("dynamixel")
    servo, write = servos(arm)[3], servos(arm)[3].write
    servo.write = lambda address, data: 7 if address == 116 else write(address, data)
    with pytest.raises(HardwareError, match=f"{ELBOW} does not take goal"):
        arm.enable()
    assert not servo.powered


def test_the_elbow_droops_as_it_will_under_lerobot(emulate, tmp_path):
    ours, theirs = (emulate("dynamixel", tmp_path, **write_calibration(tmp_path)) for _ in "ab")
    servos(theirs)[3]["p_gain"] = 1500
    assert_array_equal(ours.move(GOAL), theirs.move(GOAL))
    ours.close()
    assert [servos(ours)[3][f"{term}_gain"] for term in "pid"] == [1500, 0, 600]
    assert servos(ours)[2]["p_gain"] == 400


def test_a_servo_in_the_wrong_mode_is_refused(arm):
    servos(arm)[3]["mode"] = 1
    assert_refuses_untouched(arm, f"{ELBOW} is in mode 1")


def test_an_unknown_model_is_refused_unless_the_rig_file_vouches_for_it(emulate, driver):
    doubting, trusting = emulate(driver), emulate(driver, other_models=[2000])
    servos(doubting)[3]["model"] = servos(trusting)[3]["model"] = 2000
    assert_refuses_untouched(doubting, f"{ELBOW} is model 2000.*other_models")
    assert trusting.status().problems == ()


def test_a_missing_servo_is_named_and_the_others_are_still_reported(arm):
    servos(arm)[3].silent = True
    assert_refuses_untouched(arm, f"{ELBOW} does not answer")
    status = arm.status()
    assert [joint.angle is None for joint in status.joints] == [False, False, True, False, False]
    assert status.pose is None


def test_a_wrong_supply_is_a_fault_with_its_voltage_and_no_bad_packet(arm):
    servos(arm)[3]["fault"], servos(arm)[3]["voltage"] = 1, 121
    assert_refuses_untouched(arm, rf"{ELBOW} reports a fault: voltage \(at 12.1 V")
    servos(arm)[3]["fault"], arm.emulator.line.corrupt = 0, 0.5
    arm.emulator.line.spare_requests = True
    with pytest.raises(HardwareError, match="bad checksum"):
        arm.read()


def test_a_reading_far_from_the_drawing_points_to_the_offset(emulate, driver):
    arm = emulate(driver)
    arm.emulator.mechanics.place(np.radians([0, 130, 0, 0, 0]))
    assert_refuses_untouched(arm, r"shoulder_lift \(id 2\) reads 130.0°.*offset_deg")


def test_readings_beyond_a_turn_are_explained(emulate):
    arm = emulate("feetech")
    servos(arm)[3]["phase"] |= 1 << 4
    servos(arm)[3].turns = 1
    assert_refuses_untouched(arm, f"{ELBOW} reads 6... ticks.*bit 4 of its phase register is set")
    with pytest.raises(HardwareError, match="counts whole turns"):
        arm.read()


def test_a_dynamixel_count_that_folds_at_torque_on_moves_nothing(emulate):
    arm = emulate("dynamixel")
    before, servos(arm)[1].turns = arm.read(), -1
    arm.enable()
    assert servos(arm)[1].turns == 0
    assert arm.read()[0] == before[0]


def test_a_jump_across_the_seam_is_flagged_and_goals_stay_off_it(emulate):
    arm = emulate("feetech", joints=SERVOS | {"wrist_roll": {"id": 5, "offset_deg": -90}})
    assert arm.joints.to_motor(arm.high)[4] == pytest.approx(4095 - 64)
    place = arm.emulator.mechanics.place
    place(np.radians([0, 0, 0, 0, 89]))
    arm.emulator.after(0.1, lambda: place(np.radians([0, 0, 0, 0, 91])))
    with pytest.raises(HardwareError, match=r"wrist_roll \(id 5\) jumped.*seam"):
        arm.read()


@pytest.mark.parametrize(("first", "last"), [(0, 4095), (3, 4090)])
def test_a_range_recorded_across_the_seam_is_refused(emulate, driver, tmp_path, first, last):
    swept = {"range_min": first, "range_max": last}
    arm = emulate(driver, tmp_path, **write_calibration(tmp_path, elbow_flex=swept))
    assert_refuses_untouched(arm, f"{ELBOW} turns 177° at most.*seam")


def test_a_range_that_lerobot_did_not_sweep_is_taken_under_any_joint_name(
    emulate, driver, tmp_path
):
    entries = {f"j{i}": {"id": i, "low_deg": -60, "high_deg": 60} for i in range(1, 6)}
    full_turn = {"range_min": 0, "range_max": 4095}
    for unswept in ({}, dict.fromkeys([*SERVOS, "gripper"], full_turn)):
        changes = write_calibration(tmp_path, **unswept) | {"joints": entries}
        assert emulate(driver, tmp_path, with_urdf=False, **changes).status().problems == ()


def test_a_calibration_file_gives_ids_zeros_and_limits_but_no_second_offset(
    emulate, driver, tmp_path
):
    narrow = {"range_min": 1500, "range_max": 2500}
    arm = emulate(driver, tmp_path, **write_calibration(tmp_path, wrist_flex=narrow))
    assert arm.high[3] == pytest.approx(500 * TICK - 5 * DEGREE)
    arm.move_exactly(np.radians([90, 0, 0, 0, 0]))
    assert servos(arm)[1]["position"] == pytest.approx(3024, abs=1)
    assert not servos(arm)[6].writes  # the gripper
    arm.release()
    assert not servos(arm)[6].writes


@pytest.mark.parametrize("register", ["offset", "min", "max"])
def test_a_servo_at_odds_with_the_file_is_refused(emulate, driver, tmp_path, register):
    arm = emulate(driver, tmp_path, **write_calibration(tmp_path))
    servos(arm)[3][register] += 7
    assert_refuses_untouched(arm, f"{ELBOW} has .* but the calibration file has")


def test_the_servos_own_limits_tighten_the_arms(arm):
    servos(arm)[3]["min"], servos(arm)[3]["max"] = 1536, 2560
    arm.status()
    assert_allclose(np.degrees([arm.low[2], arm.high[2]]), [10 - 40, 10 + 40])


def test_unanswered_sync_reads_fall_back_to_one_servo_at_a_time(arm, monkeypatch):
    controller = arm.emulator.controller
    obey, expected = controller._obey, arm.read()
    monkeypatch.setattr(controller, "_obey", lambda p: b"" if p.code == SYNC_READ else obey(p))
    assert_array_equal(arm.read(), expected)


@pytest.mark.parametrize(
    ("inject", "cause"),
    [
        (lambda arm: setattr(servos(arm)[3], "silent", True), "does not answer"),
        (lambda arm: servos(arm)[3].overload(), "reports a fault: overload"),
        (lambda arm: servos(arm)[3].__setitem__("temperature", 70), "is too hot: 70 °C"),
        (lambda arm: arm.emulator.mechanics.stalled.put(2, True), "(has stalled|is near overload)"),
        (lambda arm: servos(arm)[3].power_up(), "has lost its torque"),
    ],
    ids=["silent", "overload", "hot", "stall", "restart"],
)
def test_trouble_in_a_move_names_joint_and_cause_and_stops_the_rest(arm, inject, cause):
    arm.enable()
    arm.emulator.after(0.7, lambda: inject(arm))
    with pytest.raises(HardwareError, match=f"^{ELBOW} {cause}") as caught:
        arm.move(np.radians([70, 0, -60, 0, 0]))
    assert "id 4" not in str(caught.value)
    arm.emulator.run(3.0)
    assert arm.emulator.mechanics.angles[0] < 35 * DEGREE
    assert all(servos(arm)[servo_id].powered for servo_id in (1, 2, 4, 5))


def test_a_slow_push_against_an_obstacle_stops_before_the_servos_guard_does(emulate):
    arm = emulate("feetech")
    arm.speed = np.radians(1)
    arm.emulator.mechanics.stalled[0] = True
    with pytest.raises(HardwareError, match=r"shoulder_pan \(id 1\) is near overload"):
        arm.move(GOAL)


def test_the_hold_is_written_once_even_after_half_a_reply(arm, monkeypatch):
    arm.enable()
    read, shoulder = arm.port.read, servos(arm)[2]

    def cut_short(deadline):
        monkeypatch.undo()
        arm.emulator.unread += read(deadline)[9:]
        shoulder.writes.clear()
        raise KeyboardInterrupt

    arm.emulator.after(0.7, lambda: monkeypatch.setattr(arm.port, "read", cut_short))
    with pytest.raises(KeyboardInterrupt):
        arm.move(GOAL)
    assert shoulder.writes == [("goal", round(shoulder.ticks))]
    arm.close()
    assert [name for name, _ in shoulder.writes] == ["goal", "acceleration", "speed"]


def test_an_old_reply_cannot_become_the_goal_of_a_hold(arm, monkeypatch):
    arm.enable()
    sensors, try_read = arm.bus.family.sensors, arm.bus.try_read
    old, seen = try_read(range(1, 6), sensors), []

    def second_reply_is_old(ids, block):
        seen.append(arm.emulator.mechanics.angles)
        return old if len(seen) == 2 else try_read(ids, block)

    arm.emulator.after(1.5, lambda: monkeypatch.setattr(arm.bus, "try_read", second_reply_is_old))
    arm.emulator.after(1.5, raising(KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        arm.move(2 * GOAL)
    assert_allclose(arm.read(), seen[0], atol=1.5 * DEGREE)


def test_repeated_enabling_does_not_let_a_loaded_joint_creep(arm):
    arm.enable()
    arm.emulator.after(0.7, raising(KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        arm.move(GOAL)
    held = arm.read()
    for _ in range(3):
        arm.enable()
        arm._forget_motion()
    assert_array_equal(arm.read(), held)


def test_with_the_host_gone_the_arm_stops_within_a_step(arm):
    seen = []
    arm.emulator.after(1.0, lambda: seen.append(arm.emulator.mechanics.angles))
    arm.emulator.after(1.0, arm.emulator.unplug)
    with pytest.raises(HardwareError):
        arm.move(2 * GOAL)
    arm.emulator.run(5.0)
    assert_allclose(arm.emulator.mechanics.angles, seen[0], atol=1.5 * DEGREE)


def test_an_arm_moved_by_hand_is_read_limp_and_does_not_snap_back(arm):
    arm.move(GOAL)
    arm.release()
    by_hand = np.radians([-40, 10, 30, -50, 120])
    arm.emulator.mechanics.place(by_hand)
    assert_allclose(arm.read(), by_hand, atol=TICK / 2)
    servos(arm)[1].writes.clear()
    arm.move(by_hand)
    goals = [value for name, value in servos(arm)[1].writes if name == "goal"]
    assert set(goals) == {round(2048 - 40 * DEGREE / TICK)}


def test_a_shaking_arm_gives_no_reading(arm):
    def shake(sign=1):
        arm.emulator.mechanics.place([0, 0, sign * 0.01, 0, 0])
        arm.emulator.after(0.07, lambda: shake(-sign))

    shake()
    with pytest.raises(HardwareError, match=f"{ELBOW} does not come to rest"):
        arm.read()


def test_a_corrected_move_takes_out_droop_and_dead_band(arm):
    assert np.abs(arm.move(GOAL) - GOAL).max() > 5 * TICK
    assert_allclose(arm.move_exactly(GOAL), GOAL, atol=TICK)
    assert np.abs(arm.goal - GOAL).max() > 5 * TICK


def test_a_corrected_move_does_not_overshoot_where_the_load_helps(arm):
    start = arm.read()
    for goal in (GOAL, start):
        direction = np.sign(goal - arm.read())
        arm.move_exactly(goal)
        assert arm.approach[1:3].tolist() == direction[1:3].tolist()


def test_a_corrected_move_never_pushes_beyond_the_tolerance(arm):
    goal = arm.move(GOAL) + 0.6 * DEGREE
    arm.emulator.mechanics.stalled[0] = True
    with pytest.raises(HardwareError, match=r"shoulder_pan \(id 1\) (has stalled|is near overl)"):
        arm.move_exactly(goal)
    furthest = max(value for name, value in servos(arm)[1].writes if name == "goal")
    assert (furthest - 2048) * TICK <= goal[0] + arm.tolerance + TICK


def test_an_echo_with_no_servo_behind_it_is_no_answer(arm):
    arm.emulator.line.echo = arm.emulator.line.silent = True
    status = arm.status()
    assert len(status.problems) == 5
    assert all("does not answer" in problem for problem in status.problems)
    assert "echo" in status.notes[0]


def test_stuffed_replies_and_negative_loads_are_read(emulate, monkeypatch):
    arm = emulate("dynamixel")
    expected, servo = arm.read(), servos(arm)[1]
    servo["model"], read = 1060, servo.read

    def holding_still(address, length):
        read(address, length)
        servo.memory[126:129] = b"\xff\xff\xfd"
        return bytes(servo.memory[address : address + length])

    monkeypatch.setattr(servo, "read", holding_still)
    codec = arm.bus.codec
    request = codec.encode(Packet(1, READ, codec.words(126, 4)))
    assert b"\xff\xff\xfd\xfd" in arm.emulator.controller.receive(request)
    assert_array_equal(arm.read(), expected)
    assert arm.status().joints[0].load_percent == -0.1
