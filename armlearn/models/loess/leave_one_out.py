"""Leave-one-out errors, with their exact derivatives by the settings.

The settings are the logarithms of each input's sharpness and, last, of the ridge. One local fit
gives all d + 1 derivatives, where finite differences would need 2d + 2 more.
"""

import numpy as np

from armlearn.arrays import Floats, Ints
from armlearn.compiled import inner_kernel, vector_kernel
from armlearn.models.loess.local_fit import (
    FARTHEST,
    LAST_WEIGHT,
    LocalFit,
    Smoother,
    error_gain,
    find_residuals,
    fit_at,
    new_fit,
)
from armlearn.models.loess.products import linear_forms
from armlearn.models.numerics import cholesky_solve


@inner_kernel
def _derivatives(
    smoother: Smoother, fit: LocalFit, count: int, row: int, first_row: Floats, out: Floats
) -> None:
    """Set `out[o, :d + 1]` to the derivatives of output o's prediction; `row` is the nearest."""
    pairs, monomials, residuals = smoother.pairs, fit.monomials, fit.residuals
    weights, pulls = fit.weights, fit.scratch
    d, k = len(smoother.inputs), len(smoother.outputs)
    find_residuals(fit, k, count)
    linear_forms(first_row, monomials, count, pulls)
    for o in range(k):
        # A row moves the prediction by aᵀf times its residual, per unit of its weight.
        for j in range(d):
            anchor = (smoother.inputs[j, row] - fit.centre[j]) * smoother.sharpness[j]
            total = 0.0
            for i in range(count):
                change = anchor * anchor - monomials[1 + j, i] * monomials[1 + j, i]
                total += change * (weights[i] + LAST_WEIGHT) * pulls[i] * residuals[o, i]
            out[o, j] = 2 * total
        # A sharper input makes its monomials larger, which weakens the ridge on them.
        out[o, d] = 0.0
        for t in range(d + len(pairs)):
            shrinkage = smoother.ridge * first_row[1 + t] * fit.coefficients[o, 1 + t]
            out[o, d] -= shrinkage
            if t < d:
                out[o, t] += 2 * shrinkage
            else:
                out[o, pairs[t - d, 0]] += 2 * shrinkage
                out[o, pairs[t - d, 1]] += 2 * shrinkage


@vector_kernel
def leave_out(
    smoother: Smoother,
    rows: Ints,
    residuals: Floats,
    squares: Floats,
    gains: Floats,
    jacobians: Floats,
) -> None:
    """Predict each of `rows` (m,) from the other poses.

    Sets prediction less measurement (m, k), its squared length (m,), `error_gain` (m,) and the
    derivatives (m, k, d + 1). A row that no other pose is near gets only an infinite gain.
    """
    fit = new_fit(smoother)
    d, outputs = len(smoother.inputs), smoother.outputs
    point, first_row = np.zeros(d), np.zeros(len(fit.factor))
    for m in range(len(rows)):
        for j in range(d):
            point[j] = smoother.inputs[j, rows[m]]
        count, nearest, gap = fit_at(smoother, point, True, fit)
        if gap > FARTHEST:
            gains[m] = np.inf
            continue
        for o in range(len(outputs)):
            residuals[m, o] = outputs[o, nearest] - outputs[o, rows[m]] + fit.coefficients[o, 0]
            squares[m] += residuals[m, o] ** 2
        for t in range(len(first_row)):
            first_row[t] = t == 0
        cholesky_solve(fit.factor, first_row, 1 + d + len(smoother.pairs))
        gains[m] = error_gain(smoother, fit, count, first_row)
        _derivatives(smoother, fit, count, nearest, first_row, jacobians[m])


class Sweep:
    """One pass of `leave_out` over `rows`, which may be spread over several steps."""

    def __init__(self, smoother: Smoother, logs: Floats, rows: Ints) -> None:
        self.smoother, self.logs, self.rows = smoother, logs, rows
        self.residuals = np.zeros((len(rows), len(smoother.outputs)))
        self.squares = np.zeros(len(rows))
        self.gains = np.zeros(len(rows))
        self.jacobians = np.zeros((*self.residuals.shape, len(logs)))
        self.done = 0

    def advance(self, count: int) -> bool:
        """Take `count` more rows; true once all are done."""
        part = slice(self.done, self.done + count)
        leave_out(
            self.smoother,
            self.rows[part],
            self.residuals[part],
            self.squares[part],
            self.gains[part],
            self.jacobians[part],
        )
        self.done = min(self.done + count, len(self.rows))
        return self.done >= len(self.rows)

    def pooled_noise(self) -> Floats:
        """s₀² (k,): the errors less the part that is the fit's own."""
        if usable := np.count_nonzero(self.gains < np.inf):
            return np.asarray(1 / (1 + self.gains) @ self.residuals**2 / usable)
        outputs = self.smoother.outputs
        # One measurement gives no scale but its own size.
        return np.asarray(outputs.var(axis=1) if outputs.shape[1] > 1 else outputs[:, 0] ** 2)
