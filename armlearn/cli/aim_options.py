"""Options that the commands which aim a finished run share."""

from math import degrees, radians
from typing import Annotated, Any

from typer import Option

from armlearn.cli.table_options import MM, numbers
from armlearn.errors import InputError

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
    Option(
        metavar="R,P,Y",
        help="The tool's roll, pitch and yaw, in degrees or as three columns; four are W,X,Y,Z.",
    ),
]
AngleTolerance = Annotated[
    float | None,
    Option(metavar="DEG", help="How far an arm with few joints may miss direction or orientation."),
]
Ordered = Annotated[
    bool, Option("--path", help="The targets form a path: follow it on one elbow branch.")
]


def point_from(tool: str | None) -> Any:
    return numbers(tool, 3, "--tool", MM) if tool and "," in tool else tool


def demands_from(
    direction: str | None,
    tool_axis: str | None,
    orientation: str | None,
    angle_tolerance: float | None,
) -> dict[str, Any]:
    """For `Run.solve`, in radians."""
    if angle_tolerance is not None and not 0 < angle_tolerance <= 180:
        raise InputError(
            f"--angle-tolerance is {angle_tolerance:g}; give degrees above 0, up to 180"
        )
    return {
        "direction": _triple(direction, "--direction", 1.0),
        "tool_axis": numbers(tool_axis, 3, "--tool-axis"),
        "orientation": _triple(orientation, "--orientation", degrees(1.0)),
        "angle_tolerance": angle_tolerance and radians(angle_tolerance),
    }


def _triple(text: str | None, option: str, per_unit: float) -> Any:
    """Three numbers, or else the names of three columns."""
    try:
        return numbers(text, 3, option, per_unit)
    except InputError:
        return text
