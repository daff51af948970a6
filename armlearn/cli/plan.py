"""`armlearn plan`: the next poses to measure, as a table."""

from math import radians
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import armlearn
from armlearn.cli import table_options as tables
from armlearn.cli.output import AsJson, announce_compiling
from armlearn.cli.rig_options import Reference, Tip

CORNERS = "X,Y,Z,X,Y,Z"


def plan(
    source: Annotated[
        Path | None, Argument(metavar="RUN|URDF", help="What is known of the arm so far.")
    ] = None,
    count: Annotated[int, Option("--count", "-n", metavar="N", help="How many poses.")] = 30,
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
    announce_compiling()
    planned = armlearn.plan_table(
        source,
        count,
        urdf=urdf,
        tip=tip,
        pool=pool,
        reference=reference,
        box=tables.numbers(box, 6, "--box", tables.MM),
        range=ranges or (),
        keep_out=[
            tables.numbers(corners, 6, "--keep-out", tables.MM) for corners in keep_out or ()
        ],
        floor=floor and floor / tables.MM,
        cone=cone and radians(cone),
        tracker=tables.numbers(tracker, 3, "--tracker", tables.MM),
        reflector=tables.numbers(reflector, 3, "--reflector"),
        seed=seed,
        out=out,
        joints=joints,
        length_unit=length_unit,
        angle_unit=angle_unit,
        joint_map=joint_map,
        sheet=sheet,
        decimal=decimal,
    )
    tables.deliver(planned, out, as_json)
