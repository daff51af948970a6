"""Fit the process to all rows: its settings, then its basis, then its weights. All is scaled."""

import math

import numpy as np

from armlearn.arrays import Floats
from armlearn.models.gaussian_process.basis import Basis
from armlearn.models.gaussian_process.evidence import Hyperparameters, most_likely, settings_prior
from armlearn.models.gaussian_process.posterior import WeightPosterior, output_groups
from armlearn.models.rows import at_random

# Enough for the 3⁷ functions that make up a rigid arm with seven joints.
MAX_CENTRES = 2400
# Numbers in all the outputs' covariances together: 160 MB.
MAX_COVARIANCE_SIZE = 20_000_000
# The marginal likelihood costs the cube of its equations, so it sees a sample of the rows.
# It is twice the basis, so that noise can be told from signal, within these bounds.
FEWEST_EQUATIONS, MOST_EQUATIONS = 400, 1000
# The noise alone is then refined on this many rows.
NOISE_ROWS = 2000
MAX_NOISE_PASSES = 4
# With fewer rows the likelihood has several peaks, and a second search is cheap.
RESTART_ROWS = 60


def trained(
    X: Floats, Y: Floats, reference: Floats, revolute: bool, previous: WeightPosterior | None
) -> WeightPosterior:
    """The posterior given all rows. `previous` is one from nearly as many, if there is any."""
    usual = Hyperparameters.from_logs(
        settings_prior(X.shape[1], Y.shape[1], revolute)[0], X.shape[1], revolute
    )
    previous = previous or _first_guess(X, Y, usual)
    slopes = previous.slopes(X)
    size = previous.group_size
    equations = min(max(2 * size * len(previous.weights), FEWEST_EQUATIONS), MOST_EQUATIONS)
    rows = at_random(len(X), equations // size)
    starts = [previous.settings, usual] if len(X) < RESTART_ROWS else [previous.settings]
    settings = most_likely(starts, X[rows], Y[rows], slopes[rows], _varying_groups(Y, size))
    posterior = fitted(settings, X, Y, slopes, reference)
    if len(rows) == len(X):
        return posterior
    rows = at_random(len(X), NOISE_ROWS)
    for _ in range(MAX_NOISE_PASSES):
        before, settings = settings, posterior.refitted_noise(X[rows], Y[rows], slopes[rows])
        if _noise_change(before, settings, slopes[rows]) < 0.1:
            break
        slopes = posterior.slopes(X)
        posterior = fitted(settings, X, Y, slopes, reference)
    return posterior


def fitted(
    settings: Hyperparameters, X: Floats, Y: Floats, slopes: Floats, reference: Floats
) -> WeightPosterior:
    """The posterior for fixed settings, on a basis that covers `reference` and `X`."""
    noise = np.einsum("naa->na", settings.noise(slopes[:NOISE_ROWS], np.zeros(len(X[:NOISE_ROWS]))))
    # What the basis leaves out must be small beside the fit's own variance, about noise / rows.
    tolerance = (np.median(noise, axis=0) / settings.amplitudes).min() / (len(X) + 20)
    capacity = min(MAX_CENTRES, math.isqrt(MAX_COVARIANCE_SIZE // Y.shape[1]))
    basis = Basis.starting_at(X[0], settings.kernel, tolerance, capacity)
    return WeightPosterior.given(
        settings, basis.covering(np.concatenate([reference, X])), X, Y, slopes
    )


def _first_guess(X: Floats, Y: Floats, usual: Hyperparameters) -> WeightPosterior:
    """A fit to a sample with no noise on the inputs, since that needs the slopes of a fit."""
    rows = at_random(len(X), FEWEST_EQUATIONS)
    X, Y = X[rows], Y[rows]
    flat = np.zeros((*Y.shape, X.shape[1]))
    # Starting from much noise finds the broad trend, where a quiet start may chase the noise.
    noisy = usual._replace(variances=np.append(usual.variances[: X.shape[1]], [0.1] * Y.shape[1]))
    starts = [noisy, usual] if len(X) < RESTART_ROWS else [noisy]
    return fitted(most_likely(starts, X, Y, flat, _varying_groups(Y, 1)), X, Y, flat, X[:0])


def _varying_groups(Y: Floats, size: int) -> list[slice]:
    """A constant output would only pull the shared settings towards a flat function."""
    varies = np.abs(Y).max(axis=0) > 0
    groups = output_groups(len(varies), size if varies.all() else 1)
    return [group for group in groups if varies[group].all()]


def _noise_change(before: Hyperparameters, after: Hyperparameters, slopes: Floats) -> float:
    """The mean change in the logarithm of N's diagonal."""
    old, new = (settings.noise(slopes, np.zeros(len(slopes))) for settings in (before, after))
    return float(np.abs(np.log(np.einsum("naa->na", new) / np.einsum("naa->na", old))).mean())
