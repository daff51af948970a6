"""Measuring fresh poses on a rig, into a journal of the verification's own."""

from collections.abc import Callable

import numpy as np

from armlearn.arrays import Floats
from armlearn.data.journal import Journal, Status, Visit
from armlearn.errors import HardwareError, UnsafeMoveError
from armlearn.live.escort import Escort
from armlearn.rig import Rig
from armlearn.rig.safety.first_moves import BLIND_MOVES

FOLDER = "verifications"
# Poses drawn for each one wanted, since the sensor may miss some.
SPARES = 4


def measure_cycles(
    rig: Rig,
    escort: Escort,
    journal: Journal,
    candidates: Floats,
    count: int,
    cycles: int,
    setup: int,
    on_progress: Callable[[int], None],
) -> None:
    """Find `count` of the `candidates` that the sensor sees, then go round them in that order.

    As ISO 9283 asks, each is then approached in the same way every time.
    """

    def seen(pose: Floats) -> bool:
        try:
            escort.approach(pose)
            observation, *_, info = rig.env.step(pose)
        except UnsafeMoveError:
            return False
        tip = observation["tip"] if observation["measured"] else None
        status = Status.MISSED if tip is None else Status.OK
        journal.append(Visit(pose, observation["joints"], info["approach"], tip, status, setup))
        on_progress(sum(visit.tip is not None for visit in journal.visits))
        lately = journal.visits[-BLIND_MOVES:]
        if len(lately) == BLIND_MOVES and all(visit.tip is None for visit in lately):
            raise HardwareError(
                f"the sensor saw nothing at {BLIND_MOVES} poses in a row; bring the tip into its "
                f"view until `armlearn check` shows a position. The visits are in {journal.path}"
            )
        return tip is not None

    poses: list[Floats] = []
    for pose in candidates:
        if len(poses) < count and seen(pose):
            poses.append(pose)
    if not poses:
        raise HardwareError("no fresh pose could be reached and measured; try `armlearn check`")
    for pose in np.tile(poses, (cycles - 1, 1)):
        seen(pose)
