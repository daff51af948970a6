"""`armlearn move`: send the real tool to targets."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from armlearn.cli import aim_options as aim
from armlearn.cli import table_options as tables
from armlearn.cli.output import AsJson
from armlearn.cli.rig_options import Yes


def move(
    run: tables.RunPath,
    table: Annotated[Path, Argument(metavar="TABLE", help="Targets: x, y and z, one a row.")],
    rig: aim.RigFile = None,
    frame: tables.Frame = None,
    tool: aim.Tool = None,
    direction: aim.Direction = None,
    tool_axis: aim.ToolAxis = None,
    orientation: aim.Orientation = None,
    angle_tolerance: aim.AngleTolerance = None,
    path: aim.Ordered = False,
    pause: Annotated[
        float, Option(min=0, max=3600, metavar="S", help="Seconds to stay at each target.")
    ] = 0.0,
    position: tables.Position = None,
    length_unit: tables.LengthUnit = None,
    sheet: tables.Sheet = None,
    decimal: tables.Decimal = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Move the arm to each target. The goal is corrected until the servos read right."""
    demands = aim.demands_from(direction, tool_axis, orientation, angle_tolerance)
    with tables.load(run).connect(rig, yes=yes) as arm:
        arrivals = arm.move_to(
            table,
            frame=frame,
            tool=aim.point_from(tool),
            **demands,
            path=path,
            pause=pause,
            position=position,
            length_unit=length_unit,
            sheet=sheet,
            decimal=decimal,
        )
    tables.deliver(arrivals, None, as_json)
