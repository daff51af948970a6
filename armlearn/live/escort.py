"""Moves on the arm of a finished run, begun as carefully as a resumed run begins."""

from itertools import pairwise

from armlearn.arrays import Floats
from armlearn.errors import UnsafeMoveError
from armlearn.live.caution import SLOW, SLOW_MOVES, Caution
from armlearn.live.routes import pass_by, route, way_to
from armlearn.rig import Rig
from armlearn.storage.folder import RunFolder


class Escort:
    """The first moves are slow, and none relies on a direction that the run left unconfirmed."""

    def __init__(self, rig: Rig, folder: RunFolder) -> None:
        self._rig, self._moves = rig, 0
        record, self._caution = folder.record(), None
        if rig.driver is not None and record.command == "learn":
            self._caution = Caution(rig, folder.journal(record), record.seed)

    def approach(self, goal: Floats) -> None:
        """Go round any obstacle, until `goal` is one straight move away. The caller makes that."""
        env, driver = self._rig.env, self._rig.driver
        stops = way_to(env, goal)
        if self._caution is not None and env.allowed([*stops, goal][0])[0]:
            legs = pairwise([env.pose, *stops, goal])
            if not all(self._caution.reachable(start, end[None])[0] for start, end in legs):
                stops = self._detour(goal, self._caution)
        if driver is not None:
            driver.speed = driver.joints.top_speed * (SLOW if self._moves < SLOW_MOVES else 1.0)
        self._moves += 1
        pass_by(env, stops)

    def _detour(self, goal: Floats, caution: Caution) -> list[Floats]:
        """A move that the rig file allows may pass too close with the joints' zeros as fitted."""
        moves = route(self._rig.env, self._rig.env.pose, goal, caution.reachable)
        if moves is None:
            raise UnsafeMoveError(
                "this move is clear by the rig file, but not for every direction and zero of the "
                "joints that the run's measurements allow; resume a short run with a larger "
                "--budget, or keep further from the table and other obstacles"
            )
        return moves[:-1]
