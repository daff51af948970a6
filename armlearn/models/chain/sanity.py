"""Rows that would give a confident wrong model, each refused with its likely cause.

`KinematicChain.fit`, `armlearn fit` and a live run all end in `require_explained`.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from armlearn.arrays import Floats, Ints, rms_length, spread
from armlearn.errors import InputError
from armlearn.instruments import Instrument, Point
from armlearn.kinematics.alignment import Alignment, align
from armlearn.kinematics.geometry import Geometry
from armlearn.messages import millimetres
from armlearn.models.chain import misreadings
from armlearn.models.chain.discovery import unknowns
from armlearn.models.chain.estimate import Estimate, Rows
from armlearn.models.chain.fitting import Fit, aligned
from armlearn.models.chain.hyperparameters import FIXED
from armlearn.models.chain.layout import Layout
from armlearn.models.chain.misreadings import FITS, PENALTY
from armlearn.models.chain.robust import FEWEST_TO_JUDGE
from armlearn.models.rows import nearest_others

# Fewer cannot both fit a model and test it.
FEWEST_POSES = 8
# Of the points' spread. A model that is off by more has not understood the arm, and one that is
# off by less needs no second opinion.
HOPELESS = 0.15
DOUBTFUL = 0.01
# Of the points' standard deviation: noisy joints left 0.35 or less, shuffled rows 0.58 or more.
ONLY_NOISY = 0.4
# Of the reach: the least spread, for sockets and for a live run's first poses, and the most.
LEAST_SPREAD = 0.2
WIDEST_SPREAD = 12.0
# A misreading is looked for if the fit leaves this share of the URDF's error, or if it has moved
# some part by this many radians or arm sizes.
UNEXPLAINED = 0.3
LARGE_CORRECTION = 0.1
MOST_SET_ASIDE = 0.25
# A step that explains this share of the residuals' variance is worth a second fit.
STEP = 0.3
# Residuals that correlate less with those of the nearest pose are noise, which no model removes.
SMOOTH = 0.1
# A reading that leaves less than this share of the error needs no second opinion.
CERTAIN = 0.15
ROWS_TRIED = 48
ROWS_CONFIRMING = 100
ROWS_COMPARED = 200
SHIFTS = (0, 1, -1, 2, -2, 3, -3)
# A row is out of step if another row's joints bring its error down by this factor.
BETTER = 5.0


def _numbered(rows: Ints) -> str:
    more = f" and {len(rows) - 10} more" * (len(rows) > 10)
    return f"row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:10]))}{more}"


class Source(NamedTuple):
    """How the rows were read, so that a message can speak of the user's table."""

    lines: Callable[[Ints], str] = _numbered  # where these rows stand in it
    shown: Callable[[Floats], Floats] | None = None  # undoes a joint map
    angle_unit: str = "rad"
    length_unit: str = "m"


def require_arm_size(geometry: Geometry, points: Floats | None) -> None:
    if points is None or len(points) < FEWEST_TO_JUDGE:
        return
    if (size := spread(points)) > WIDEST_SPREAD * geometry.reach:
        raise InputError(
            f"the positions lie about {size:.3g} from their middle, but the arm reaches only "
            f"{geometry.reach:.3g} m; are they in mm? Give them in metres, and name as the tip "
            "the link that carries the marker"
        )


def require_explained(fit: Fit, source: Source, error: float | None = None) -> None:
    """Refuse a fit that fails on its own rows. `error` is its RMS on new ones, if that is known."""
    layout = fit.estimate.layout
    rows = fit.rows
    # An arm that may not be corrected contradicts nothing.
    if len(rows.joints) < FEWEST_POSES or layout.correct == "nothing":
        return
    nominal = _checked_nominal(layout, rows)
    error = error or _error(fit)
    units, scales = layout.priors
    bent = (np.abs(fit.estimate.values) > LARGE_CORRECTION * units)[scales != FIXED].any()
    if layout.has_urdf and (bent or len(fit.outliers) > 2 or error > UNEXPLAINED * nominal):
        _require_read_as_meant(layout, rows, source)
    _require_one_frame(fit, source, error)
    points = layout.instrument.points(rows.readings)
    if points is None or layout.instrument is not layout.locator:
        return
    size = max(spread(points), LEAST_SPREAD * layout.size * layout.has_urdf)
    deviation = np.linalg.norm(np.delete(points, fit.outliers, axis=0).std(axis=0))
    hopeless = error > HOPELESS * size
    follows = bool(error < ONLY_NOISY * deviation)
    if not layout.has_urdf:
        # Too few rows to find an arm do not show that there is none.
        enough = points.size >= 1.5 * unknowns(rows.joints.shape[1], points.shape[1])
        if enough and error > DOUBTFUL * size:
            _require_serial(fit, rows._replace(readings=points), error, hopeless, follows)
    # An arm that is only noisy gains nothing by correction, and still follows its joints.
    elif hopeless and not (follows and error > nominal):
        raise InputError(
            "the measurements do not match the URDF: even corrected, it misses held-out rows by "
            f"{millimetres(error)}. Check that it is this arm's URDF, that --tip carries the "
            "marker, that the rows are in step, that no joint is flipped (--joint-map), and that "
            "the sensor stayed in place"
        )


