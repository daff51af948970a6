"""`armlearn solve`: targets to joint angles."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from armlearn.cli import aim_options as aim
from armlearn.cli import table_options as tables
from armlearn.cli.output import AsJson, announce_compiling, say


def solve(
    run: tables.Run,
    table: Annotated[Path, Argument(metavar="TABLE", help="Targets: x, y and z, one a row.")],
    frame: tables.Frame = None,
    tool: aim.Tool = None,
    direction: aim.Direction = None,
    tool_axis: aim.ToolAxis = None,
    orientation: aim.Orientation = None,
    angle_tolerance: aim.AngleTolerance = None,
    path: aim.Ordered = False,
    in_order: tables.InOrder = False,
    command: Annotated[
        bool, Option("--command", help="Give the goals to send to servos that droop and stick.")
    ] = False,
    near: Annotated[
        Path | None,
        Option(
            metavar="TABLE",
            help="One pose, or one per target, to stay near and keep the tool's orientation of.",
        ),
    ] = None,
    cartesian: Annotated[
        bool, Option("--cartesian", help="Add the poses to send a controller with a nominal model.")
    ] = False,
    tcp: Annotated[
        str, Option(metavar="X,Y,Z", help="That controller's tool point, in mm from the tip link.")
    ] = "0,0,0",
    joints: tables.Joints = None,
    position: tables.Position = None,
    length_unit: tables.LengthUnit = None,
    angle_unit: tables.AngleUnit = None,
    joint_map: tables.JointMap = None,
    sheet: tables.Sheet = None,
    decimal: tables.Decimal = None,
    out: tables.OutTable = None,
    as_json: AsJson = False,
) -> None:
    """Find the joint angles that put the real tip on each target."""
    from armlearn.api.cartesian import with_cartesian
    from armlearn.api.finished import FinishedRun
    from armlearn.storage.folder import RunFolder

    tables.require_out(out, table, near)
    announce_compiling()
    layout = tables.layout_from(
        joints, position, length_unit, angle_unit, joint_map, sheet, decimal, in_order
    )
    finished = FinishedRun(RunFolder(run), layout)
    demands = aim.demands_from(
        frame, tool, direction, tool_axis, orientation, angle_tolerance, path
    )
    answer = finished.solve(table, demands, near, say, command)
    if cartesian:
        answer = with_cartesian(answer, finished, tables.numbers(tcp, 3, "--tcp") / 1000)
    tables.deliver(answer, out, as_json)
