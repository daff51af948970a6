"""Data frames: their columns are matched by name, not by position."""

from collections.abc import Sequence
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from armlearn.arrays import require_joint_order
from armlearn.errors import InputError


class Columns:
    """The first data frame that a learner accepts fixes the names and order of its columns.

    `joints` are the names that a model has for them already.
    """

    def __init__(self, joints: Sequence[str] = ()) -> None:
        self._joints = joints
        self.names: list[Any] | None = None
        self._frame_type: Any = None

    def remember(self, values: Any, one_row: bool = False) -> None:
        if self.names is not None:
            return
        # A series is a row of a frame, rather than a column, only if the caller says so.
        if one_row and hasattr(values, "to_frame") and hasattr(values, "keys"):
            named = all(isinstance(key, str) for key in values.keys())  # noqa: SIM118
            values = values.to_frame().T if named and len(values) > 1 else values
        if hasattr(values, "columns"):
            self.names, self._frame_type = list(values.columns), type(values)

    def ordered(self, values: Any, name: str) -> Any:
        """`values` in the remembered order, if it is a data frame or one row of one."""
        if self.names is None or not hasattr(values, "keys"):
            if self._joints:
                require_joint_order(values, self._joints, name)
            return values
        given = list(values.keys())
        if set(given) == set(self.names):
            return values if given == self.names else values[self.names]
        if hasattr(values, "columns") and max(len(given), len(self.names)) > 1:
            raise InputError(f"{name} has columns {given}; earlier ones were {self.names}")
        return values

    def restoring(self, model: Any) -> Any:
        """`model`, behind a step that restores the names if it selects columns itself."""
        parts = model.get_params().values() if isinstance(model, BaseEstimator) else ()
        if not any(isinstance(part, ColumnTransformer) for part in parts):
            return model

        # A closure, since cloning the pipeline would copy a bound method's names.
        def named(X: Any) -> Any:
            return X if self.names is None else self._frame_type(X, columns=self.names)

        return make_pipeline(FunctionTransformer(named), model)