def require_match(geometry: Geometry, instrument: Instrument, rows: Rows, source: Source) -> None:
    """Before any fit: refuse rows that suit the URDF far better when read in another way."""
    setups, places = np.unique(rows.setup, return_inverse=True)
    layout = Layout(geometry, True, instrument, setups=len(setups))
    _checked_nominal(layout, rows._replace(setup=places))
    _require_read_as_meant(layout, rows._replace(setup=places), source)


def _checked_nominal(layout: Layout, rows: Rows) -> float:
    """The URDF's typical error, if any, once the instrument has found its readings possible."""
    if not layout.has_urdf:
        layout.instrument.check(rows.readings, rows.setup)
        return np.inf
    if layout.locator.dimensions == 2 and layout.plane is None:
        raise InputError(
            "it has x and y but no z, and this arm does not move in a plane; add the column, or "
            "name all three with --position X,Y,Z"
        )
    estimate = aligned(Estimate.prior(layout), rows)
    frames = estimate.sensor_from_target(rows.joints, None, rows.setup)
    layout.instrument.check(rows.readings, rows.setup, frames)
    residuals = layout.instrument.linearise(
        estimate.own(rows.setup), frames, rows.readings
    ).residual
    return float(np.median(np.linalg.norm(residuals, axis=1)))


def _error(fit: Fit) -> float:
    return float(np.sqrt(fit.held_out_variances().sum()))


def _evenly(rows: Rows, most: int) -> Ints:
    """At most `most` rows' numbers, spread over the largest setup."""
    own = np.flatnonzero(rows.setup == np.bincount(rows.setup).argmax())
    return own[np.linspace(0, len(own) - 1, min(len(own), most)).round().astype(np.int64)]


def _require_read_as_meant(layout: Layout, rows: Rows, source: Source) -> None:
    arm = layout.nominal
    points = layout.instrument.points(rows.readings)
    few = _evenly(rows, ROWS_TRIED)
    if points is None or len(few) < FEWEST_POSES:
        return
    _require_in_step(arm, rows._replace(readings=points), source)
    shown = source.shown(rows.joints) if source.shown else rows.joints
    units = source.angle_unit, source.length_unit
    table = misreadings.ShownRows(arm, shown[few], points[few], *units)
    found = table.likeliest()
    present = float(misreadings.typical_errors(arm, rows.joints[few], points[few]))
    if found.error > FITS * arm.reach or found.relative > present / PENALTY:
        return
    if found.relative > CERTAIN * present:
        # The arm's own errors may hide a small mistake, or feign one; a full fit removes them.
        some = _evenly(rows, ROWS_CONFIRMING)
        as_read = Rows(rows.joints[some], points[some], rows.approach[some], 0 * some)
        meant = replace(table, shown=shown[some], points=points[some]).read([found.misreading])
        as_meant = as_read._replace(joints=meant[0][0], readings=meant[1][0])
        plain = Layout(arm, True, Point(points.shape[1]))
        if _error(Fit.afresh(plain, as_meant)) > _error(Fit.afresh(plain, as_read)) / PENALTY:
            return
    mistakes = sorted(found.misreading, key=lambda mistake: mistake.change)
    ways_out = [mistake.words for mistake in mistakes if not mistake.change]
    if rules := misreadings.joint_rules(found.misreading, len(arm.names)):
        words = ", ".join(mistake.words for mistake in mistakes if mistake.change)
        ways_out.append(f'{words} (--joint-map "{rules}")')
    elif not np.array_equal(shown, rows.joints):
        ways_out.append("the joints are as in the URDF (leave out --joint-map)")
    raise InputError(
        f"the measurements do not match the URDF, which misses them by about {1000 * present:.1f} "
        f"mm. That falls to {1000 * found.error:.1f} mm if {', and '.join(ways_out)}"
    )


