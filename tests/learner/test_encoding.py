"""Pools that are sparse, or hold gaps or categories."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import _safe_indexing as take

from armlearn import Learner, Loess
from armlearn.errors import InputError

CUBE = [(0, 1)] * 3
rng = np.random.default_rng(0)
X = rng.random((40, 3))
y = (X[:, 0] + X[:, 2] > 1).astype(int)
THIN = X * (X > 0.3)
GAPS = np.where(rng.random(X.shape) < 0.15, np.nan, X)
FRAME = pd.DataFrame({"a": X[:, 0], "b": GAPS[:, 1], "c": np.where(X[:, 2] > 0.5, "high", "low")})
FRAME.loc[[3, 30], "c"] = None


def imputing():
    return make_pipeline(SimpleImputer(), LogisticRegression())


def encoding(text=("c",), rest="impute"):
    rest = SimpleImputer() if rest == "impute" else rest
    columns = make_column_transformer((OneHotEncoder(), text), remainder=rest)
    return make_pipeline(columns, LogisticRegression())


CASES = {
    "csr": (LogisticRegression(), sparse.csr_matrix(THIN)),
    "csc": (imputing(), sparse.csc_array(THIN * np.sign(GAPS))),
    "gaps": (imputing(), GAPS),
    "tree": (DecisionTreeClassifier(min_samples_leaf=4, random_state=0), GAPS),
    "frame": (encoding(["c"]), FRAME),
    "dtype": (
        encoding(make_column_selector(dtype_include="category")),
        FRAME.astype({"c": "category"}),
    ),
    "objects": (encoding([2]), FRAME.to_numpy()),
    "text": (make_pipeline(OrdinalEncoder(), LogisticRegression()), np.where(X > 0.5, "u", "v")),
}


@pytest.mark.parametrize("case", CASES)
def test_the_learner_agrees_with_the_estimator_on_its_own(case):
    model, pool = CASES[case]
    learner = Learner(model, CUBE, strategy="margin", seed=0)
    assert len(learner.pick(pool, 2)) == 2
    learner.tell(take(pool, np.arange(20)), y[:20])
    learner = pickle.loads(pickle.dumps(learner))
    alone = clone(model).fit(take(pool, np.arange(20)), y[:20])
    assert_array_equal(learner.predict(pool), alone.predict(pool))
    assert_array_equal(learner.model.predict(pool), alone.predict(pool))

    doubt = -np.ptp(alone.predict_proba(pool), axis=1)
    order = learner.rank(pool)
    assert sorted(order) == list(range(20, 40))
    assert (np.diff(doubt[order]) < 1e-4).all()
    assert doubt[learner.pick(pool, 3)[0]] == doubt[order[0]]
    for row in order[[0, -1]]:
        wanted = learner.wants(take(pool, [row]), threshold=doubt[order[[0, -1]]].mean())
        assert wanted == (row == order[0])


@pytest.mark.parametrize(
    "strategy",
    ["sobol", "maximin", "vote_entropy", "model_change", "error_reduction", "density_weighted"],
)
def test_every_kind_of_strategy_uses_up_a_mixed_pool(strategy):
    learner, pool, used = Learner(encoding(["c"]), CUBE, strategy=strategy, seed=0), FRAME[:12], [3]
    learner.tell(pool.iloc[3], None)
    for count in (9, 2):
        rows = learner.pick(pool, count)
        learner.tell(pool.iloc[rows], y[rows])
        used += rows.tolist()
    assert sorted(used) == list(range(12))


@pytest.mark.parametrize("model", [encoding(["c"]), [encoding(["c"])] * 2])
def test_a_category_that_has_no_label_yet_gets_a_score(model):
    learner = Learner(model, CUBE, strategy="margin", seed=0)
    learner.tell(FRAME[:20], y[:20])
    assert len(learner.rank(FRAME[20:].assign(c="new"))) == 20
    learner.tell(FRAME.iloc[20, ::-1], y[20])
    assert learner.predict(FRAME.iloc[20]) == learner.predict(FRAME)[20]
    with pytest.raises(InputError, match="pick"):
        learner.ask()


@pytest.mark.parametrize(
    ("model", "good", "bad", "message"),
    [
        (LogisticRegression(), X, GAPS, "is NaN"),
        (Loess(), X, GAPS, "is NaN"),
        (make_pipeline(StandardScaler(), LogisticRegression()), X, GAPS, "an imputer"),
        (encoding(["c"], "passthrough"), FRAME.fillna({"b": 0}), FRAME, "column 1"),
        (encoding(["c"]), FRAME, FRAME.assign(a="0,5"), "column 0 of .* must be numbers"),
        (imputing(), GAPS, np.where(X > 0.9, np.inf, X), "is inf"),
        (imputing(), GAPS, sparse.csr_array(X[:, :2]), "has shape"),
    ],
)
def test_what_the_model_cannot_take_is_refused_and_changes_nothing(model, good, bad, message):
    learner = Learner(model, CUBE, strategy="random")
    learner.tell(good, y)
    before = learner.predict(good)
    for call in (learner.pick, learner.predict, lambda rows: learner.tell(rows, y)):
        with pytest.raises(InputError, match=message):
            call(bad)
    assert_array_equal(learner.predict(good), before)


def test_masked_inputs_are_gaps_to_an_imputer():
    masked = np.ma.array(np.nan_to_num(GAPS, nan=99), mask=np.isnan(GAPS))
    learner = Learner(imputing(), CUBE, strategy="margin")
    learner.tell(masked[:20], y[:20])
    assert_array_equal(learner.predict(masked), imputing().fit(GAPS[:20], y[:20]).predict(GAPS))
    assert sorted(learner.rank(masked)) == list(range(20, 40))
