"""An emulated GRBL 1.1h with a stepper on each axis. Acceleration is instant, but for a hold."""

import re
from collections import deque

import numpy as np

from armlearn.arrays import Floats
from armlearn.hardware.drivers.grbl import (
    ALWAYS_ON,
    HOMING,
    IDLE_DELAY,
    INCHES,
    SOFT_LIMITS,
    STEPS,
    TRAVEL,
)
from armlearn.hardware.drivers.grbl_link import AXES
from armlearn.hardware.drivers.joints import Joints
from armlearn.hardware.emulators.emulator import Controller
from armlearn.hardware.emulators.mechanics import Mechanics
from armlearn.sim.arm import SimulatedArm

GREETING = "\r\nGrbl 1.1h ['$' for help]\r\n"
REPORT_MASK, MAX_RATE = 10, 110
BOOTLOADER_S, BRAKING_S = 1.0, 0.1
LONGEST_LINE = 79
WORD = re.compile(r"([A-Z])([-+]?(?:\d+\.?\d*|\.\d+))")


class GrblBoard(Controller):
    """`setup` holds the `$` settings. Positions (3,) are in degrees, GRBL's "millimetres"."""

    restarts_on_opening = True
    _line: str

    def __init__(self, joints: Joints, arm: SimulatedArm) -> None:
        self.joints, self.mechanics = joints, Mechanics(arm, joints)
        self.start = joints.offset
        self._axes = [AXES.index(str(motor.address)) for motor in joints.motors]
        self.setup: dict[int, float] = {IDLE_DELAY: ALWAYS_ON, REPORT_MASK: 1}
        self.setup |= {INCHES: 0, SOFT_LIMITS: 0, HOMING: 0}
        for first, value in ((STEPS, 80.0), (MAX_RATE, 12000.0), (TRAVEL, 360.0)):
            self.setup |= {first + axis: value for axis in range(3)}
        self.work_offset = np.zeros(3)

    def power_up(self) -> None:
        self.machine = np.zeros(3)
        self.state = "Alarm" if self.setup[HOMING] else "Idle"
        self._booting_s = BOOTLOADER_S
        self._clear()
        self._output = GREETING

    def alarm(self, number: int = 1) -> None:
        """Stop and lock; alarm 1 is a limit switch."""
        self._queue.clear()
        self.state = "Alarm"
        self._output += f"ALARM:{number}\r\n"

    def receive(self, data: bytes) -> bytes:
        if self._booting_s > 0:
            return b""
        for character in data.decode("latin-1"):
            if character in "?!~\x18":
                self._obey_at_once(character)
            elif character in "\r\n":
                line, self._line = self._line.upper(), ""
                if self.state in ("Idle", "Run", "Alarm"):
                    error = 11 if len(line) > LONGEST_LINE else self._obey(line)
                    self._output += f"error:{error}\r\n" if error else "ok\r\n"
            elif " " < character < "\x80":
                self._line += character
        return self._flush()

    def advance(self, seconds: float) -> bytes:
        self._booting_s -= seconds
        if self.state in ("Run", "Hold:1"):
            self._step(seconds if self.state == "Run" else min(seconds, self._braking_s) / 2)
        if self.state == "Hold:1":
            self._braking_s -= seconds
            self.state = "Hold:1" if self._braking_s > 0 else "Hold:0"
        elif self.state == "Run" and not self._queue:
            self.state = "Idle"
        return b"" if self._booting_s > 0 else self._flush()

    def _flush(self) -> bytes:
        output, self._output = self._output, ""
        return output.encode()

    def _clear(self) -> None:
        self._queue: deque[tuple[Floats, float]] = deque()
        self._line, self._feed, self._reports, self._braking_s = "", 0.0, 0, 0.0

    def _per_axis(self, first: int) -> Floats:
        return np.array([self.setup[first + axis] for axis in range(3)])

    def _counted(self, position: Floats) -> Floats:
        return np.rint(position * self._per_axis(STEPS)) / self._per_axis(STEPS)

    def _step(self, seconds: float) -> None:
        if self._queue:
            target, feed = self._queue[0]
            change = target - self.machine
            minutes = np.abs(change) / self._per_axis(MAX_RATE)
            left_s = 60 * max(np.linalg.norm(change) / feed, *minutes)
            arrives = left_s <= seconds
            before = self._counted(self.machine)
            self.machine = target if arrives else self.machine + change * seconds / left_s
            turned = (self._counted(self.machine) - before)[self._axes] / self.joints.gain
            self.mechanics.follow(self.mechanics.angles + turned)
            if arrives:
                self._queue.popleft()

    def _obey_at_once(self, character: str) -> None:
        if character == "?":
            self._report()
        elif character == "!" and self.state in ("Idle", "Run"):
            self.state, self._braking_s = "Hold:0" if self.state == "Idle" else "Hold:1", BRAKING_S
        elif character == "~" and self.state == "Hold:0":
            self.state = "Run"
        elif character == "\x18":
            if self.state in ("Run", "Hold:1"):
                self.alarm(3)
            self.state = "Alarm" if self.state in ("Alarm", "Sleep") else "Idle"
            self._clear()
            self._output += GREETING

    def _report(self) -> None:
        kind, position = "M", self._counted(self.machine)
        if not int(self.setup[REPORT_MASK]) & 1:
            kind, position = "W", position - self.work_offset
        offset = "" if self._reports % 10 else f"|WCO:{_listed(self.work_offset)}"
        self._output += f"<{self.state}|{kind}Pos:{_listed(position)}|FS:0,0{offset}>\r\n"
        self._reports += 1

    def _obey(self, line: str) -> int:
        """Returns GRBL's error number, or zero."""
        if not line.startswith("$"):
            return 9 if line and self.state == "Alarm" else self._obey_gcode(line)
        if self.state == "Run":
            return 8
        if line == "$I":
            self._output += "[VER:1.1h.20190830:]\r\n[OPT:V,15,128]\r\n"
        elif line == "$$":
            self._output += "".join(f"${key}={value:g}\r\n" for key, value in self.setup.items())
        elif line == "$H":
            if not self.setup[HOMING]:
                return 5
            # The switches lie where the work offset says that they do.
            self.machine, self.state = np.zeros(3), "Idle"
            self.mechanics.place(self.joints.from_motor(-self.work_offset[self._axes]))
        elif line in ("$X", "$SLP"):
            self.state = "Idle" if line == "$X" else "Sleep"
        else:
            return 3
        return 0

    def _obey_gcode(self, line: str) -> int:
        if WORD.sub("", line):
            return 1
        start = self._queue[-1][0] if self._queue else self.machine
        target, feed = start.copy(), self._feed
        for letter, text in WORD.findall(line):
            if letter in AXES:
                target[AXES.index(letter)] = float(text) + self.work_offset[AXES.index(letter)]
            elif letter == "F":
                feed = float(text)
            elif letter != "G" or float(text) not in (1, 21, 90, 94):
                return 20
        if (target != start).any():
            if feed <= 0:
                return 22
            outside = (target > 0) | (target < -self._per_axis(TRAVEL))
            if self.setup[SOFT_LIMITS] and outside.any():
                self.alarm(2)
                return 0
            self._queue.append((target, feed))
            self.state = "Run"
        self._feed = feed
        return 0


def _listed(point: Floats) -> str:
    return ",".join(f"{value:.3f}" for value in point)
