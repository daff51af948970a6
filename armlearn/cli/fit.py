"""`armlearn fit`: calibrate from measurements taken already."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import armlearn
from armlearn.cli import table_options as tables
from armlearn.cli.output import AsJson, announce_compiling, print_result
from armlearn.cli.rig_options import Tip


def fit(
    sources: Annotated[
        list[Path], Argument(metavar="TABLE", help="CSV or .xlsx; with --sockets, the folders.")
    ],
    urdf: Annotated[Path | None, Option(metavar="FILE", help="The arm's nominal model.")] = None,
    tip: Tip = None,
    joints: tables.Joints = None,
    position: tables.Position = None,
    length_unit: tables.LengthUnit = None,
    angle_unit: tables.AngleUnit = None,
    joint_map: tables.JointMap = None,
    poses: Annotated[
        Path | None,
        Option(metavar="TABLE", help="The joint angles, joined to TABLE by ID, or else by row."),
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
    announce_compiling()
    run = armlearn.calibrate(
        sources,
        urdf,
        tip,
        model=model,
        poses=poses,
        test=test,
        hold_still=hold_still,
        sockets=sockets,
        spacing=spacing and spacing / tables.MM,
        out=out or True,
        joints=joints,
        position=position,
        length_unit=length_unit,
        angle_unit=angle_unit,
        joint_map=joint_map,
        in_order=in_order,
        sheet=sheet,
        decimal=decimal,
    )
    print_result(run.results, as_json, f"{run}\nSaved in {run.folder}; open report.html")
