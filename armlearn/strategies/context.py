"""What a strategy is, and what it is given besides the model and the candidates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from armlearn.arrays import Floats
from armlearn.space import Space


@dataclass
class Context:
    """The learner's state. Our strategies only read its arrays; a user's gets copies."""

    reference: Floats
    """Inputs where accuracy matters, (r, d), in random order."""
    X: Floats
    """Measured inputs, (n, d)."""
    y: NDArray[Any]
    """Their outputs (n, k), or labels (n,)."""
    pending: Floats
    """Inputs chosen but not yet told, (p, d)."""
    space: Space
    rng: np.random.Generator
    committee: Callable[[], list[Any]]
    """Gives fitted members: the user's list of models, or bootstrap copies of the one model."""
    next_sobol: Callable[[], Floats]
    """Gives the point (d,) of the learner's Sobol sequence that is due for this choice."""

    @cached_property
    def typical_distance(self) -> float:
        """The RMS distance between two reference points on the unit cube, or else across it."""
        variance = (self.space.filled(self.reference).var(axis=0) / self.space.scale**2).sum()
        return float(np.sqrt(2 * variance if variance > 1e-24 else self.space.dimensions / 6))


Score = Callable[[Any, Floats, Context], Floats]


def _any_model(model: Any) -> bool:
    return True


@dataclass(frozen=True)
class Strategy:
    """A score, with what the learner must know to use it well."""

    score: Score
    suits: Callable[[Any], bool] = _any_model
    needs: Literal["nothing", "lookahead", "model", "committee"] = "model"
    """A baseline needs nothing; "lookahead" is an `ActiveModel`, which scores from no data.

    Both allow for pending inputs themselves, and so are scored again after each pick.
    """
    radius: float = 0.25
    """How far a pending input discounts its neighbours, in typical distances between inputs."""
    floor: float = 0.0
    """The score of a worthless candidate; discounts and weights scale what lies above it."""
    most_candidates: int | None = None
    """A costly score sees only a random sample of this size."""
    sequence: Literal["uniform", "sobol"] | None = None
    """`ask` then takes this sequence's next point instead of scoring."""
