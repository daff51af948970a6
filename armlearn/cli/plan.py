"""`armlearn plan`: the next poses to measure, as a table."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from armlearn.cli import table_options as tables
from armlearn.cli.output import AsJson, announce_compiling, say
from armlearn.cli.rig_options import Reference, Tip
from armlearn.errors import InputError

if TYPE_CHECKING:
    from armlearn.calibration.planning.region import Sight
    from armlearn.space import Space

MOST_POSES = 2000
CORNERS = "X,Y,Z,X,Y,Z"


def plan(
    source: Annotated[
        Path | None, Argument(metavar="RUN|URDF", help="What is known of the arm so far.")
    ] = None,
    count: Annotated[
        int, Option("--count", "-n", min=1, max=MOST_POSES, metavar="N", help="How many poses.")
    ] = 30,
    urdf: Annotated[Path | None, Option(metavar="FILE", help="The URDF, as in `fit`.")] = None,
    tip: Tip = None,
    pool: Annotated[
        Path | None, Option(metavar="TABLE", help="Choose only among these poses.")
    ] = None,
    reference: Reference = None,
    box: Annotated[
        str | None, Option(metavar=CORNERS, help="Keep the tip between two corners, in mm.")
    ] = None,
    ranges: Annotated[
        list[str] | None,
        Option("--range", metavar="J2=LOW:HIGH", help="A joint's range, in degrees. Repeatable."),
    ] = None,
    keep_out: Annotated[
        list[str] | None, Option(metavar=CORNERS, help="A box to stay out of, in mm. Repeatable.")
    ] = None,
    floor: Annotated[
        float | None, Option(metavar="MM", help="The floor's height.  [default: the base's]")
    ] = None,
    cone: Annotated[
        float | None,
        Option(metavar="DEG", min=1, max=180, help="How far the reflector may face off the beam."),
    ] = None,
    tracker: Annotated[
        str | None, Option(metavar="X,Y,Z", help="Where it stands, in mm.  [default: the run's]")
    ] = None,
    reflector: Annotated[
        str, Option(metavar="X,Y,Z", help="The way that it faces, in the tip link's frame.")
    ] = "0,0,1",
    joints: tables.Joints = None,
    length_unit: tables.LengthUnit = None,
    angle_unit: tables.AngleUnit = None,
    joint_map: tables.JointMap = None,
    sheet: tables.Sheet = None,
    decimal: tables.Decimal = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="Another seed gives other poses.")] = 0,
    out: tables.OutTable = None,
    as_json: AsJson = False,
) -> None:
    """Choose the next poses to measure. Their order keeps travel short."""
    from armlearn.calibration.planning.job import PlanJob
    from armlearn.calibration.planning.region import Region
    from armlearn.calibration.planning.subject import Subject

    if source and urdf:
        raise InputError(f"give either {source} or --urdf; a run has its own URDF")
    tables.require_out(out, pool, reference)
    announce_compiling()
    region = Region(
        _box(box, "--box") if box else None,
        [_box(corners, "--keep-out") for corners in keep_out or ()],
        _sight(cone, tracker, reflector),
    )
    layout = tables.layout_from(joints, None, length_unit, angle_unit, joint_map, sheet, decimal)
    subject = Subject.read(source or urdf, tip, pool, layout)
    height = None if floor is None else floor / 1000
    answer = PlanJob(subject, count, reference, region, ranges or (), height, seed).run(say)
    # An earlier plan holds the joint angles that a tracker's file is joined to.
    tables.deliver(answer, out, as_json, replaceable=False)


def _box(corners: str, option: str) -> "Space":
    from armlearn.space import Space

    return Space.around(tables.numbers(corners, 6, option).reshape(2, 3) / 1000)


def _sight(cone: float | None, tracker: str | None, reflector: str) -> "Sight | None":
    from armlearn.calibration.planning.region import Sight

    if cone is None:
        if tracker:
            raise InputError("--tracker needs --cone: how far the reflector may face off the beam")
        return None
    axis = tables.numbers(reflector, 3, "--reflector")
    if not axis.any():
        raise InputError("--reflector is a direction, so it cannot be 0,0,0")
    position = tables.numbers(tracker, 3, "--tracker") / 1000 if tracker else None
    return Sight(position, axis / math.hypot(*axis), math.radians(cone))
