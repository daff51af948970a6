"""Options that the commands which read or write a table share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from armlearn.cli.output import print_json, say
from armlearn.errors import InputError

if TYPE_CHECKING:
    from armlearn.api.finished import Answer
    from armlearn.arrays import Floats
    from armlearn.data.tables.layout import Layout


Mark = Literal["point", "comma"]

Run = Annotated[Path, Argument(metavar="RUN", help="The folder that `fit` or `learn` wrote.")]
Joints = Annotated[
    str | None, Option(metavar="A,B,…", help="The joints' columns, from base to tip.")
]
Position = Annotated[str | None, Option(metavar="X,Y,Z", help="The position's columns.")]
LengthUnit = Annotated[str | None, Option(metavar="UNIT", help="m, cm, mm, um, in or ft.")]
AngleUnit = Annotated[
    str | None, Option(metavar="UNIT", help="rad, deg, us (pulse widths) or lerobot (its degrees).")
]
JointMap = Annotated[
    str | None,
    Option(metavar="RULES", help="The tables' joints in terms of the URDF's, as in \"J3=J2+J3\"."),
]
InOrder = Annotated[
    bool, Option("--in-order", help="The arm visits the rows in order, which tells its backlash.")
]
Frame = Annotated[
    str | None, Option(metavar="NAME", help="sensor, base or table.  [default: sensor]")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")]
Decimal = Annotated[Mark | None, Option(help="The decimal mark, if 1,234 is ambiguous.")]
OutTable = Annotated[
    Path | None,
    Option(metavar="FILE", help="Where to write the table.  [default: standard output]"),
]


def layout_from(
    joints: str | None,
    position: str | None,
    length_unit: str | None,
    angle_unit: str | None,
    joint_map: str | None,
    sheet: str | None,
    decimal: Mark | None,
    in_order: bool = False,
) -> "Layout":
    from armlearn.data.tables.layout import Layout

    names = _listed(joints), _listed(position)
    return Layout(*names, length_unit, angle_unit, joint_map, in_order, sheet, decimal)


def _listed(text: str | None) -> tuple[str, ...] | None:
    return None if text is None else tuple(name.strip() for name in text.split(","))


def numbers(text: str, count: int, option: str) -> "Floats":
    """The `count` numbers, with commas between them, that `option` was given."""
    from armlearn.arrays import finite_array

    parts = text.split(",")
    if len(parts) != count:
        raise InputError(f"{option} is {text!r}; give {count} numbers with commas between them")
    return finite_array(parts, option)


def require_out(out: Path | None, *inputs: Path | None) -> None:
    """Refuse an `out` that `deliver` must not write, before the work and not after it."""
    from armlearn.data.tables.output import require_table_path

    if out:
        require_table_path(out, inputs)


def deliver(answer: "Answer", out: Path | None, as_json: bool, *, replaceable: bool = True) -> None:
    """Write the table to `out` or to standard output, unless that is for the JSON object."""
    from armlearn.data.tables.output import save_table, table_text

    if out:
        save_table(out, table_text(answer.columns), replaceable=replaceable)
        say(f"wrote {out}")
    if as_json:
        print_json(answer.values)
    elif not out:
        print(table_text(answer.columns), end="")
