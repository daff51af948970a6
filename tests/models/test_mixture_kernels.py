"""The mixture's kernels against plain NumPy, and its closed forms against refitting."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist
from scipy.special import softmax
from scipy.stats import multivariate_normal, norm

from armlearn.models.mixture.anchors import farthest_rows, spare_anchor
from armlearn.models.mixture.blend import blended_mean, blended_variance, left_out_errors
from armlearn.models.mixture.components import Components, Prior
from armlearn.models.mixture.monomials import monomials, shares, weighted_sums
from armlearn.models.mixture.prior_tuning import LEAST_DOUBT, STEP, PriorTuning
from armlearn.models.mixture.scoring import Scorer

COMPONENTS = 5


class Case:
    """A small mixture with known responsibilities."""

    def __init__(self, d, k):
        self.d, self.rng = d, np.random.default_rng(d)
        self.X = self.inputs(40)
        self.Y = np.sin(3 * self.X @ self.rng.normal(size=(d, k)))
        self.Y += self.rng.normal(0, 0.1, self.Y.shape)
        self.terms = monomials(np.hstack([self.X, self.Y]), d)
        self.anchors = self.X[:COMPONENTS].copy()
        self.weights = softmax(-8 * cdist(self.anchors, self.X, "sqeuclidean"), axis=0)
        inputs, ridge = self.rng.uniform(0.01, 0.1, (2, d))
        self.prior = Prior(2.0, inputs, 0.3, ridge, self.rng.normal(size=(k, d)), 0.5)
        self.unpenalised = self.prior._replace(ridge=np.zeros(d))

    def inputs(self, count):
        return self.rng.uniform(-0.5, 0.5, (count, self.d))

    def estimate(self, weights, prior, stretch=1.0):
        return Components.estimate(
            weights @ self.terms.T, self.anchors, prior, stretch * np.ones(self.d)
        )


@pytest.fixture(params=[(1, 1), (2, 2), (4, 3)], ids=str)
def case(request):
    return Case(*request.param)


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def plain_plane(X, Y, weights, prior):
    """Ridge regression: coefficients (p, k), residual sums (k,) and the inverse normal matrix."""
    U, ridge = with_ones(X), np.diag([0, *prior.ridge])
    inverse = np.linalg.inv(U.T * weights @ U + ridge)
    plane = inverse @ (U.T * weights @ Y + ridge @ with_ones(prior.slopes).T)
    return plane, weights @ (Y - U @ plane) ** 2, inverse


def plain_moments(X, weights):
    mean = np.average(X, axis=0, weights=weights)
    return mean, (X - mean).T * weights @ (X - mean)


def papers_variance(X, weights, residuals, queries):
    """(s² / n)(1 + q(x)) of one component, from its mean and covariance."""
    n, (mean, scatter) = weights.sum(), plain_moments(X, weights)
    q = np.vecdot((queries - mean) @ np.linalg.inv(scatter / n), queries - mean)
    return residuals / n / n * (1 + q)


def test_monomials(case):
    U = with_ones(case.X)
    products = np.einsum("na,nb->abn", np.hstack([U, case.Y]), U).reshape(-1, len(U))
    assert_allclose(case.terms, np.vstack([products, case.Y.T**2]))


@pytest.mark.parametrize("power", [1, 2])
def test_weighted_sums_over_several_chunks(case, power):
    points, fit = case.inputs(700), case.estimate(case.weights, case.prior)
    terms = monomials(points, case.d)
    expected = softmax(fit.log_gates @ terms, axis=0) ** power @ terms.T
    assert_allclose(weighted_sums(fit.log_gates, points, case.d, power), expected, atol=1e-9)


def test_shares_of_a_far_point_go_to_one_component(case):
    fit = case.estimate(case.weights, case.prior)
    gates = shares(fit.log_gates, monomials(np.full((1, case.d), 1e5), case.d))
    assert sorted(gates[:, 0]) == [0, 0, 0, 0, 1]


def test_components_match_textbook_densities(case):
    X, Y, prior, stretch = case.X, case.Y, case.prior, case.rng.uniform(0.8, 1.2, case.d)
    fit, U = case.estimate(case.weights, prior, stretch), with_ones(X)
    log_gates, log_outputs = [], []
    for i, weights in enumerate(case.weights):
        n, (mean, scatter) = weights.sum(), plain_moments(X, weights)
        plane, residuals, inverse = plain_plane(X, Y, weights, prior)
        assert_allclose(fit.planes[i], plane.T, atol=1e-9)
        assert_allclose(fit.residuals[i], residuals)
        assert_allclose(fit.leverage[i], inverse.ravel(), atol=1e-9)
        centre = np.average([mean, case.anchors[i]], axis=0, weights=[n, prior.anchor_rows])
        covariance = (scatter + np.diag(prior.inputs)) / (n + prior.rows)
        log_gates.append(
            multivariate_normal.logpdf(X, centre, covariance * np.outer(stretch, stretch))
        )
        deviation = np.sqrt((residuals + prior.output) / (n + prior.rows))
        log_outputs.append(norm.logpdf(Y, U @ plane, deviation).sum(axis=1))
    joint = np.add(log_gates, log_outputs)
    assert_allclose(shares(fit.log_gates, case.terms), softmax(log_gates, axis=0), atol=1e-9)
    assert_allclose(shares(fit.log_joint, case.terms), softmax(joint, axis=0), atol=1e-9)


def test_blend_is_the_papers_mean_and_variance(case):
    fit, queries = case.estimate(case.weights, case.unpenalised), case.inputs(9)
    terms = monomials(queries, case.d)
    gates, mean, variance = shares(fit.log_gates, terms), 0, 0
    for h, weights in zip(gates, case.weights, strict=True):
        plane, residuals, _ = plain_plane(case.X, case.Y, weights, case.unpenalised)
        mean += h * (with_ones(queries) @ plane).T
        variance += h**2 * papers_variance(case.X, weights, residuals[:, None], queries)
    noise = fit.residuals / fit.support[:, None]
    assert_allclose(blended_mean(fit.planes, gates, terms), mean)
    assert_allclose(blended_variance(noise, fit.leverage, gates, terms), variance)


def test_variance_drop_equals_adding_the_point_and_refitting(case):
    prior, reference, candidates = case.unpenalised, case.inputs(30), case.inputs(6)
    fit = case.estimate(case.weights, prior)
    gates = shares(fit.log_gates, monomials(reference, case.d))
    joining = shares(fit.log_gates, monomials(candidates, case.d))
    expected = np.zeros(len(candidates))
    for i, weights in enumerate(case.weights):
        plane, residuals, _ = plain_plane(case.X, case.Y, weights, prior)
        before = papers_variance(case.X, weights, residuals.sum(), reference)
        for j, x in enumerate(candidates):
            # The result is quadratic in the output, so one deviation each way gives its mean.
            for sign in (-1, 1):
                y = with_ones([x]) @ plane + sign * np.sqrt(residuals / weights.sum())
                X, Y = np.vstack([case.X, x]), np.vstack([case.Y, y])
                more = np.append(weights, joining[i, j])
                after = papers_variance(X, more, plain_plane(X, Y, more, prior)[1].sum(), reference)
                expected[j] += np.mean(gates[i] ** 2 * (before - after)) / 2
    scorer = Scorer.over(reference, fit, fit.residuals.sum(axis=1) / fit.support)
    assert_allclose(scorer.variance_drop(monomials(candidates, case.d)), expected, rtol=1e-6)


def test_left_out_error_equals_refitting_without_the_row(case):
    shared_by = case.estimate(case.weights, case.prior)
    weights = shares(shared_by.log_joint, case.terms)
    fit = case.estimate(weights, case.prior)
    errors = left_out_errors(fit, weights, case.terms, case.Y.var(axis=0))
    for row, u in enumerate(with_ones(case.X)):
        others = weights * (np.arange(len(case.X)) != row)
        guesses, trust = [], []
        for h, share, rest in zip(errors.gates[:, row], weights[:, row], others, strict=True):
            plane, _, inverse = plain_plane(case.X, case.Y, rest, case.prior)
            guesses.append(u @ plane)
            # A plane that leaned on the row counts for less without it.
            trust.append(h / (1 + share * u @ inverse @ u))
        miss = case.Y[row] - np.average(guesses, axis=0, weights=trust)
        assert_allclose(errors.squares[:, row], miss**2, atol=1e-9)


def test_a_row_with_a_component_to_itself_is_not_taken_as_predicted(case):
    terms, spread = case.terms[:, :1].copy(), case.Y.var(axis=0)
    fit = Components.estimate(terms.T.copy(), case.anchors[:1], case.prior, np.ones(case.d))
    errors = left_out_errors(fit, np.ones((1, 1)), terms, spread)
    assert_allclose(errors.squares[:, 0], spread, rtol=1e-3)


def test_a_step_follows_the_trials_gain_in_standard_errors():
    errors, trial_errors = np.random.default_rng(0).random((2, 3, 20))
    typical = (errors.sum() + trial_errors.sum()) / 20
    gains = np.log((errors.sum(axis=0) + typical) / (trial_errors.sum(axis=0) + typical))
    evidence = gains.sum() / (np.linalg.norm(gains) + 20 * LEAST_DOUBT)
    start, change = PriorTuning(np.zeros(3), 2), np.array([1.0, -0.5, 0.0])
    stepped = start.stepped(change, errors, trial_errors, 2.0)
    assert_allclose(stepped.logs, 2 * STEP * evidence * change)
    assert not start.stepped(change, 0 * errors, 0 * errors, 2.0).logs.any()


def test_seeds_are_the_farthest_rows(case):
    weights, taken = case.prior.inputs, case.anchors
    for row in farthest_rows(np.hstack([case.X, case.Y]), case.anchors, weights, 6):
        assert row == cdist(case.X, taken, "sqeuclidean", w=weights).min(axis=1).argmax()
        taken = np.vstack([taken, case.X[row]])


def test_an_anchor_is_spare_only_beside_another(case):
    weights = np.ones(case.d)
    spread_out = case.X[farthest_rows(case.X, case.X[:0], weights, 6)]
    assert spare_anchor(case.X, spread_out, weights) is None
    crowded = np.vstack([spread_out, spread_out[2] + pdist(spread_out).min() / 100])
    assert spare_anchor(case.X, crowded, weights) == 6
