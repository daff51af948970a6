"""What the user agrees to before a real arm moves or goes limp, and how it is left."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from math import degrees
from typing import TYPE_CHECKING, Any

from armlearn.errors import HardwareError, InputError
from armlearn.hardware.restarts import before_restarts
from armlearn.messages import logger

if TYPE_CHECKING:
    from armlearn.hardware.drivers.base import SerialArm
    from armlearn.rig import Rig
    from armlearn.rig.hand import Hand


def ask(question: str) -> str:
    """A typed line. The question goes to standard error, which `--json` leaves free."""
    print(question, end=" ", file=sys.stderr, flush=True)
    if not (line := sys.stdin.readline()):
        raise InputError(f"the input ended with no answer to: {question}")
    return line.strip()


def require_consent(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise InputError("nothing was done, since there is no terminal to ask at; --yes agrees")
    if ask(f"{question} [y/N]").lower() not in ("y", "yes"):
        raise InputError("nothing was done, since the answer was not yes")


def confirm(question: str) -> bool | None:
    """What only the user's eyes can answer, so `--yes` does not. None if the input has ended."""
    try:
        while (answer := ask(f"{question} [y/n]").lower()) not in ("y", "yes", "n", "no"):
            question = "Please answer y or n."
    except InputError:
        logger.warning("With no answer, the arm keeps well away from the boxes.")
        return None
    return answer.startswith("y")


def asking_before_restarts(yes: bool) -> AbstractContextManager[None]:
    """Within it, the user is asked before a port opens that restarts the board."""

    def agree(warning: str) -> None:
        logger.warning(warning)
        require_consent("Open the port?", yes)

    return before_restarts(agree)


@contextmanager
def moving(rig: "Rig", yes: bool) -> Iterator[None]:
    """Ask, and home if need be. The arm holds after an error or a signal, else it is parked."""
    from armlearn.hardware.drivers.grbl import LOCKED, GrblArm
    from armlearn.rig.safety.routes import park

    arm = rig.driver
    homing = isinstance(arm, GrblArm) and arm.needs_homing
    if arm is not None and rig.is_real:
        if problems := [each for each in arm.status().problems if not (homing and each == LOCKED)]:
            raise HardwareError("the arm is not ready: " + "; also, ".join(problems))
        logger.warning(_briefing(rig, arm, homing))
        require_consent("Move the arm?", yes)
    with _stopping_on_sigterm():
        if homing and isinstance(arm, GrblArm):
            arm.home()
        yield
        rest = None if arm is None or arm.goal is None else arm.parking_pose
        if arm is not None and rest is not None and not park(rig.env, rest):
            logger.warning(
                f"Before the next run, put the arm at rest by hand: {arm.joints.describe(rest)}."
            )


def agree_to_release(yes: bool) -> None:
    logger.warning("The motors will go limp, and the arm will fall unless it rests or you hold it.")
    require_consent("Release the arm?", yes)


def release(arm: "SerialArm[Any]", yes: bool) -> None:
    agree_to_release(yes)
    arm.release()


def limp(arm: "SerialArm[Any]", yes: bool, emulate: bool, seed: int = 0) -> "Hand":
    """Release the arm, and return the hand that now moves it."""
    from armlearn.rig.hand import EmulatedHand, UserHand, require_reading_back

    require_reading_back(arm.settings.driver)
    if emulate:
        arm.release()
        return EmulatedHand(arm, seed)  # type: ignore[arg-type]
    release(arm, yes)
    return UserHand(arm, lambda request: ask(f"{request}, then press Enter."))


def _briefing(rig: "Rig", arm: "SerialArm[Any]", homing: bool) -> str:
    lines = [
        f"The arm on {arm.port.name} is about to move, at up to "
        f"{degrees(arm.joints.top_speed):.0f}°/s. Clear its reach, and keep the power switch at "
        "hand. Ctrl-C makes it hold where it is."
    ]
    if rig.guard is None:
        lines += ["With no URDF, nothing checks for collisions inside the joints' limits."]
    if homing:
        lines += ["GRBL will home first, along a path that nothing here checks."]
    return "\n".join(lines + ([warning] if (warning := arm.warning) else []))


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C, on which a driver makes the arm hold."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