def _require_in_step(arm: Geometry, rows: Rows, source: Source) -> None:
    """Refuse points of which, from some row on, each belongs to the joints of another row."""
    own = _evenly(rows, len(rows.joints))
    frames = misreadings.tool_frames(arm, rows.joints[own])
    points = rows.readings[own]
    count = len(own)
    # A stretch at either end is in step with itself, wherever a row was lost.
    stretch = np.arange(np.clip(count // 3, FEWEST_TO_JUDGE, ROWS_TRIED // 2))
    ends = np.array([stretch, count - 1 - stretch]).repeat(len(SHIFTS), axis=0)
    found = align(frames[(ends + np.tile(SHIFTS, 2)[:, None]) % count], points[ends])
    sample = np.linspace(0, count - 1, min(count, ROWS_COMPARED)).astype(np.int64)
    shifted = [found.distances(frames[(sample + s) % count], points[sample]) for s in SHIFTS]
    typical = np.median(np.min(shifted, axis=0), axis=1)
    if typical.min() > FITS * arm.reach:
        return
    best = Alignment._make(part[typical.argmin()] for part in found)
    plain = best.distances(frames, points)
    for shift in SHIFTS[1:]:
        distances = best.distances(np.roll(frames, -shift, axis=0), points)
        wrong = np.flatnonzero(plain > BETTER * np.maximum(distances, typical.min()) + 1e-6)
        if len(wrong) >= 3 and 2 * len(wrong) > wrong[-1] - wrong[0]:
            raise InputError(
                f"the rows are out of step: from about {source.lines(own[wrong[:1]])}, each "
                f"position belongs to the joint angles {abs(shift)} row{'s' * (abs(shift) > 1)} "
                f"further {'down' if shift > 0 else 'up'}. Was a point skipped or measured twice? "
                "Line the columns up, or join two files by ID with --poses"
            )


def _require_one_frame(fit: Fit, source: Source, error: float) -> None:
    """Refuse many outliers, or a step in the residuals that a second sensor frame explains."""
    aside = fit.outliers
    count = len(fit.weights)
    if len(aside) > max(2, MOST_SET_ASIDE * count):
        together = aside[-1] - aside[0] < 1.3 * len(aside)
        raise InputError(
            f"{len(aside)} of {count} rows contradict the others: {source.lines(aside)}. "
            + (
                "Did the sensor, the base or the marker move? Add a column `setup` whose number "
                "rises where the sensor or base did"
                if together
                else "Did the marker slip, or are two sessions mixed? Remove the rows at fault, or "
                "number the sensor's positions in a column `setup`"
            )
        )
    rows = np.delete(np.arange(count), aside)
    residuals = fit.posterior.residuals[rows] - fit.posterior.residuals[rows].mean(axis=0)
    before = np.arange(1, len(rows))
    steps = np.square(residuals.cumsum(axis=0)[:-1]).sum(axis=1) / (before * before[::-1])
    if steps.max() <= STEP * rms_length(residuals) ** 2:
        return
    first = rows[steps.argmax() + 1]
    setups, places = np.unique(
        2 * fit.rows.setup + (np.arange(count) >= first), return_inverse=True
    )
    layout = replace(fit.estimate.layout, setups=len(setups))
    gear_errors = fit.estimate.values[fit.estimate.layout.slots["gear"].T] * (not layout.has_urdf)
    better = _error(Fit.afresh(layout, fit.rows._replace(setup=places), gear_errors))
    if better < error / 2.5:
        raise InputError(
            f"the sensor or the base seems to have moved at about {source.lines(np.array([first]))}"
            f": a second sensor frame from there on cuts the error from {millimetres(error)} to "
            f"{millimetres(better)}. Add a column `setup` whose number rises there"
        )


def _require_serial(fit: Fit, rows: Rows, error: float, hopeless: bool, follows: bool) -> None:
    residuals = fit.posterior.residuals
    shared = np.vdot(residuals, residuals[nearest_others(rows.joints)])
    # Only among poses that lie close can noise be told from a wrong shape.
    hopeless &= not (follows and len(residuals) >= 2.5 ** rows.joints.shape[1])
    if shared < SMOOTH * np.vdot(residuals, residuals) and not hopeless:
        return
    from sklearn.model_selection import KFold, cross_val_predict

    from armlearn.models.gaussian_process import GaussianProcess

    missed = (
        f"no serial chain fits these measurements: it misses held-out rows by {millimetres(error)}"
    )
    few = rows.take(_evenly(rows, ROWS_COMPARED))
    folds = KFold(min(5, len(few.joints)), shuffle=True, random_state=0)
    guessed = cross_val_predict(GaussianProcess(), few.joints, few.readings, cv=folds)
    if (rival := rms_length(guessed - few.readings)) < error / 2:
        raise InputError(
            f"{missed}, and a Gaussian process by {millimetres(rival)}. For a five-bar or other "
            "closed linkage, try --model gp; for coupled joints, --joint-map"
        )
    if hopeless:
        raise InputError(
            f"{missed}. Check that the rows are in step, that the joints run from base to tip and "
            "are not coupled (--joint-map), and whether the angles are in degrees. A slide needs "
            'its unit in its title, as in "J3 (mm)". For a closed linkage, try --model gp'
        )
