"""GRBL 1.1's serial interface. It has no checksums, so what matters is read until it repeats."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from armlearn.errors import HardwareError
from armlearn.hardware.drivers.base import TRIES
from armlearn.hardware.port import Port

AXES = "XYZ"
REPLY_S = 1.0
# GRBL asks for at most five reports a second.
REPORT_S = 0.2
# A report carries the work offset at least this often.
OFFSET_REPORTS = 30
HOLD, RESET = b"!", b"\x18"

NUMBER = r"-?\d{1,9}\.\d{3,4}"
# Builds with more axes list them after these three.
POINT = rf"({NUMBER}),({NUMBER}),({NUMBER})(?:,{NUMBER})*"
STATES = r"Idle|Run|Jog|Alarm|Check|Home|Sleep|(?:Hold|Door):\d"
# grblHAL may add a number to Run and Alarm too.
REPORT = re.compile(rf"<({STATES})(?::\d+)?\|([MW])Pos:{POINT}(?:\|[^<>]*)?>")
OFFSET = re.compile(rf"\|WCO:{POINT}[|>]")
SETTING = re.compile(r"\$(\d{1,3})=(-?\d{1,9}(?:\.\d+)?)")
ALARMS = {1: "a limit switch was hit", 2: "a soft limit", 3: "it was reset while moving"}
ERRORS = {5: "homing is not enabled", 9: "it is locked", 20: "unsupported", 22: "no feed rate"}

Point = tuple[float, ...]
Result = TypeVar("Result")


class Report(NamedTuple):
    state: str
    machine: Point  # MPos
    work_offset: Point  # WCO: moves are in machine position minus this


def confirmed(ask: Callable[[], Result | None], what: str) -> Result:
    """The first answer, other than None, that `ask` gives three times."""
    answers: list[Result | None] = []
    for _ in range(8 * TRIES):
        answers.append(answer := ask())
        if answer is not None and answers.count(answer) == TRIES:
            return answer
    raise HardwareError(
        f"GRBL's {what} never reads the same again; check the cable, and that it is version 1.1"
    )


class GrblLink:
    def __init__(self, port: Port) -> None:
        self.port = port
        self.lost: str | None = None
        """Why the counted position can no longer be trusted."""
        self._work_offset: Point | None = None
        self._next_report = port.now()

    def command(self, line: str, timeout_s: float = REPLY_S, tries: int = TRIES) -> list[str]:
        """Send a line that is safe to repeat; return what comes before its `ok`."""
        for attempt in range(tries):
            self._drain()
            # If the line end was lost, "*" makes GRBL refuse the remnant instead of running it.
            if attempt:
                self.port.write(b"*\n")
                self.port.sleep(REPORT_S)
                self._drain()
            self.port.write(line.encode() + b"\n")
            answers: list[str] = []
            for answer in self._lines(timeout_s):
                if answer == "ok":
                    return answers
                if refusal := re.fullmatch(r"error:(\d{1,3})", answer):
                    if attempt + 1 < tries:
                        break
                    cause = ERRORS.get(int(refusal[1]), "see GRBL's list of errors")
                    raise HardwareError(f"GRBL refused {line!r} with {answer} ({cause})")
                answers.append(answer)
        raise self._silence()

    def settings(self, numbers: set[int], optional: set[int]) -> dict[int, float]:
        def ask() -> dict[int, float] | None:
            found = filter(None, map(SETTING.fullmatch, self.command("$$")))
            values = {int(setting[1]): float(setting[2]) for setting in found}
            wanted = {key: value for key, value in values.items() if key in numbers | optional}
            return wanted if numbers <= wanted.keys() else None

        return confirmed(ask, "list of settings")

    def state(self) -> str:
        return self._report_line()[1][1]

    def report(self) -> Report:
        """One status report, which may have a damaged digit."""
        # Only a reset changes the offset, so it is confirmed once and then kept.
        offset = self._work_offset = self._work_offset or confirmed(self._offset, "work offset")
        _, found = self._report_line()
        point = tuple(map(float, found.groups()[2:]))
        if found[2] == "W":
            point = tuple(map(sum, zip(point, offset, strict=True)))
        return Report(found[1], point, offset)

    def reset(self) -> None:
        """Empty GRBL's queue. The position survives only if the motors stand still."""
        self._work_offset = None
        self.port.write(RESET)
        self.port.sleep(REPLY_S)
        self.port.discard_input()

    def lose(self, cause: str) -> HardwareError:
        self.lost = (
            f"{cause}, so the position of every axis is lost; home the arm, or put it at its "
            "zero and reset the board, then connect again"
        )
        return HardwareError(self.lost)

    def _offset(self) -> Point:
        for _ in range(3 * OFFSET_REPORTS):
            if offset := OFFSET.search(self._report_line()[0]):
                return tuple(map(float, offset.groups()))
        raise HardwareError("GRBL never reports its work offset; version 1.1 is needed")

    def _report_line(self) -> tuple[str, re.Match[str]]:
        for _ in range(2 * TRIES):
            self.port.sleep(self._next_report - self.port.now())
            self._drain()
            self._next_report = self.port.now() + REPORT_S
            self.port.write(b"?")
            for line in self._lines(REPLY_S / 2):
                if found := REPORT.search(line):
                    return line, found
        raise self._silence()

    def _drain(self) -> None:
        """Pass over old lines, but not over an alarm among them."""
        for _ in self._lines(0.0):
            pass

    def _lines(self, timeout_s: float) -> Iterator[str]:
        for line in self.port.lines(timeout_s, grace_s=REPLY_S):
            if alarm := re.search(r"ALARM:(\d{1,3})", line):
                cause = ALARMS.get(int(alarm[1]), "homing or probing failed")
                raise self.lose(f"GRBL raised {alarm[0]} ({cause})")
            if line.startswith(("Grbl ", "GrblHAL ")):
                raise self.lose("GRBL has restarted")
            yield line.lstrip("?")  # an echoed "?" has no line end of its own

    def _silence(self) -> HardwareError:
        return HardwareError(
            f"GRBL does not answer on {self.port.name}; check the cable, that the board runs "
            f"GRBL 1.1, and that it is set to {self.port.baud:,} baud"
        )
