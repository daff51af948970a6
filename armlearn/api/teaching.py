"""`Run.teach`."""

from collections.abc import Sequence
from typing import Any, Literal

from armlearn.api.aiming import table_options
from armlearn.data.tables.cells import TableLike
from armlearn.data.tables.output import Out
from armlearn.data.tables.poses import read_poses
from armlearn.errors import InputError
from armlearn.live import teaching
from armlearn.live.guiding import guided_postures
from armlearn.storage.calibrated_arm import CalibratedArm
from armlearn.storage.folder import EXPORTS, RunFolder, require_saved
from armlearn.storage.frames import Tool


def teach(
    arm: CalibratedArm,
    folder: RunFolder | None,
    what: Literal["tool", "table", "board"],
    table: TableLike,
    *,
    tool: Tool = None,
    at: Sequence[Sequence[float]] = (),
    rig: Out = None,
    yes: bool = False,
    **keywords: Any,
) -> CalibratedArm:
    """The arm once it has been taught, which its `folder` keeps.

    Args:
        tool: What touches, by the URDF: a link, or x, y and z in m.
        at: For the tool, the spots (n, 2) on the board that it touches, in m.
        yes: Let a real arm go limp without asking at the terminal.
        keywords: Those of `TableOptions`.
    """
    options = table_options(arm, keywords, only=True)
    if what not in ("tool", "table", "board"):
        raise InputError(f"cannot teach {what!r}; choose from tool, table, board")
    if (len(at) and what != "tool") or (
        what == "board" and (table is not None or tool is not None)
    ):
        raise InputError("only `tool` takes --at, and `board` takes neither TABLE nor --tool")
    if table is not None and rig:
        raise InputError("give the postures as TABLE or guide the arm of --rig, not both")
    if folder:
        folder.require_ours(EXPORTS)
    if what == "board":
        return teaching.teach(
            arm, folder, teaching.board_view(arm, require_saved(folder), rig, yes)
        )
    task = teaching.touch_task(arm, what, tool, at)
    if table is None:
        postures = guided_postures(require_saved(folder), task, rig, yes)
    else:
        postures = read_poses(table, arm.known, options).joints
    return teaching.teach(arm, folder, task.made(postures, arm.measurements.latest_setup))
