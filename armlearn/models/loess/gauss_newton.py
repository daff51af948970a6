"""What a pass of leave-one-out errors says about better settings.

Settings are "logs" (d + 1,): the logarithms of each input's sharpness and of the ridge, each
over its usual value. With m rows they minimise m log(Σ error²) + logsᵀ `precision` logs, which
does not depend on the outputs' unit.
"""

from functools import cache

import numpy as np
from scipy.linalg.lapack import dposv

from armlearn.arrays import Floats
from armlearn.models.loess.leave_one_out import Sweep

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
    squares = np.vecdot(sweep.residuals, sweep.residuals)
    noise = squares / (1 + sweep.gains)
    if (large := noise.sum() * LARGE_ERROR / len(noise)) == 0:
        return sweep.logs, 0.0
    weights = trust(sweep.gains) / np.sqrt(1 + noise / large)
    # Each root alone, since the ratio can overflow.
    roots = np.sqrt(weights * weights.sum())[:, None] / (weights @ squares) ** 0.5
    precision = prior_precision(len(sweep.logs) - 1)
    jacobian = (roots[..., None] * sweep.jacobians).reshape(-1, len(precision))
    gradient = precision @ sweep.logs + (roots * sweep.residuals).ravel() @ jacobian
    step = dposv(precision + CURVATURE * (jacobian.T @ jacobian), -pace * gradient)[1]
    length = max(*map(abs, step[:-1].tolist()), abs(step[-1]) / RIDGE_PACE, LONGEST_STEP)
    logs = np.minimum(
        np.maximum(sweep.logs + step * (LONGEST_STEP / length), -LARGEST_LOG), LARGEST_LOG
    )
    return logs, float(gradient @ (sweep.logs - logs))


def trust(gains: Floats) -> Floats:
    """How much each row's leave-one-out error counts, from 0 to 1."""
    return DOUBTFUL_GAIN / (DOUBTFUL_GAIN + gains)
