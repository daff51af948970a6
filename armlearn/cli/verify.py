"""`armlearn verify`: score a frozen model on fresh measurements."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from armlearn.cli import table_options as tables
from armlearn.cli.aim_options import RigFile
from armlearn.cli.consent import moving
from armlearn.cli.output import AsJson, announce_compiling, print_json, progress_bar, say
from armlearn.cli.rig_options import Yes
from armlearn.errors import InputError

if TYPE_CHECKING:
    from armlearn.calibration.verification.job import Verification

FAILED, NOT_MEASURED = 1, 3


def verify(
    run: tables.Run,
    table: Annotated[
        Path | None, Argument(metavar="TABLE", help="Fresh measurements; else they are planned.")
    ] = None,
    tolerance: Annotated[
        float | None, Option(metavar="MM", help="Fail if any measurement is farther off than this.")
    ] = None,
    rig: RigFile = None,
    count: Annotated[int, Option(min=1, max=1000, metavar="N", help="Fresh poses to plan.")] = 15,
    cycles: Annotated[int, Option(min=1, max=100, metavar="N", help="Visits to each of them.")] = 3,
    frame: tables.Frame = None,
    poses: Annotated[
        Path | None, Option(metavar="TABLE", help="The joint angles, joined to TABLE by ID.")
    ] = None,
    joints: tables.Joints = None,
    position: tables.Position = None,
    length_unit: tables.LengthUnit = None,
    angle_unit: tables.AngleUnit = None,
    joint_map: tables.JointMap = None,
    in_order: tables.InOrder = False,
    sheet: tables.Sheet = None,
    decimal: tables.Decimal = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Only plan the poses, and write them here.")
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Score a run's frozen model on fresh measurements.

    The exit status is 0 for a pass, 1 for a fail or an error, and 3 if --tolerance was given but
    the poses are still to be measured.
    """
    if tolerance is not None and not 0 < tolerance < float("inf"):
        raise InputError(f"--tolerance {tolerance:g} must be a length above 0, in mm")
    if sum(choice is not None for choice in (table, rig, out)) > 1:
        raise InputError("give one of TABLE to score, --rig to measure, and --out to plan")
    if table is None and (poses or frame):
        raise InputError("--poses and --frame describe a TABLE of measurements; give that too")

    from armlearn.api.finished import FinishedRun
    from armlearn.calibration.verification.job import Verification, summary
    from armlearn.live.reopening import simulated_source
    from armlearn.storage.folder import RunFolder

    tables.require_out(out)
    announce_compiling()
    layout = tables.layout_from(
        joints, position, length_unit, angle_unit, joint_map, sheet, decimal, in_order
    )
    finished = FinishedRun(RunFolder(run), layout)
    job = Verification(finished, say, tolerance and tolerance / 1000, count, cycles)
    if table is not None:
        results = job.of_table(table, poses, frame)
    elif rig or (out is None and simulated_source(finished.folder, finished.record)):
        results = _on_rig(job, rig, yes)
    else:
        tables.deliver(job.planned(), out, as_json, replaceable=False)
        say(
            "Nothing is verified yet. Measure these poses in order, fill in the positions, and "
            "give that table to `armlearn verify`; or let --rig measure them."
        )
        raise Exit(0 if tolerance is None else NOT_MEASURED)
    if as_json:
        print_json(results)
    else:
        print(*summary(results), sep="\n")
    raise Exit(FAILED if results["passed"] is False else 0)


def _on_rig(job: "Verification", name: str | None, yes: bool) -> dict[str, Any]:
    from armlearn.hardware.sensors.prompt import PromptSensor
    from armlearn.live.reopening import journals_in, reopened
    from armlearn.live.verifying import FOLDER

    folder, bar = job.run.folder, progress_bar()
    task = bar.add_task("", total=job.count * job.cycles)
    with reopened(folder, name, session=journals_in(folder, FOLDER)) as rig:

        def show(done: int) -> None:
            # Not before, since the bar would draw over the question and over a prompt.
            if not isinstance(rig.env.sensor, PromptSensor):
                bar.start()
            bar.update(task, completed=done)

        try:
            return job.on_rig(rig, lambda: moving(rig, yes), show)
        except KeyboardInterrupt:
            say(f"Stopped. The measurements are in {folder / FOLDER}; score them as TABLE.")
            raise Exit(130) from None
        finally:
            if bar.live.is_started:
                bar.stop()
