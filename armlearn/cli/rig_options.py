"""Options that the commands which work on a rig share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from armlearn.cli.consent import ask_before_restarts
from armlearn.cli.output import say
from armlearn.errors import InputError

if TYPE_CHECKING:
    from armlearn.arrays import Floats
    from armlearn.rig import Rig
    from armlearn.rig.file import RigFile

MOST_MEASUREMENTS = 100_000

RigPath = Annotated[Path, Argument(metavar="RIG", help="A rig file.")]
Tip = Annotated[str | None, Option(metavar="LINK", help="The URDF's link that is measured.")]
Reference = Annotated[
    Path | None, Option(metavar="TABLE", help="The poses where accuracy matters.  [default: all]")
]
Emulate = Annotated[
    bool, Option("--emulate", help="Run the rig file's driver against an emulated arm.")
]
Yes = Annotated[
    bool,
    Option(
        "--yes",
        "-y",
        help="Do not ask before a real arm moves or goes limp.",
        callback=ask_before_restarts,
    ),
]


def read_rig_file(path: Path) -> "RigFile":
    from armlearn.rig import is_rig_file
    from armlearn.rig.file import RigFile

    if not is_rig_file(path):
        raise InputError(f"{path} is no rig file, which ends in .toml; `armlearn init` writes one")
    return RigFile.read(path)


def read_reference(table: Path | None, rig: "Rig") -> "Floats | None":
    if table is None:
        return None
    from armlearn.data.tables.layout import KnownArm
    from armlearn.data.tables.poses import read_poses
    from armlearn.live.request import require_near_limits

    arm = rig.env.arm
    poses = read_poses(table, KnownArm.from_limits(arm.joint_names, arm.low, arm.high))
    require_near_limits(poses, arm)
    say(poses.note)
    return poses.joints
