"""A hobby-servo arm as its owner's own code wants it: link lengths, and pulses for angles."""

from collections.abc import Sequence

import numpy as np

from armlearn.arrays import Floats
from armlearn.data.tables.writer import Cell, csv_text
from armlearn.models.chain import KinematicChain
from armlearn.storage.motors import Motors

CURVE_POINTS = 1024
APPROACHES = {"pulse (us)": 0.0, "pulse when rising (us)": 1.0, "pulse when falling (us)": -1.0}


class HobbyArm:
    """A planar arm is described in the sensor's frame, with angles counter-clockwise.

    The first joint's angle is that of its link from the x axis, and each later one's that from the
    link before. Any other arm is described in its base frame, with the joints' own zeros.
    """

    def __init__(self, chain: KinematicChain, names: Sequence[str], motors: Motors) -> None:
        self._chain = chain
        self._names = names
        self._motors = motors
        arm = chain.geometry_
        corners = [np.zeros(3)]
        for joint in range(len(names)):
            corners.append(arm.nearest_on_line(joint, corners[-1]))
        self.corners = np.array([*corners[1:], arm.base_from_tip[:3, 3]])
        self._signs = np.ones(len(names))
        self._zeros = np.zeros(len(names))
        view = chain.sensor_from_base_
        turning = arm.axes @ view[2, :3]
        if chain.residuals_.shape[1] == 2 and (np.abs(turning) > 0.999).all():
            self.corners = self.corners @ view[:2, :3].T + view[:2, 3]
            links = np.diff(self.corners, axis=0)
            zeros = np.diff(np.arctan2(links[:, 1], links[:, 0]), prepend=0.0)
            self._signs = np.sign(turning)
            # Whole turns are dropped where the arm works, in the middle of its range.
            middle = zeros + self._signs * (chain.space_.low + chain.space_.high) / 2
            self._zeros = zeros - 2 * np.pi * np.round(middle / (2 * np.pi))

    def links(self) -> str:
        """CSV: each link's length, and where the first joint stands."""
        lengths = 1000 * np.linalg.norm(np.diff(self.corners, axis=0), axis=1)
        pivot = np.round(1000 * self.corners[0], 3).tolist()
        header = ["joint", "link length (mm)", *(f"pivot {a} (mm)" for a in "xyz"[: len(pivot)])]
        rows: list[list[Cell]] = [
            [name, round(length, 3), *(pivot if joint == 0 else [None] * len(pivot))]
            for joint, (name, length) in enumerate(zip(self._names, lengths.tolist(), strict=True))
        ]
        return csv_text([header, *rows])

    def pulses(self) -> str:
        """CSV: the pulse for each whole degree of the range measured, and for either approach."""
        rows: list[Sequence[Cell]] = [["joint", "angle (deg)", *APPROACHES]]
        for joint, name in enumerate(self._names):
            curves = [self._curve(joint, approach) for approach in APPROACHES.values()]
            whole = np.arange(np.ceil(curves[0][0, 0]), curves[0][0, -1])
            pulses = np.round([np.interp(whole, *curve) for curve in curves], 1).T.tolist()
            rows += [[name, int(angle), *row] for angle, row in zip(whole, pulses, strict=True)]
        return csv_text(rows)

    def _curve(self, joint: int, approach: float) -> Floats:
        """Rising angles in degrees, and their pulses, with the other joints in mid range."""
        space = self._chain.space_
        poses = np.tile((space.low + space.high) / 2, (CURVE_POINTS, 1))
        poses[:, joint] = np.linspace(space.low[joint], space.high[joint], CURVE_POINTS)
        true = self._chain.true_poses(poses, approach * self._signs)
        angles = np.degrees(self._zeros + self._signs * true)[:, joint]
        return np.array([angles, self._motors.from_si(poses)[:, joint]])[:, np.argsort(angles)]
