"""What a masked array hides is missing, at every public door."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression

import armlearn
from armlearn import Learner
from armlearn.models import new_model
from armlearn.rig import make_env
from tests.problems import planar_tip

SQUARE = [(0, 1), (0, 1)]
X = np.random.default_rng(0).random((30, 2))
Y = planar_tip(X)


def hiding(values):
    masked = np.ma.array(values, copy=True)
    masked[(-1,) * masked.ndim] = np.ma.masked
    return masked


@pytest.mark.parametrize("name", ["loess", "mixture", "gp", "network", "chain"])
def test_models(name):
    model = new_model(name).fit(np.ma.array(X), np.ma.array(Y))
    assert_array_equal(model.predict(np.ma.array(X)), model.predict(X))
    for call in (
        lambda: model.predict(hiding(X)),
        lambda: model.score(X, hiding(Y)),
        lambda: model.solve(hiding(Y)),
        lambda: model.fit(hiding(X), Y),
        lambda: model.fit(X, hiding(Y)),
    ):
        with pytest.raises(ValueError, match="NaN"):
            call()


@pytest.mark.parametrize(
    "call",
    [
        lambda learner: learner.tell(hiding(X), Y),
        lambda learner: learner.tell(X, hiding(Y)),
        lambda learner: learner.tell(X, list(hiding(Y))),
        lambda learner: learner.tell(X, Y, approach=hiding(np.ones(X.shape, int))),
        lambda learner: learner.pick(hiding(X)),
        lambda learner: learner.rank(hiding(X)),
        lambda learner: learner.wants(hiding(X[0])),
        lambda learner: learner.predict(hiding(X)),
        lambda _: Learner(armlearn.Loess(), SQUARE, reference=hiding(X)),
        lambda _: Learner(armlearn.Loess(), hiding(SQUARE)),
    ],
)
def test_learner(call):
    learner = Learner(armlearn.Loess(), SQUARE)
    learner.tell(X[:9], Y[:9])
    with pytest.raises(armlearn.ArmlearnError, match="masked"):
        call(learner)


@pytest.mark.parametrize("labels", [[0, 1, 1], ["a", "b", "b"]])
def test_labels(labels):
    with pytest.raises(armlearn.ArmlearnError, match="label nan"):
        Learner(LogisticRegression(), SQUARE, strategy="margin").tell(X[:3], hiding(labels))


def test_what_a_users_functions_hide():
    def allowed(rows):
        return hiding(np.ones(len(rows), bool))

    assert 29 not in Learner(armlearn.Loess(), SQUARE, allowed=allowed).rank(X)
    learner = Learner(armlearn.Loess(), SQUARE, strategy=lambda _, rows, __: hiding(rows[:, 0]))
    learner.tell(X, Y)
    with pytest.raises(armlearn.ArmlearnError, match="NaN"):
        learner.ask()


def test_an_arm_does_not_go_to_a_hidden_angle():
    env = make_env("arm2d").unwrapped
    assert env.allowed(hiding(X)).tolist() == [True] * 29 + [False]
    env.reset(seed=0)
    with pytest.raises(armlearn.ArmlearnError):
        env.step(hiding(X[0]))
