"""The end of a run: its model assessed, and compared with what random poses would have given."""

from typing import Any

import numpy as np

from armlearn.arrays import Floats, spread
from armlearn.calibration import checks
from armlearn.calibration.assessment import Assessment, assess
from armlearn.calibration.outputs import write_results
from armlearn.data.dataset import Dataset
from armlearn.errors import InputError
from armlearn.kinematics.urdf import Urdf
from armlearn.live.loop import Loop, rig_learner, simulated_steps
from armlearn.live.scoring import Curve, checkpoints, follow
from armlearn.models.chain.sanity import LEAST_SPREAD
from armlearn.report.learning import curve_section, poses_section, workspace_section
from armlearn.report.page import Section
from armlearn.storage.folder import JOURNAL, Record, RunFolder

# A few random runs may all be lucky, so there are more where they cost little.
RANDOM_RUNS, MANY_RANDOM_RUNS = 3, 10
QUICK_MODELS, QUICK_ROWS = ("loess", "mixture"), 200
# Beyond any budget, so that random's noise is none of the run's own.
RANDOM_STREAM = 10**9


def write_run(
    loop: Loop, record: Record, folder: RunFolder, reference: Floats | None, more: dict[str, Any]
) -> dict[str, Any]:
    """Write the model, the report and the results, which it returns. The arm does not move."""
    rig, held_out, visits = loop.rig, loop.held_out, loop.journal.visits
    if lacking := loop.rows_lacking():
        raise InputError(
            "the sensor or the base has moved, and too little has been measured since to place "
            f"it; resume with --budget {len(visits) + lacking} or more"
        )
    if not loop.learner.can_predict:
        raise InputError(
            f"only {loop.measurements} of the {len(visits)} poses in {folder / JOURNAL} were "
            "measured, too few for a model; check the sensor, and resume with a larger --budget"
        )
    urdf = Urdf.read(rig.urdf) if rig.urdf else None
    nominal = urdf.geometry(rig.tip) if urdf else None
    truth = None
    if held_out is not None:
        truth = Dataset(held_out.poses, held_out.tips, np.arange(len(held_out.tips)))
    assessment = assess(loop.learner.model, loop.rows(), nominal, truth, bool(truth))
    if rig.file is not None and loop.has_frames:
        _require_fit(assessment, 0.0 if nominal is None else nominal.reach)
    random = [] if rig.file else _random_curves(loop, record, reference)
    if random:
        mse = np.mean([curve.mse[-1] for curve in random])
        as_good = np.compress(np.less_equal(loop.curve.mse, mse), loop.curve.sizes).tolist()
        more = more | {
            "rms_error_random": float(np.sqrt(mse)),
            "measurements_to_match_random": min(as_good, default=None),
        }
    sliding = np.zeros(len(record.joints), bool) if nominal is None else nominal.sliding
    sections = [poses_section(visits, record.joints, sliding.tolist()), *_workspace(assessment)]
    if loop.curve.sizes:
        sections.insert(
            0, curve_section(loop.curve, record.settings["strategy"], random, bool(truth))
        )
    return write_results(folder, record, assessment, urdf, more_results=more, sections=sections)


def _require_fit(assessment: Assessment, reach: float) -> None:
    rows = assessment.measurements
    try:
        checks.require_enough(rows, assessment.corrected)
    except InputError:
        return  # too few rows to blame the arm, and the run can be resumed
    # The first poses hardly spread, so the arm's size stands in.
    checks.require_fit(assessment, max(spread(rows.tips), LEAST_SPREAD * reach))


def _random_curves(loop: Loop, record: Record, reference: Floats | None) -> list[Curve]:
    """The same model on the same simulated arm, with random poses. They stay out of the journal."""
    assert loop.held_out is not None
    curves = []
    quick = record.model in QUICK_MODELS and loop.measurements <= QUICK_ROWS
    runs = MANY_RANDOM_RUNS if quick else RANDOM_RUNS
    for stream in range(RANDOM_STREAM, RANDOM_STREAM + runs):
        loop.rig.env.reset(seed=record.seed, options={"stream": stream})
        learner = rig_learner(loop.rig, record.model, "random", record.seed + stream, reference)
        steps = simulated_steps(loop.rig, learner, np.empty(0))
        curves.append(follow(steps, learner, loop.held_out, checkpoints(loop.measurements)))
    return [curve for curve in curves if curve.sizes]


def _workspace(assessment: Assessment) -> list[Section]:
    if assessment.errors is None:
        return []
    tips = assessment.scored.tips[assessment.errors.rows]
    about = (
        "Each dot is a pose that the model was not fitted to, at its place in the sensor's frame."
    )
    return [workspace_section(tips, assessment.errors.misses, about)]
