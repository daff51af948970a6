"""`armlearn teach`: show a run where its tool and its table are."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from armlearn.cli import table_options as tables
from armlearn.cli.aim_options import RigFile, point_from
from armlearn.cli.consent import limp
from armlearn.cli.output import AsJson, announce_compiling, print_json, say
from armlearn.cli.rig_options import Yes
from armlearn.errors import InputError

if TYPE_CHECKING:
    from armlearn.api.finished import FinishedRun
    from armlearn.arrays import Floats
    from armlearn.live.teaching import Exercise
    from armlearn.storage.lessons import Lesson


def teach(
    run: tables.Run,
    what: Annotated[
        Literal["tool", "table", "board"],
        Argument(
            metavar="WHAT",
            help="tool: one spot from several postures. table: its origin, a point on its x axis "
            "and one toward y. board: the camera looks at the printed board.",
        ),
    ],
    table: Annotated[
        Path | None,
        Argument(metavar="TABLE", help="The postures' joint angles; else you guide the arm."),
    ] = None,
    tool: Annotated[
        str | None,
        Option(metavar="POINT", help="What touches, on the drawing: a link, or X,Y,Z in mm."),
    ] = None,
    at: Annotated[
        list[str] | None,
        Option(metavar="X,Y", help="A spot on the board for the tool to touch, in mm; repeat it."),
    ] = None,
    rig: RigFile = None,
    joints: tables.Joints = None,
    angle_unit: tables.AngleUnit = None,
    joint_map: tables.JointMap = None,
    sheet: tables.Sheet = None,
    decimal: tables.Decimal = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Find the tool's point or the table's frame. It is saved with the run."""
    if (at and what != "tool") or (what == "board" and (table or tool)):
        raise InputError("only `tool` takes --at, and `board` takes neither TABLE nor --tool")
    if table and rig:
        raise InputError("give the postures as TABLE or guide the arm of --rig, not both")

    import numpy as np

    from armlearn.api.finished import FinishedRun
    from armlearn.api.loading import load
    from armlearn.data.tables.poses import read_poses
    from armlearn.live import teaching
    from armlearn.live.reopening import reopened
    from armlearn.storage.exports import describe
    from armlearn.storage.folder import RunFolder

    announce_compiling()
    layout = tables.layout_from(joints, None, None, angle_unit, joint_map, sheet, decimal)
    finished = FinishedRun(RunFolder(run), layout)
    lesson: Lesson
    if what == "board":
        with reopened(finished.folder, rig) as opened:
            lesson = teaching.board_lesson(finished, opened)
    else:
        spots = np.reshape([tables.numbers(spot, 2, "--at") / 1000 for spot in at or ()], (-1, 2))
        exercise = teaching.exercise(finished, what, point_from(tool), spots)
        if what == "table" and exercise.point:
            say(f"the table is touched with {exercise.point}; --tool names another point")
        if table is None:
            poses = _guided(finished, exercise, rig, yes)
        else:
            found = read_poses(table, finished.arm, finished.layout)
            say(found.note)
            poses = found.joints
        lesson = exercise.made(poses, finished.measurements.latest_setup)
    transforms = teaching.teach(finished, lesson)
    if as_json:
        print_json(transforms)
    else:
        print(*describe(transforms, load(run).aim_, finished.record.joints[-1]), sep="\n")


def _guided(run: "FinishedRun", exercise: "Exercise", name: str | None, yes: bool) -> "Floats":
    """Each posture is on disk at once, so that none is lost if the lesson is refused."""
    import numpy as np

    from armlearn.data.journal import Status, Visit
    from armlearn.live.rehearsal import emulated_touches
    from armlearn.live.reopening import new_journal, reopened

    with reopened(run.folder, name, sensor=False) as rig, run.folder.locked(replacing=()):
        if rig.driver is None:
            raise InputError("no hand can guide a simulated arm; give the postures as TABLE")
        hand = limp(rig.driver, yes, not rig.is_real)
        journal = new_journal(run.folder, "touches")
        say(f"the postures go into {journal.path}, which can be given again as TABLE")
        touches = (hand.touch(request, np.zeros(3)) for request in exercise.requests())
        for pose in touches if rig.is_real else emulated_touches(rig, exercise, run.record.seed):
            journal.append(Visit(pose, pose, np.zeros(len(pose)), None, Status.SEATED))
    say("The arm is still limp; put it at rest.")
    return np.array([visit.read for visit in journal.visits])
