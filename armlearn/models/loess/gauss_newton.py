"""What a pass of leave-one-out errors says about better settings.

Settings are "logs" (d + 1,): the logarithms of each input's sharpness and of the ridge, each
over its usual value. With m rows they minimise m log(Σ error²) + logsᵀ `precision` logs, which
does not depend on the outputs' unit.
"""

import math
from functools import cache

import numpy as np

from armlearn.arrays import Floats
from armlearn.compiled import inner_kernel, vector_kernel
from armlearn.models.loess.leave_one_out import Sweep
from armlearn.models.numerics import cholesky_factor, cholesky_solve

# The prior's standard deviations, for all inputs together, for each on its own, and for the ridge.
SIZE_SPREAD, RATIO_SPREAD, RIDGE_SPREAD = 1.0, 1.0, 1.0
LONGEST_STEP = 0.4
# The error changes about as the ridge does, but as the fourth power of the sharpness.
RIDGE_PACE = 4.0
LARGEST_LOG = 12.0
# Gauss-Newton sees all the curvature of the variance, but only half that of the squared bias.
CURVATURE = 1.4
# A row counts half at this `error_gain`: leaving it out opened a gap that the real fit lacks.
DOUBTFUL_GAIN = 3.0
# Beyond this many mean squared errors a row counts less, so no noisy corner rules the rest.
LARGE_ERROR = 1.5


@cache
def prior_precision(d: int) -> Floats:
    covariance = np.diag([RATIO_SPREAD**2] * d + [RIDGE_SPREAD**2])
    covariance[:d, :d] += SIZE_SPREAD**2
    return np.linalg.inv(covariance)


def newton_step(sweep: Sweep, pace: float) -> tuple[Floats, float]:
    """The logs after `pace` times a Gauss-Newton step, and about how much lower their cost is."""
    logs = sweep.logs.copy()
    precision = prior_precision(len(logs) - 1)
    rows = sweep.residuals, sweep.squares, sweep.gains, sweep.jacobians
    return logs, _descend(logs, precision @ logs, precision.copy(), pace, *rows)


@vector_kernel
def _descend(
    logs: Floats,
    gradient: Floats,
    curvature: Floats,
    pace: float,
    residuals: Floats,
    squares: Floats,
    gains: Floats,
    jacobians: Floats,
) -> float:
    """Add the errors' part to the prior's `gradient` and `curvature`, and step `logs` in place."""
    count, k, size = jacobians.shape
    large = counted = total = gain = 0.0
    for m in range(count):
        large += squares[m] / (1 + gains[m]) * (LARGE_ERROR / count)
    if large == 0:
        return 0.0
    weights = np.zeros(count)
    for m in range(count):
        weights[m] = trust(gains[m]) / math.sqrt(1 + squares[m] / (1 + gains[m]) / large)
        counted += weights[m]
        total += weights[m] * squares[m]
    for m in range(count):
        # Each root alone, since the ratio can overflow.
        root = math.sqrt(weights[m] * counted) / math.sqrt(total)
        for o in range(k):
            for a in range(size):
                gradient[a] += (root * jacobians[m, o, a]) * (root * residuals[m, o])
                for b in range(a + 1):
                    curvature[a, b] += (
                        CURVATURE * (root * jacobians[m, o, a]) * (root * jacobians[m, o, b])
                    )
    step = gradient.copy()
    cholesky_factor(curvature, size)
    cholesky_solve(curvature, step, size)
    for a in range(size):
        pace = min(pace, LONGEST_STEP * (RIDGE_PACE if a == size - 1 else 1.0) / abs(step[a]))
    for a in range(size):
        moved = min(max(logs[a] - pace * step[a], -LARGEST_LOG), LARGEST_LOG)
        gain += gradient[a] * (logs[a] - moved)
        logs[a] = moved
    return gain


@inner_kernel
def trust(gain: float) -> float:
    """How much a row's leave-one-out error counts, from 0 to 1."""
    return DOUBTFUL_GAIN / (DOUBTFUL_GAIN + gain)
