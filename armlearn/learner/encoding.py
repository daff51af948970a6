"""Rows that are not all numbers, for the estimators that can take them.

The learner keeps every row as floats: a gap is NaN, and a category its number, in order of first
appearance. A first step in the pipeline turns those back into what the user gave.
"""

import warnings
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder
from sklearn.utils import _safe_indexing

from armlearn.arrays import Floats, finite_rows, unmasked
from armlearn.errors import InputError
from armlearn.learner.data_frames import Columns, as_frame
from armlearn.models.committee import Committee
from armlearn.models.estimators import may_take_gaps

# A pool holds categories that no labelled row has yet, and they must still get a score.
UNSEEN: dict[type, dict[str, Any]] = {
    OneHotEncoder: {"handle_unknown": "ignore"},
    OrdinalEncoder: {"handle_unknown": "use_encoded_value", "unknown_value": -1},
}
TRIAL_ROWS = 10


class Encoding:
    """The door for a learner's inputs. `model` is the given one, ready for the rows as kept."""

    def __init__(self, model: Any, dimensions: int) -> None:
        self.columns = Columns(getattr(model, "joint_names", ()))
        self.categories: dict[int, dict[Any, int]] = {}
        """For each column of text, the number of each value."""
        self._dimensions = dimensions
        self._takes_text = False
        self._had_numbers = np.zeros(dimensions, bool)
        self._tried = np.zeros(dimensions, bool)
        self.takes_gaps = all(map(may_take_gaps, getattr(model, "members", [model])))
        self.model = self._restoring(model)

    def rows(self, values: Any, name: str) -> Floats:
        """One row or many, checked and dense, (n, d)."""
        table = self.table(values, name)
        dense = table.toarray() if hasattr(table, "toarray") else table
        return finite_rows(dense, self._dimensions, name, gaps=self.takes_gaps)

    def table(self, values: Any, name: str) -> Any:
        """`values` in order, with numbers for any text. Numbers are neither checked nor copied."""
        values = unmasked(self.columns.ordered(values, name))
        if not self.takes_gaps:
            return values
        if issparse(values):
            given = table = values.reshape(-1, values.shape[-1]).tocsr()
        else:
            table = np.atleast_2d(np.asarray(values, None if hasattr(values, "shape") else object))
            table = table.reshape(-1, 1) if self._dimensions == 1 else table
            given = frame if hasattr(frame := as_frame(values), "columns") else table
        if table.shape[1:] != (self._dimensions,) or table.shape[0] == 0:
            return values
        categories = {column: dict(known) for column, known in self.categories.items()}
        if categories or table.dtype.kind not in "biuf":
            table = self._numbered(table.astype(object), categories, name)
        odd = np.isnan(np.ravel(table.sum(axis=0)))
        odd[list(categories)] = True
        for column in np.flatnonzero(odd & ~self._tried).tolist():
            self._require_model_takes(given, table[:, [column]], column, name)
        self._tried |= odd
        self._had_numbers |= ~odd
        self.categories = categories
        return table

    def __call__(self, X: Any) -> Any:
        """The rows `X` as the user would give them. The user's own pass through."""
        if not isinstance(X, np.ndarray) or X.dtype != np.float64:
            return X
        table = X.astype(object) if self.categories else X
        for column, known in self.categories.items():
            # Points drawn from the space stand for the nearest category.
            numbers = np.nan_to_num(np.rint(X[:, column]).clip(0, len(known) - 1), nan=-1)
            table[:, column] = np.array([*known, np.nan], object)[numbers.astype(int)]
        return self.columns.framed(table, self.categories)

    def __sklearn_clone__(self) -> Self:
        """Every copy of the model must know the names and categories that turn up later."""
        return self

    def _restoring(self, model: Any) -> Any:
        """`model`, behind this encoding if it selects columns or encodes categories itself."""
        if isinstance(model, Committee):
            return model.set_params(members=list(map(self._restoring, model.members)))
        parts = model.get_params().values() if isinstance(model, BaseEstimator) else ()
        if not any(isinstance(p, ColumnTransformer) or hasattr(p, "categories") for p in parts):
            return model
        for part in parts:
            if type(part) in UNSEEN and part.handle_unknown == "error":
                part.set_params(**UNSEEN[type(part)])
        self._takes_text = True
        steps = model.steps if isinstance(model, Pipeline) else [("model", model)]
        return Pipeline([("as_given", FunctionTransformer(self)), *steps])

    def _numbered(self, cells: Any, categories: dict[int, dict[Any, int]], name: str) -> Floats:
        """Adds to `categories` those that are new."""
        numbers = np.empty(cells.shape)
        for column, values in enumerate(cells.T):
            kinds = set(map(type, values))
            text = any(issubclass(kind, str) for kind in kinds)
            if text and self._takes_text and not self._had_numbers[column]:
                categories.setdefault(column, {})
            try:
                if (known := categories.get(column)) is not None:
                    values = [v if _is_gap(v) else known.setdefault(v, len(known)) for v in values]
                plain = kinds <= {float, int}
                numbers[:, column] = (
                    values if plain else [np.nan if _is_gap(v) else v for v in values]
                )
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"column {column} of {name} must be numbers: {error}. Text needs a column of "
                    "its own, and a pipeline that encodes it"
                ) from None
        return numbers

    def _require_model_takes(self, given: Any, numbers: Any, column: int, name: str) -> None:
        """Fit a copy to a few rows, since no tag says which columns are filled or encoded."""
        gaps = np.isnan(np.ravel(numbers.sum(axis=1)))
        rows = np.resize(np.argsort(~gaps, kind="stable"), TRIAL_ROWS)
        for member in getattr(self.model, "members", [self.model]):
            try:
                with warnings.catch_warnings(action="ignore"):
                    clone(member).fit(_safe_indexing(given, rows), np.arange(TRIAL_ROWS) % 2)
            except ValueError as error:
                # Other errors come of the made-up sample.
                if "NaN" in (cause := str(error).partition("\n")[0]) or "convert" in cause:
                    raise InputError(
                        f"{name} holds gaps or text, first in column {column}, that the model "
                        f"cannot take ({cause}); give its pipeline an imputer or an encoder"
                    ) from None


def _is_gap(value: object) -> bool:
    """None, NaN or pandas' NA."""
    return not isinstance(value, str) and str(value) in ("None", "nan", "<NA>")
