"""`Run.connect`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from armlearn.api.aiming import Demand
from armlearn.data.tables.cells import TableLike
from armlearn.data.tables.output import Out, ResultTable, ShownUnits
from armlearn.errors import InputError
from armlearn.live.consent import moving
from armlearn.live.moving import Mover
from armlearn.live.reopening import reopened
from armlearn.messages import logger
from armlearn.rig import Rig
from armlearn.storage.calibrated_arm import CalibratedArm
from armlearn.storage.folder import RunFolder, require_saved

LONGEST_PAUSE = 3600  # s


class Connection:
    """A run's arm with its port open. `rig.env` moves it by joint angles, as guarded."""

    def __init__(self, arm: CalibratedArm, rig: Rig, yes: bool, closing: ExitStack) -> None:
        self.rig = rig
        self._arm = arm
        self._mover = Mover(arm, rig)
        self._closing = closing
        # Entered once the first targets are known to be allowed, and left with the connection.
        self._consent = [moving(rig, yes)]

    def move_to(
        self, targets: TableLike, near: TableLike = None, *, pause: float = 0.0, **how: Any
    ) -> ResultTable:
        """Go to each target, unless any is out of reach or blocked. `how` is as in `Run.solve`.

        It stays `pause` seconds at each, and gives the `joints` read there, the `points` at which
        the model then puts the tool, and their `misses` of the targets in m.
        """
        if not 0 <= pause <= LONGEST_PAUSE:
            raise InputError(f"pause is {pause:g}; give seconds from 0 to {LONGEST_PAUSE}")
        demand = Demand(self._arm, targets, near, **how)
        if demand.how.get("command"):
            raise InputError("a move corrects the servos' goals itself; leave out command")
        demand.solve()
        points = demand.targets.readings
        planned = self._mover.plan(points, demand.near, **demand.how)
        if self._consent:
            self._closing.enter_context(self._consent.pop())
        arrivals = []
        try:
            for arrival in self._mover.visit(points, planned, **demand.how):
                arrivals.append(arrival)
                if self.rig.driver is not None:
                    self.rig.driver.port.sleep(pause)
        except KeyboardInterrupt:
            logger.warning(
                f"Stopped after {len(arrivals)} of {len(points)} targets; the arm holds."
            )
            raise
        joints, reached, misses = (np.array(column) for column in zip(*arrivals, strict=True))
        logger.info(
            f"By the angles read, the tool came within {1000 * misses.max():.2f} mm of each target."
        )
        units = ShownUnits(self._arm.known, demand.options)
        columns = units.joints(joints) | units.points(reached, "model ")
        return ResultTable(
            columns, joints=joints.tolist(), points=reached.tolist(), misses=misses.tolist()
        )


@contextmanager
def connected(
    arm: CalibratedArm, folder: RunFolder | None, rig: Out, yes: bool
) -> Iterator[Connection]:
    with (
        reopened(require_saved(folder), rig, sensor=False, yes=yes) as opened,
        ExitStack() as closing,
    ):
        yield Connection(arm, opened, yes, closing)
