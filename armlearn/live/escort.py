"""Moves on the arm of a finished run, guarded by all that the run knows."""

from typing import Any

from armlearn.arrays import Floats
from armlearn.kinematics.urdf import CALIBRATED_TIP
from armlearn.live.caution import set_speed
from armlearn.models.chain import KinematicChain
from armlearn.rig import Rig
from armlearn.rig.safety.routes import pass_by, way_to
from armlearn.storage.aim import MARKER, TOUCHED, Aim, Tool


class Escort:
    """Tells the rig's guard of a loaded run's measurements, its touched point and its `tool`."""

    def __init__(self, rig: Rig, model: Any, tool: Tool = None) -> None:
        self._rig = rig
        self._moves = 0
        if (guard := rig.guard) is None:
            return
        aim: Aim = model.aim_
        rows = model.folder_.journal(model.record_).measured()
        if len(rows):
            guard.recall(rows.joints, rows.tips, rows.setup)
            guard.require_sound(fresh=False)
        else:
            guard.trust(aim.chain.tip_offset_)
        if not isinstance(model, KinematicChain):
            return
        last_zero = aim.settled[1]
        guard.settle(last_zero=last_zero)
        if aim.tool_lessons:
            guard.carry(aim.tip_from_tool(TOUCHED)[:3, 3], fitted=True)
        fitted = (MARKER, CALIBRATED_TIP, TOUCHED)
        if tool is not None and not (isinstance(tool, str) and tool in fitted):
            guard.carry(aim.drawn(tool)[:3, 3])

    def approach(self, goal: Floats) -> None:
        """Go round any obstacle, until `goal` is one straight move away. The caller makes that."""
        stops = way_to(self._rig.env, goal)
        set_speed(self._rig, self._moves)
        self._moves += 1
        pass_by(self._rig.env, stops)
