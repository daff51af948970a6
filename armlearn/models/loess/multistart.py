"""Settings that no small step would reach; `gauss_newton` defines the logs and their cost."""

import math
from functools import cached_property

import numpy as np

from armlearn.arrays import Floats, Ints
from armlearn.compiled import vector_kernel
from armlearn.models.loess.gauss_newton import prior_precision, trust
from armlearn.models.loess.leave_one_out import Sweep

# Trials, in turn: how many times sharper, and whether in all inputs or only the likeliest.
JUMPS = ((2.5, False), (2.5, True), (6.0, False))
# How much lower a trial's cost must be.
LEAD = 4.0
# A trial whose log squared error is this much higher on its first rows will not catch up.
HOPELESS, FIRST_LOOK = 0.2, 32


class Multistart:
    """Far sharper settings, each tried in turn on the first of a finished sweep's rows.

    A kernel that is much too wide takes the signal for noise, and no small step improves on it.
    The signal then shows as errors that agree between neighbours along some input.
    """

    def __init__(self, incumbent: Sweep, most_rows: int) -> None:
        self._incumbent = incumbent
        self._rows = incumbent.rows[:most_rows]
        # On few rows the search is all in one step, which has time for one trial.
        rows = len(self._rows)
        self._waiting = list(JUMPS) if rows > FIRST_LOOK else [JUMPS[rows % len(JUMPS)]]
        self._trial: Sweep | None = None
        self.winner: Floats | None = None

    def advance(self, count: int) -> bool:
        """Take about `count` more rows; true once a trial has won, or all have lost."""
        while count > 0 and (self._trial or self._waiting):
            trial = self._trial = self._trial or self._sharper(*self._waiting.pop(0))
            early = trial.done < FIRST_LOOK < len(self._rows)
            part = min(count, (FIRST_LOOK if early else len(self._rows)) - trial.done)
            count -= part
            if trial.advance(part):
                self._trial = None
                if self._wins(trial):
                    self.winner = trial.logs
                    return True
            elif trial.done == FIRST_LOOK and self._compare(trial)[0] < -HOPELESS:
                self._trial = None
        return not (self._trial or self._waiting)

    def _sharper(self, jump: float, all_inputs: bool) -> Sweep:
        incumbent = self._incumbent
        smoother, logs = incumbent.smoother, incumbent.logs.copy()
        chosen = slice(-1) if all_inputs else self._likeliest_input
        logs[chosen] = np.maximum(logs[chosen], 0) + math.log(jump)
        logs[-1] = min(logs[-1], 0)
        factors = np.exp(logs - incumbent.logs)
        sharper = smoother._replace(
            sharpness=smoother.sharpness * factors[:-1], ridge=smoother.ridge * factors[-1]
        )
        return Sweep(sharper, logs, self._rows)

    def _compare(self, trial: Sweep) -> tuple[float, float]:
        """Over its rows so far: the log of how much less its error is, and how many rows count."""
        incumbent = self._incumbent
        return _lead(trial.squares, trial.gains, incumbent.squares, incumbent.gains, trial.done)

    def _wins(self, trial: Sweep) -> bool:
        lead, counted = self._compare(trial)
        if 4 * counted < trial.done:
            return False
        own, other = trial.logs, self._incumbent.logs
        prior_cost = (own - other) @ prior_precision(len(own) - 1) @ (own + other)
        return bool(counted * lead > prior_cost + LEAD)

    @cached_property
    def _likeliest_input(self) -> int:
        """The input in whose order the residuals of neighbours agree most."""
        sweep = self._incumbent
        order = sweep.smoother.inputs[:, sweep.rows].argsort(axis=1, kind="stable")
        return _most_alike(sweep.residuals, sweep.gains, order, sweep.smoother.sharpness)


@vector_kernel
def _lead(
    squares: Floats, gains: Floats, other_squares: Floats, other_gains: Floats, count: int
) -> tuple[float, float]:
    own = other = counted = 0.0
    for m in range(count):
        weight = trust(max(gains[m], other_gains[m]))
        own += weight * squares[m]
        other += weight * other_squares[m]
        counted += weight
    return math.log(other) - math.log(own) if min(own, other) > 0 else -math.inf, counted


@vector_kernel
def _most_alike(residuals: Floats, gains: Floats, order: Ints, sharpness: Floats) -> int:
    best, most = 0, -math.inf
    for j in range(len(order)):
        agreement = 0.0
        for m in range(1, order.shape[1]):
            a, b = order[j, m - 1], order[j, m]
            for o in range(residuals.shape[1]):
                weight = math.sqrt(trust(gains[a]) * trust(gains[b]))
                agreement += weight * residuals[a, o] * residuals[b, o]
        if sharpness[j] > 0 and agreement > most:
            best, most = j, agreement
    return best
