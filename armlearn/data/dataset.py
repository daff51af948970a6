"""`Dataset`: the one container of measurements."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from armlearn.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Dataset:
    """n measured poses, in radians and metres."""

    joints: Floats  # (n, joints)
    tips: Floats  # (n, 2 or 3), in the sensor's frame
    lines: Ints  # (n,), in the file that holds the positions
    approach: Floats | None = None  # (n, joints): the sign of each joint's last move
    setup: Ints | None = None  # (n,): each setup has its own sensor frame
    # For ball in socket, `tips` lie along x, and each setup is a placement.
    socket: Ints | None = None  # (n,)
    files: NDArray[np.str_] | None = None  # (n,), where `lines` are in several

    def __len__(self) -> int:
        return len(self.joints)

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        arrays = {name: value[rows] for name, value in vars(self).items() if value is not None}
        return replace(self, **arrays)

    @property
    def latest_setup(self) -> int:
        return 0 if self.setup is None else int(self.setup.max())

    def in_latest_setup(self) -> Self:
        """The rows that agree with each other for a model that knows no sensor frames."""
        return self if self.setup is None else self[self.setup == self.latest_setup]

    def place(self, row: int) -> str:
        """Where the user finds this row."""
        return ("" if self.files is None else f"{self.files[row]}, ") + f"line {self.lines[row]}"
