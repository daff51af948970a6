"""One hidden layer of tanh units and a linear output, in scaled coordinates."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from armlearn.arrays import Floats
from armlearn.compiled import kernel, vector_kernel
from armlearn.models.numerics import fast_exp


class Layers(NamedTuple):
    """Weights `hidden` (h, d + 1) and `output` (k, h + 1); each row ends with its bias."""

    hidden: Floats
    output: Floats

    @classmethod
    def drawn(cls, inputs: int, units: int, outputs: int, rng: np.random.Generator) -> Self:
        """A start whose units bend at places all over the inputs' range."""
        hidden = rng.normal(size=(units, inputs + 1))
        hidden[:, :-1] *= 1.4 / np.sqrt(inputs)
        return cls(hidden, 0.1 * rng.normal(size=(outputs, units + 1)))

    @property
    def size(self) -> int:
        return self.hidden.size + self.output.size

    def flat(self) -> Floats:
        """All the weights (p,), in the order of the Jacobian's columns."""
        return np.concatenate([self.hidden.ravel(), self.output.ravel()])

    def moved(self, step: Floats) -> Self:
        split = self.hidden.size
        return type(self)(
            self.hidden + step[:split].reshape(self.hidden.shape),
            self.output + step[split:].reshape(self.output.shape),
        )

    def __call__(self, X: Floats) -> Floats:
        return self.with_backward(X)[0]

    def slopes(self, X: Floats) -> Floats:
        """The outputs' derivatives by the inputs, (n, k, d)."""
        paths = self.output[:, :-1].T[:, :, None] * self.hidden[:, None, :-1]
        slopes = (1 - self._activity(X) ** 2) @ paths.reshape(len(paths), -1)
        return slopes.reshape(len(X), *paths.shape[1:])

    def jacobians(self, X: Floats) -> Floats:
        """The outputs' derivatives by the weights, (n, k, p)."""
        jacobians = np.zeros((len(X), len(self.output), self.size))
        _fill_jacobians(X, self._activity(X), self.output, jacobians)
        return jacobians

    def with_backward(self, X: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The outputs (n, k), and a function from `pulls` (n, k) on them to Σ Jᵀ `pulls`, (p,)."""
        activity = self._activity(X)

        def backward(pulls: Floats) -> Floats:
            inner = pulls @ self.output[:, :-1] * (1 - activity**2)
            ones = np.ones(len(X))
            pairs = (inner, X), (pulls, activity)
            return Layers(*(np.column_stack([a.T @ b, ones @ a]) for a, b in pairs)).flat()

        return activity @ self.output[:, :-1].T + self.output[:, -1], backward

    def _activity(self, X: Floats) -> Floats:
        activity: Floats = X @ self.hidden[:, :-1].T
        activity += self.hidden[:, -1]
        _tanh(activity.reshape(-1))
        return activity


@vector_kernel
def _tanh(values: Floats) -> None:
    """In place, and several times quicker than NumPy's."""
    for i in range(len(values)):
        values[i] = 1 - 2 / (fast_exp(2 * values[i]) + 1)


@kernel
def _fill_jacobians(X: Floats, activity: Floats, output: Floats, jacobians: Floats) -> None:
    inputs, units = X.shape[1], activity.shape[1]
    for row in range(len(X)):
        for o in range(len(output)):
            own = units * (inputs + 1) + o * (units + 1)
            for unit in range(units):
                pull = output[o, unit] * (1 - activity[row, unit] ** 2)
                for j in range(inputs):
                    jacobians[row, o, unit * (inputs + 1) + j] = pull * X[row, j]
                jacobians[row, o, unit * (inputs + 1) + inputs] = pull
                jacobians[row, o, own + unit] = activity[row, unit]
            jacobians[row, o, own + units] = 1.0
