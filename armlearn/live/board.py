"""The printed board, seen by a rig's camera, which sets the table's frame."""

from contextlib import suppress
from typing import Any, Protocol, runtime_checkable

from armlearn.arrays import Floats
from armlearn.errors import HardwareError, InputError
from armlearn.rig import Rig
from armlearn.storage.folder import RunFolder
from armlearn.storage.taught import BoardView, read_taught, save_taught


@runtime_checkable
class SeesBoard(Protocol):
    @property
    def board_height(self) -> float | None: ...

    def camera_from_table(self) -> Floats: ...


def see_board(rig: Rig, setup: int) -> BoardView:
    sensor = rig.env.sensor
    if not isinstance(sensor, SeesBoard):
        raise InputError(
            "only a camera can see the board; touch three points with `armlearn teach RUN table`"
        )
    rows: Any = sensor.camera_from_table().tolist()
    return BoardView(camera_from_board=rows, height=sensor.board_height, setup=setup)


def look_for_board(rig: Rig, folder: RunFolder, setup: int) -> None:
    """Let a board in view set the locked `folder`'s table frame, unless it has one that holds."""
    tables = [each for each in read_taught(folder) if each.kind != "tool"]
    if not tables or (isinstance(tables[-1], BoardView) and tables[-1].setup < setup):
        # Without a board there is no table frame yet, as the report then says.
        with suppress(InputError, HardwareError):
            save_taught(folder, see_board(rig, setup))
