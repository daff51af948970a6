"""A step of the sensor's frame or of the marker's place, from some row on: where, and how likely.

Near a fit, a step adds six or three columns that are zero before its row. So one factorisation
scores every row, and only the best is worth a fit of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import logsumexp

from armlearn.arrays import Bools, Floats, Ints, rms_length
from armlearn.instruments import Block, Column, Guess, Linearisation, Point
from armlearn.instruments.base import Values
from armlearn.models.chain.estimate import Rows
from armlearn.models.chain.fitting import Fit
from armlearn.models.chain.layout import FREE, Layout
from armlearn.models.chain.marginal import Marginal, typical_error

Part = Literal["sensor", "marker"]
# The sizes that a step may have, all equally likely; in radians and arm sizes.
SIZES = np.geomspace(1e-5, FREE, 10)
# The chance that one of the two moves while a table is measured.
CHANCE = 0.05
# A step is fitted if its log odds near the present fit exceed this, and its size this
# share of the least that matters.
WORTH_A_FIT = -1.0
WORTH_A_FIT_SIZE = 2 / 3
DOUBTED = 0.5
BLOCK = "marker_steps"


class Step(NamedTuple):
    row: int  # the first after it
    part: Part


class Move(NamedTuple):
    """A step, and what the rows say of it."""

    step: Step
    size: float  # the RMS change of the readings on its shorter side
    doubt: float  # for the marker, the RMS error of its shift, in m
    log_odds: float  # what a step of one of `SIZES` adds to the fit's evidence


@dataclass(frozen=True)
class Remounted(Point):
    """`inner`, whose target has moved on its link. A further column marks the rows before each."""

    inner: Point = field(default_factory=Point)
    steps: int = 1
    std: float = 1.0  # of a step's prior, in m

    @property
    def noises(self) -> tuple[Column, ...]:
        return self.inner.noises

    @property
    def blocks(self) -> tuple[Block, ...]:
        stds = dict.fromkeys(map(str, range(3 * self.steps)), self.std)
        return (*self.inner.blocks, Block(BLOCK, stds))

    def first_guess(self, sensor_from_target: Floats, readings: Floats) -> Guess:
        return self.inner.first_guess(sensor_from_target, readings[:, : -self.steps])

    def linearise(
        self, values: Values, sensor_from_target: Floats, readings: Floats | None = None
    ) -> Linearisation:
        assert readings is not None
        frames = sensor_from_target.copy()
        by_step = np.kron(readings[:, None, -self.steps :], np.ones((1, 1, 3)))
        by_step = by_step * np.tile(frames[:, :3, :3], self.steps)
        frames[:, :3, 3] += by_step @ values[BLOCK]
        linear = self.inner.linearise(values, frames, readings[:, : -self.steps])
        own = np.broadcast_to(linear.by_own, (len(frames), *linear.by_own.shape[-2:]))
        return linear._replace(by_own=np.dstack([own, linear.by_twist[..., :3] @ by_step]))


def split(setup: Ints, steps: Sequence[Step]) -> Ints:
    """`setup`, where the rows before each step of the sensor have a new number below all others.

    So every number that was given still stands for where its sensor stood last.
    """
    setup = setup.copy()
    for row, part in sorted(steps, reverse=True):
        if part == "sensor":
            setup[:row][setup[:row] == setup[row]] = min(setup.min(), 0) - 1
    return setup


def with_steps(layout: Layout, rows: Rows, steps: Sequence[Step]) -> tuple[Layout, Rows]:
    """What to fit if these steps took place."""
    setups, places = np.unique(split(rows.setup, steps), return_inverse=True)
    before = [np.arange(len(places)) < row for row, part in steps if part == "marker"]
    if before:
        inner = layout.locator
        instrument = Remounted(inner.dimensions, inner, len(before), FREE * layout.size)
        layout = replace(layout, instrument=instrument)
    readings = np.column_stack([rows.readings, *before])
    return replace(layout, setups=len(setups)), rows._replace(readings=readings, setup=places)


def candidates(marginal: Marginal, least: float) -> list[Step]:
    """The steps that are worth a fit, if one must be `least` times the error.

    Both parts are tried at each place.
    """
    fit = marginal.fit
    layout = fit.estimate.layout
    count = len(fit.weights)
    parts: list[Part] = ["sensor", "marker"] if layout.instrument is layout.locator else ["sensor"]
    within = np.append(False, np.diff(fit.rows.setup) == 0)
    if not within.any():
        return []
    found = []
    likeliest = [_likeliest(marginal, part, within) for part in parts]
    if any(
        move.log_odds + log_prior(count) > WORTH_A_FIT
        and move.size > WORTH_A_FIT_SIZE * least * typical_error(fit)
        for move in likeliest
    ):
        found += [move.step for move in likeliest]
    # Rows that are set aside have no say in those odds, so look for where the residuals jump.
    doubted = fit.weights < DOUBTED
    if (doubted[1:] & doubted[:-1]).any():
        levels = np.log1p(marginal.lengths)
        before = np.arange(1, count)
        jumps = np.square(np.cumsum(levels - levels.mean())[:-1]) / (before * before[::-1])
        found += [Step(int((jumps * within[1:]).argmax()) + 1, part) for part in parts]
    return found


def log_prior(rows: int) -> float:
    return float(np.log(CHANCE / rows))


def _units(layout: Layout, part: Part) -> Floats:
    return np.repeat([layout.size, 1.0], 3)[: 6 if part == "sensor" else 3]


def _columns(marginal: Marginal, part: Part) -> Floats:
    """The Jacobian (n, k, 6 or 3) by a move in the units of `SIZES`."""
    layout = marginal.fit.estimate.layout
    slots = layout.slots["placements"][0] if part == "sensor" else layout.slots["target"][:3]
    return np.asarray(marginal.jacobian.rigid[:, :, slots] * _units(layout, part))


def _likeliest(marginal: Marginal, part: Part, allowed: Bools) -> Move:
    """Among the `allowed` rows, with its log odds against no step."""
    jacobian = _columns(marginal, part)
    columns = marginal.mixing @ jacobian
    blocks = marginal.inverse.T.reshape(*columns.shape[:2], -1)
    stepped = np.cumsum((columns.mT @ blocks)[::-1], axis=0)[::-1]
    precisions, axes = np.linalg.eigh(stepped @ stepped.mT)
    pulls = np.vecmat(stepped @ marginal.innovations, axes)
    variances = SIZES[:, None, None] ** 2
    gains = 1 + variances * np.maximum(precisions, 0.0)
    logs = (pulls**2 * variances / gains - np.log(gains)).sum(axis=2) / 2
    odds = np.where(allowed, logsumexp(logs, axis=0) - np.log(len(SIZES)), -np.inf)
    row = int(odds.argmax())
    change = axes[row] @ (pulls * variances / gains)[logs[:, row].argmax(), row]
    size = rms_length(min(jacobian[:row], jacobian[row:], key=len) @ change)
    return Move(Step(row, part), size, np.inf, odds[row])


def fitted_move(
    marginal: Marginal, steps: Sequence[Step], step: Step, setup: Ints, side: Ints
) -> Move:
    """Of a fit `with_steps`, whose rows have this `setup`. It is sized on the fit's rows `side`."""
    fit = marginal.fit
    estimate = fit.estimate
    layout = estimate.layout
    units = _units(layout, step.part)
    if step.part == "sensor":
        pair = setup[step.row - 1 : step.row + 1]
        earlier, later = estimate.frames[pair]
        moved = np.linalg.inv(earlier) @ later
        twist = np.array([moved[:3, 3], Rotation.from_matrix(moved[:3, :3]).as_rotvec()])
        change = (twist @ layout.bases[0].T).ravel()
        difference = np.kron([-1.0, 1.0], np.eye(6))
        both = fit.posterior.covariance(layout.slots["sensor"][pair].ravel())
        covariance = difference @ both @ difference.T
        wide = 2 * FREE**2
    else:
        place = [each for each in steps if each.part == "marker"].index(step)
        slots = layout.own[BLOCK].reshape(-1, 3)[place]
        change = estimate.values[slots]
        covariance = fit.posterior.covariance(slots)
        wide = FREE**2
    variances, axes = np.linalg.eigh(covariance / np.outer(units, units))
    # What the rows alone say. A direction that is held has no variance, and no say.
    precisions = np.maximum(1 / np.where(variances > 1e-18, variances, wide) - 1 / wide, 0.0)
    root = axes * np.sqrt(precisions)
    seen = change / units @ root
    # A sensor may shift without turning, which looks much like a step of the marker.
    sizes = np.array(list(product(SIZES, repeat=len(units) // 3))).repeat(3, axis=1)
    gains = np.eye(len(units)) + root.T * sizes[:, None] ** 2 @ root
    logs = np.linalg.solve(gains, seen) @ seen + np.linalg.slogdet(gains)[1]
    narrow = logsumexp(-logs / 2) - np.log(len(sizes))
    size = rms_length(_columns(marginal, step.part)[side] @ (change / units))
    doubt = layout.size * np.sqrt(variances[precisions > 0].sum())
    return Move(step, size, doubt, narrow + np.log1p(wide * precisions).sum() / 2)


def relocated(fit: Fit, rows: Rows, step: Step, window: range) -> Step:
    """At the row of `window` from which `rows`, from `with_steps`, suit the later state."""
    inside = rows.take(slice(window.start, window.stop))
    if isinstance(instrument := fit.estimate.layout.instrument, Remounted):
        own = rows.readings.shape[1] - instrument.steps
    else:
        own = rows.readings.shape[1]
    squares = []
    for like in (step.row - 1, step.row):
        readings = inside.readings.copy()
        readings[:, own:] = rows.readings[like, own:]
        state = inside._replace(readings=readings, setup=np.full(len(window), rows.setup[like]))
        squares += [np.square(fit.estimate.linearised(state).residual).sum(axis=1)]
    floor = 3 * np.median(np.minimum(*squares)) + 1e-18
    surplus = np.log((squares[0] + floor) / (squares[1] + floor))
    return step._replace(row=window.start + 1 + int(np.cumsum(surplus)[:-1].argmin()))


def as_mounted_now(fit: Fit, rows: Rows) -> Floats:
    """What `rows`, as `with_steps` gives them, would have read with the marker where it is now."""
    instrument = fit.estimate.layout.instrument
    if not isinstance(instrument, Remounted):
        return rows.readings
    readings = rows.readings[:, : -instrument.steps]
    now = rows._replace(readings=np.pad(readings, ((0, 0), (0, instrument.steps))))
    then, present = (fit.estimate.linearised(each).residual for each in (rows, now))
    return np.asarray(readings + then - present)
