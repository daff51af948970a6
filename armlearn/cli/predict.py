"""`armlearn predict`: joint angles to tip positions."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from armlearn.cli import table_options as tables
from armlearn.cli.aim_options import Tool, point_from
from armlearn.cli.output import AsJson, announce_compiling, say


def predict(
    run: tables.Run,
    table: Annotated[Path, Argument(metavar="TABLE", help="Joint angles, one pose a row.")],
    frame: tables.Frame = None,
    tool: Tool = None,
    joints: tables.Joints = None,
    length_unit: tables.LengthUnit = None,
    angle_unit: tables.AngleUnit = None,
    joint_map: tables.JointMap = None,
    in_order: tables.InOrder = False,
    sheet: tables.Sheet = None,
    decimal: tables.Decimal = None,
    out: tables.OutTable = None,
    as_json: AsJson = False,
) -> None:
    """Say where the tip goes at each pose of a table."""
    from armlearn.api.finished import FinishedRun
    from armlearn.storage.folder import RunFolder

    tables.require_out(out, table)
    announce_compiling()
    layout = tables.layout_from(
        joints, None, length_unit, angle_unit, joint_map, sheet, decimal, in_order
    )
    answer = FinishedRun(RunFolder(run), layout).predict(table, frame, point_from(tool), say)
    tables.deliver(answer, out, as_json)
