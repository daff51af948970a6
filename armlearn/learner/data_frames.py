"""Data frames: their columns are matched by name, not by position."""

from collections.abc import Container, Sequence
from typing import Any

from armlearn.arrays import require_joint_order
from armlearn.errors import InputError

# A pipeline may select its columns by these.
TEXT_DTYPES = ("category", "str", "string")


def as_frame(values: Any) -> Any:
    """A series with names as one row of a data frame; anything else as it is."""
    if hasattr(values, "to_frame") and hasattr(values, "keys"):
        named = all(isinstance(key, str) for key in values.keys())  # noqa: SIM118
        return values.to_frame().T.infer_objects() if named and len(values) > 1 else values
    return values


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
        values = as_frame(values) if one_row else values
        if hasattr(values, "columns"):
            self.names, self._frame_type = list(values.columns), type(values)
            self._dtypes = [
                str(kind) if str(kind) in TEXT_DTYPES else "object"
                for kind in getattr(values, "dtypes", ())
            ]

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

    def framed(self, table: Any, text: Container[int]) -> Any:
        """`table` as a data frame, if the user's are; the columns `text` keep their first dtype."""
        if self.names is None:
            return table
        frame = self._frame_type(table, columns=self.names)
        kinds = [kind if j in text else "float64" for j, kind in enumerate(self._dtypes)]
        return frame.astype(dict(zip(self.names, kinds, strict=True))) if text else frame
