"""On resuming: measure an earlier pose again, to notice a sensor or base that has been moved."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from armlearn.arrays import Floats, spread
from armlearn.calibration import validation
from armlearn.data.journal import Status, Visit
from armlearn.live.loop import Loop, measure
from armlearn.models.chain.sanity import FEWEST_POSES
from armlearn.rig.safety.routes import pass_by, route

POSES_TRIED, MISSES_ALLOWED = 12, 3
# Enough to take up a cheap servo's play.
RUN_UP = np.radians(3)
# The tolerance is this many times the model's expected miss, kept within these shares of the
# arm's size. A false alarm costs only a few measurements, so doubt counts as movement.
SIGMAS, LEAST, MOST = 3.0, 0.002, 0.02
RULER = 0.003


def recheck(loop: Loop) -> None:
    """Raise `loop.setup` unless an earlier measurement repeats."""
    earlier = [v for v in loop.journal.visits if v.reading is not None and v.setup == loop.setup]
    if not earlier:
        return
    tolerance = _tolerance(loop)
    revisits = _revisits(loop, _telling_first(loop, earlier))
    for _, (before, now) in zip(range(MISSES_ALLOWED), revisits, strict=False):
        if before.reading is None or now.reading is None:
            loop.keep(now)
            continue
        loop.setup += bool(np.linalg.norm(now.reading - before.reading) > tolerance)
        loop.keep(replace(now, status=Status.RECHECK, setup=loop.setup))
        return
    loop.setup += 1


def _telling_first(loop: Loop, earlier: list[Visit]) -> list[Visit]:
    """The outermost, which a turn moves most. Rows that the model has set aside come last."""
    measured = [visit for visit in loop.journal.visits if visit.reading is not None]
    suspect = [measured[row] for row in validation.set_aside(loop.learner.model)]
    tips = np.array([visit.reading for visit in earlier])
    distances = np.linalg.norm(tips - tips.mean(axis=0), axis=1)
    order = np.lexsort((-distances, [visit in suspect for visit in earlier]))
    return [earlier[row] for row in order[:POSES_TRIED]]


def _revisits(loop: Loop, earlier: list[Visit]) -> Iterator[tuple[Visit, Visit]]:
    """Go back to each that can be reached, from the same side as before, within the budget."""
    env = loop.rig.env
    reachable = env.guard.reachable if env.guard else lambda start, poses: np.ones(len(poses), bool)
    for visit in earlier:
        goal = visit.commanded
        if len(loop.journal.visits) >= loop.budget:
            return
        if (goal != np.clip(goal, env.arm.low, env.arm.high)).any():
            continue
        run_up: Floats = np.clip(goal - RUN_UP * visit.approach, env.arm.low, env.arm.high)
        stops = route(env, env.pose, run_up, reachable)
        if stops is None or not reachable(run_up, goal[None])[0]:
            if (stops := route(env, env.pose, goal, reachable)) is None:
                continue
            stops.pop()
        for stop in stops:
            # A loaded arm ends a little off each stop, which may close a narrow way.
            if env.allowed(stop)[0]:
                pass_by(env, [stop])
        if env.allowed(goal)[0]:
            yield visit, measure(loop.rig, goal, loop.setup)


def _tolerance(loop: Loop) -> float:
    rows = loop.rows()
    guard = loop.rig.guard
    size = 2 * spread(rows.tips) if guard is None else guard.clearance.geometry.reach
    most = max(MOST * size, RULER)
    if len(rows) < FEWEST_POSES or not loop.learner.can_predict:
        return most
    expected = validation.score(loop.learner.model, rows, rows).expected[0]
    return float(np.clip(np.nan_to_num(SIGMAS * expected, nan=most), LEAST * size, most))
