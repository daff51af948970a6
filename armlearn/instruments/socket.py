"""Ball in socket, which needs no sensor."""

from dataclasses import dataclass, field

import numpy as np

from armlearn.arrays import Bools, Floats, Ints, spread
from armlearn.errors import InputError
from armlearn.instruments.base import Column, NamedFrame, Values
from armlearn.instruments.point import Point
from armlearn.kinematics.alignment import align

# In m: a ball that is farther from a socket's centre does not drop into it.
SEATED = 0.002
# Of the spacing. No URDF is off by more over so short a way.
WRONG_SPACING = 0.25


@dataclass(frozen=True)
class Socket(Point):
    """A reading is the number of the socket that holds a ball on the tool.

    The sockets stand in a row, `spacing` metres apart. Each placement of the row is a setup, whose
    frame has socket 0 at its origin and x along the row. `predict` gives the ball in that frame,
    and the residual is (number · spacing, 0, 0) minus the ball.
    """

    dimensions: int = field(default=3, init=False, repr=False)
    spacing: float = field()

    def __post_init__(self) -> None:
        if not 0 < self.spacing < np.inf:
            raise InputError(
                f"spacing is {self.spacing}; give the distance between the sockets in metres"
            )

    @property
    def columns(self) -> tuple[Column, ...]:
        return (Column("socket", ""),)

    @property
    def frame(self) -> NamedFrame:
        """Nothing tells how a placement is turned about its row."""
        return "base"

    def points(self, readings: Floats) -> Floats:
        return np.outer(readings, [self.spacing, 0.0, 0.0])

    def feasible(self, values: Values, sensor_from_target: Floats) -> Bools:
        """Whether the ball is in socket 0 or 1."""
        ball = self.predict(values, sensor_from_target)
        nearest = self.points((ball[:, :1] > self.spacing / 2).astype(float))
        return np.asarray(np.linalg.norm(ball - nearest, axis=1) < SEATED)

    def check(
        self, readings: Floats, setup: Ints, sensor_from_target: Floats | None = None
    ) -> None:
        """The spacing alone sets the arm's size, so a wrong one would stretch the whole model."""
        sockets = readings[:, 0]
        paired = [each for each in np.unique(setup) if np.ptp(sockets[setup == each])]
        if not paired:
            raise InputError(
                "no placement has postures in two sockets, and only their spacing gives the arm "
                "its size; seat the ball in both sockets without moving the pair"
            )
        if sensor_from_target is None:
            raise InputError("sockets can correct an arm but not find one; give its URDF")
        for placement in paired:
            own = setup == placement
            ends = sockets[own].min(), sockets[own].max()
            seated = [sensor_from_target[own & (sockets == end)] for end in ends]
            # A wrong spacing bends the first guess at the ball, so find it from one socket.
            most = max(seated, key=len)
            ball = np.append(align(most, np.zeros((len(most), 3))).offset, 1.0)
            first, last = (frames[:, :3] @ ball for frames in seated)
            apart = np.linalg.norm(np.median(first, axis=0) - np.median(last, axis=0))
            stated = np.ptp(ends) * self.spacing
            if abs(apart - stated) > WRONG_SPACING * stated + spread(first) + spread(last):
                raise InputError(
                    f"by the URDF, the sockets of placement {placement + 1} are about "
                    f"{1000 * apart:.1f} mm apart, not {1000 * stated:g} mm; check --spacing, "
                    "which is in mm (in Python, m), and that each file holds one socket's postures"
                )
