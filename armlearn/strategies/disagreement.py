"""Measure where a committee disagrees most (Seung, Opper and Sompolinsky, 1992)."""

from typing import Any

import numpy as np

from armlearn.arrays import Floats
from armlearn.models.estimators import probabilities, spread
from armlearn.strategies.context import Context
from armlearn.strategies.uncertainty import entropy_of


def vote_entropy(model: Any, candidates: Floats, context: Context) -> Floats:
    """Entropy of the members' votes: the mean over members of −log(share that votes alike)."""
    votes = np.stack([member.predict(candidates) for member in context.committee()])
    information = -np.log(np.arange(1, len(votes) + 1) / len(votes))
    total = sum(information[(votes == vote).sum(axis=0, dtype=np.int16) - 1] for vote in votes)
    return np.asarray(total / len(votes))


def kl_divergence(model: Any, candidates: Floats, context: Context) -> Floats:
    """Mean divergence of the members from their mean, which is its entropy less theirs."""
    each = [probabilities(member, candidates) for member in context.committee()]
    own = sum(entropy_of(shares) for shares in each) / len(each)
    return entropy_of(sum(each[1:], each[0]) / len(each)) - own


def committee_variance(model: Any, candidates: Floats, context: Context) -> Floats:
    """Variance of the members' predictions, summed over outputs."""
    return np.asarray((spread(context.committee(), candidates)[1] ** 2).sum(axis=1))
