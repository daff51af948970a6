"""A whole run, from its folder to its results."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from armlearn.live.board import look_for_board
from armlearn.live.caution import Caution
from armlearn.live.loop import Loop, rig_learner
from armlearn.live.recheck import recheck
from armlearn.live.request import Request
from armlearn.live.results import write_run
from armlearn.live.scoring import HeldOut, free_poses
from armlearn.live.target import Target
from armlearn.rig import Rig
from armlearn.storage.folder import NOMINAL_URDF, RIG, Record, RunFolder
from armlearn.storage.motors import LEROBOT_COPY

# A chain's choice after a fresh fit takes time in proportion, and more choose no better.
REFERENCE_POSES = 384


def learn(
    rig: Rig,
    request: Request,
    folder: RunFolder,
    on_progress: Callable[[Loop, int], None] = lambda loop, budget: None,
    moving: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> dict[str, Any]:
    """Begin or resume a run, write its folder, and return its results.

    `on_progress` gets the loop and the budget, at the start and after each pose. All moves are
    made inside `moving()`, which is not entered if none is needed.
    """
    with folder.locked():
        record = request.record(rig, folder)
        journal = folder.journal(record)
        # Streams that no earlier part of this run has drawn from.
        stream = len(journal.visits)
        if not rig.is_real:
            rig.env.reset(seed=record.seed, options={"stream": stream})
        seed = int(np.random.SeedSequence([record.seed, stream]).generate_state(1)[0])
        strategy, budget = record.settings["strategy"], record.settings["budget"]
        reference = request.reference
        if reference is None and rig.env.guard is not None:
            # Left to itself, the learner would take those in a straight line from the start.
            reference = free_poses(rig, REFERENCE_POSES, np.random.default_rng([seed, 1]))
        held_out = HeldOut.from_truth(rig, record.seed, request.reference)

        def new_loop(setup: int = 0) -> Loop:
            learner = rig_learner(rig, record.model, strategy, seed, reference)
            return Loop(rig, learner, journal, held_out, budget, setup)

        loop, target = new_loop(), Target(request.target, rig, request.reference)
        if folder.started:
            _save_inputs(rig, record, folder)
        on_progress(loop, budget)
        if not (reached := target.reached(loop)) and len(journal.visits) < budget:
            with moving():
                caution = Caution(rig, journal, seed) if rig.driver else None
                if not folder.started:
                    _save_inputs(rig, record, folder)
                if caution:
                    setup = loop.setup
                    recheck(loop, caution)
                    if loop.setup != setup and not loop.has_frames:
                        loop = new_loop(loop.setup)
                while not (reached := target.reached(loop)) and len(journal.visits) < budget:
                    on_progress(loop, budget)
                    pose = caution.choose(loop.learner) if caution else loop.learner.ask()
                    loop.keep(loop.measure(pose))
                    if caution:
                        caution.review()
                loop.score()
                on_progress(loop, budget)
        loop.score()
        if len(journal.visits) > stream:
            look_for_board(rig, folder, loop.setup)
        more = {} if request.target is None else {"target_reached": reached}
        return write_run(loop, record, folder, request.reference, more)


def _save_inputs(rig: Rig, record: Record, folder: RunFolder) -> None:
    if rig.urdf is not None:
        folder.write(NOMINAL_URDF, rig.urdf.read_bytes())
    if rig.file is not None:
        folder.write(RIG, rig.file.read_bytes())
    if rig.driver is not None and (saved := rig.driver.joints.calibration):
        folder.write(LEROBOT_COPY, saved.path.read_bytes())
    record.simulator = rig.fault_sizes() if rig.fault_sizes else None
    folder.save_record(record)
