"""Options that the commands which aim a finished run share."""

from math import radians
from typing import TYPE_CHECKING, Annotated

from typer import Option

from armlearn.cli.table_options import numbers
from armlearn.errors import InputError

if TYPE_CHECKING:
    from armlearn.api.demands import Demands
    from armlearn.live.teaching import Point

RigFile = Annotated[
    str | None,
    Option(metavar="FILE", help="The arm's rig file. A simulated or emulated run needs none."),
]
Tool = Annotated[
    str | None,
    Option(
        metavar="POINT",
        help="A link, X,Y,Z in mm from the tip link, or touched.  [default: the measured marker]",
    ),
]
Direction = Annotated[
    str | None,
    Option(metavar="X,Y,Z", help="Where the tool must point, as numbers or as three columns."),
]
ToolAxis = Annotated[
    str | None, Option(metavar="X,Y,Z", help="The tool's own axis that points.  [default: 0,0,1]")
]
Orientation = Annotated[
    str | None,
    Option(metavar="R,P,Y", help="The tool's roll, pitch and yaw, in degrees or as three columns."),
]
AngleTolerance = Annotated[
    float | None,
    Option(metavar="DEG", help="How far an arm with few joints may miss direction or orientation."),
]
Ordered = Annotated[
    bool, Option("--path", help="The targets form a path: follow it on one elbow branch.")
]


def point_from(tool: str | None) -> "Point":
    if tool is None or "," not in tool:
        return tool
    x, y, z = (numbers(tool, 3, "--tool") / 1000).tolist()
    return x, y, z


def demands_from(
    frame: str | None,
    tool: str | None,
    direction: str | None,
    tool_axis: str | None,
    orientation: str | None,
    angle_tolerance: float | None,
    path: bool,
) -> "Demands":
    from armlearn.api.demands import Demands

    if angle_tolerance is not None and not 0 < angle_tolerance <= 180:
        raise InputError(
            f"--angle-tolerance is {angle_tolerance:g}; give degrees above 0, up to 180"
        )
    axis = None if tool_axis is None else numbers(tool_axis, 3, "--tool-axis")
    slack = None if angle_tolerance is None else radians(angle_tolerance)
    return Demands(frame, point_from(tool), direction, orientation, axis, slack, path)
