"""A learner that has been through pickle carries on as the original does."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from armlearn import Learner, Loess, strategies
from armlearn.models import MODELS as OUR_MODELS
from armlearn.models import new_model
from tests.problems import planar_tip
from tests.strategies.test_every_strategy import CLASSIFIERS, MODELS, PAIRS, SQUARE, labels


def rightmost(model, candidates, context):
    return candidates[:, 0]


def assert_copy_carries_on(learner, answer):
    X = np.random.default_rng(0).random((18, 2))
    learner.tell(X[:16], answer(X[:16]))
    learner.tell(X[16], None)
    learner.ask()
    copy = pickle.loads(pickle.dumps(learner))
    for each in (learner, copy):
        each.tell(X[17:], answer(X[17:]))
    assert_allclose(copy.ask(), learner.ask())


# Each strategy with the first model that suits it, and each model with its first strategy.
FIRST = {
    *{strategy: (name, strategy) for name, strategy in reversed(PAIRS)}.values(),
    *{name: (name, strategy) for name, strategy in reversed(PAIRS)}.values(),
}


@pytest.mark.parametrize(("name", "strategy"), sorted(FIRST))
def test_every_model_and_strategy(name, strategy):
    learner = Learner(MODELS[name], SQUARE, strategy=strategy, seed=0)
    assert_copy_carries_on(learner, labels if name in CLASSIFIERS else planar_tip)


@pytest.mark.parametrize("name", [name for name in OUR_MODELS if "-" in name])
def test_our_other_settings(name):
    assert_copy_carries_on(Learner(new_model(name), SQUARE, seed=0), planar_tip)


def test_a_users_wrapped_strategy_and_a_reference():
    strategy = strategies.diversity(strategies.density_weighted(rightmost))
    learner = Learner(Loess(), SQUARE, strategy=strategy, reference=np.eye(2), refine=True, seed=0)
    assert_copy_carries_on(learner, planar_tip)
