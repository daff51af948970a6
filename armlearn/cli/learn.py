"""`armlearn learn`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from armlearn.cli.consent import confirm, moving
from armlearn.cli.output import AsJson, announce_compiling, print_json, progress_bar, say
from armlearn.cli.rig_options import MOST_MEASUREMENTS, Emulate, Reference, Tip, Yes, read_reference
from armlearn.errors import HardwareError, InputError

if TYPE_CHECKING:
    from armlearn.data.journal import Visit
    from armlearn.live.loop import Loop
    from armlearn.rig import Rig


def learn(
    rig: Annotated[
        str,
        Argument(
            metavar="RIG",
            help="arm2d, six-axis, desktop, scara, a URDF to simulate, or a rig file.",
        ),
    ] = "arm2d",
    tip: Tip = None,
    model: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="loess, mixture, gp, gp-revolute, network, chain or module:name.  "
            "[default: loess for arm2d, else chain]",
        ),
    ] = None,
    strategy: Annotated[
        str | None,
        Option(metavar="NAME", help="Such as random, or module:name.  [default: variance]"),
    ] = None,
    reference: Reference = None,
    budget: Annotated[
        int | None,
        Option(
            min=1,
            max=MOST_MEASUREMENTS,
            metavar="N",
            help="Poses in all.  [default: 60; arm2d: 100]",
        ),
    ] = None,
    target: Annotated[
        float | None,
        Option(metavar="MM", help="Stop once predicted and cross-validated error are below this."),
    ] = None,
    seed: Annotated[
        int | None, Option(min=0, metavar="N", help="Fixes every random draw.  [default: 0]")
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR", help="The run folder; one that exists is resumed.  [default: runs/…]"
        ),
    ] = None,
    emulate: Emulate = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Learn where an arm's tip goes, from the poses that teach most."""
    from armlearn.calibration.outputs import summary
    from armlearn.live import run
    from armlearn.live.request import Request
    from armlearn.messages import millimetres
    from armlearn.rig import open_rig
    from armlearn.storage.folder import JOURNAL, REPORT, RunFolder

    if target is not None and not 0 < target < float("inf"):
        raise InputError(f"--target {target:g} must be a length above 0, in mm")
    announce_compiling()
    opened = open_rig(rig, tip=tip, emulate=emulate)
    with closing(opened.env):
        poses = read_reference(reference, opened)
        request = Request(model, strategy, seed, budget, target and target / 1000, poses)
        folder = RunFolder(out or request.default_folder(opened))
        display = Display(opened, folder.path, yes)
        try:
            results = run.learn(opened, request, folder, display.show, display.moving, display.ask)
        except KeyboardInterrupt:
            say(f"Stopped. The measurements are in {folder.path}; the same command resumes.")
            raise Exit(130) from None
        except HardwareError as error:
            if (folder / JOURNAL).exists():
                error.add_note(f"The measurements so far are in {folder.path}.")
            raise
    if missed := sum(visit.tip is None for visit in display.visits):
        say(f"The tip could not be measured at {missed} of the {len(display.visits)} poses.")
    if as_json:
        print_json(results)
    else:
        print("\n".join(summary(results)))
        matched = results.get("measurements_to_match_random")
        if matched and matched < results["measurements"]:
            print(
                f"Random poses left {millimetres(results['rms_error_random'])} after "
                f"{results['measurements']} measurements; the chosen poses got there in {matched}."
            )
    if results.get("target_reached") is False:
        say(f"The target of {target:g} mm was not reached; a larger --budget carries on.")
    say(f"Report: {folder / REPORT}")


class Display:
    """A bar that begins once the user has agreed, or plain lines where positions are typed."""

    def __init__(self, rig: "Rig", folder: Path, yes: bool) -> None:
        from armlearn.hardware.sensors.prompt import PromptSensor

        self._rig, self._folder, self._yes = rig, folder, yes
        self._typed = isinstance(rig.env.sensor, PromptSensor)
        self._bar, self._setup = progress_bar(), 0
        self.visits: list[Visit] = []

    @contextmanager
    def moving(self) -> Iterator[None]:
        with moving(self._rig, self._yes), nullcontext() if self._typed else self._bar:
            yield

    def ask(self, question: str) -> bool | None:
        self._bar.stop()
        answer = confirm(question)
        if not self._typed:
            self._bar.start()
        return answer

    def show(self, loop: "Loop", total: int) -> None:
        from armlearn.messages import millimetres

        bar, done = self._bar, len(loop.journal.visits)
        error = "" if loop.error is None else f"RMS error {millimetres(loop.error)}"
        if not bar.tasks:
            bar.add_task("", total=max(total, done))
            if done:
                say(f"Resuming {self._folder}, which has {done} poses.")
        elif loop.setup != self._setup:
            kept = "still count" if loop.has_frames else "are of no use to this model"
            say(
                "No earlier measurement could be repeated, so the sensor or the base counts as "
                f"moved. This is setup {loop.setup}; the earlier measurements {kept}."
            )
        elif self._typed:
            say(f"{done} of {total} poses. {error}")
        self._setup, self.visits = loop.setup, loop.journal.visits
        bar.update(bar.task_ids[0], completed=done, description=error)
