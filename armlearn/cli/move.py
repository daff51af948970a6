"""`armlearn move`: send the real tool to targets."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from armlearn.cli import aim_options as aim
from armlearn.cli import table_options as tables
from armlearn.cli.consent import moving
from armlearn.cli.output import AsJson, announce_compiling, say
from armlearn.cli.rig_options import Yes


def move(
    run: tables.Run,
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
    import numpy as np

    from armlearn.api.finished import Answer, FinishedRun
    from armlearn.live.moving import Mover
    from armlearn.live.reopening import reopened
    from armlearn.storage.folder import RunFolder

    announce_compiling()
    layout = tables.layout_from(None, position, length_unit, None, None, sheet, decimal)
    finished = FinishedRun(RunFolder(run), layout)
    demands = aim.demands_from(
        frame, tool, direction, tool_axis, orientation, angle_tolerance, path
    )
    solved = finished.solved(table, demands, None, say)
    targets, arrivals = solved.targets.points, []
    with reopened(finished.folder, rig, sensor=False) as opened:
        mover = Mover(finished.model, opened, **solved.how)
        poses = mover.plan(targets)
        try:
            with moving(opened, yes):
                for arrival in mover.visit(targets, poses):
                    arrivals.append(arrival)
                    if opened.driver is not None:
                        opened.driver.port.sleep(pause)
        except KeyboardInterrupt:
            say(f"Stopped after {len(arrivals)} of {len(targets)} targets; the arm holds.")
            raise Exit(130) from None
    read, points, misses = (np.array(column) for column in zip(*arrivals, strict=True))
    columns = finished.output.poses(read) | finished.output.points(points, "model ")
    values = {"joints": read.tolist(), "points": points.tolist(), "misses": misses.tolist()}
    say(f"By the angles read, the tool came within {1000 * misses.max():.2f} mm of each target.")
    tables.deliver(Answer(columns, values), None, as_json)
