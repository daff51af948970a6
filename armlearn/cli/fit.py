"""`armlearn fit`: calibrate from measurements taken already."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from armlearn.cli import table_options as tables
from armlearn.cli.output import AsJson, announce_compiling, print_json, say
from armlearn.cli.rig_options import Tip
from armlearn.errors import InputError


def fit(
    sources: Annotated[
        list[Path], Argument(metavar="TABLE", help="CSV or .xlsx; with --sockets, the folders.")
    ],
    urdf: Annotated[Path | None, Option(metavar="FILE", help="The arm's drawing.")] = None,
    tip: Tip = None,
    joints: tables.Joints = None,
    position: tables.Position = None,
    length_unit: tables.LengthUnit = None,
    angle_unit: tables.AngleUnit = None,
    joint_map: tables.JointMap = None,
    poses: Annotated[
        Path | None, Option(metavar="TABLE", help="The joint angles, joined to TABLE by ID.")
    ] = None,
    in_order: tables.InOrder = False,
    hold_still: Annotated[
        bool, Option("--hold-still", help="Accept joints that never moved, and keep them there.")
    ] = False,
    model: Annotated[
        str, Option(metavar="NAME", help="chain, gp, gp-revolute, loess, mixture or network.")
    ] = "chain",
    test: Annotated[
        Path | None, Option(metavar="TABLE", help="Score on these rows, not by cross-validation.")
    ] = None,
    sockets: Annotated[
        bool, Option("--sockets", help="Ball in socket: folders with hole_0.csv and hole_1.csv.")
    ] = False,
    spacing: Annotated[
        float | None, Option(metavar="MM", help="The distance between the two sockets.")
    ] = None,
    sheet: tables.Sheet = None,
    decimal: tables.Decimal = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run folder.  [default: runs/TABLE]")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Calibrate from a table of joint angles and measured positions."""
    if sockets:
        if spacing is None or not 0 < spacing < 1e6 or urdf is None:
            raise InputError("--sockets needs --urdf, and --spacing in mm, above 0")
        if model != "chain" or test or poses or position:
            raise InputError("--sockets takes no --model, --test, --poses or --position")
    elif spacing is not None or sources[0].is_dir():
        raise InputError("folders and --spacing are for ball in socket; add --sockets")
    elif len(sources) > 1:
        raise InputError("give one table; for joint angles in a second file, use --poses")
    if tip and not urdf:
        raise InputError("--tip names a link of the URDF; give --urdf too")

    from armlearn.calibration.job import FitJob
    from armlearn.calibration.outputs import summary

    announce_compiling()
    layout = tables.layout_from(
        joints, position, length_unit, angle_unit, joint_map, sheet, decimal, in_order
    )
    metres = None if spacing is None else spacing / 1000
    results = FitJob(sources, urdf, tip, layout, model, poses, test, metres, hold_still, out).run(
        say
    )
    if as_json:
        print_json(results)
    else:
        print(*summary(results), f"Saved in {results['out']}; open report.html", sep="\n")
