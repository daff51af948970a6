"""Telling a published arm by its URDF, whatever the joints' names, zeros and directions."""

from dataclasses import dataclass

import numpy as np

from armlearn.arrays import Floats
from armlearn.kinematics.geometry import Geometry

# Cosines: axes within 6° are parallel, and a direction is judged only within 45°.
PARALLEL, ALONG = 0.995, 0.7
# As shares of a link's length: what rounding leaves, and what a variant of it may differ by.
ROUNDED, VARIANT = 0.003, 0.02


@dataclass(frozen=True)
class Build:
    name: str
    layout: str
    """A letter a joint, base first: the `y`aw, then `p`itches about parallel axes, or a `r`oll."""
    links_mm: tuple[float, ...]
    """Between one pitch axis and the next, as in the maker's URDF."""
    yaws_left: bool | None = None
    """How the servos count, if that is known; pitches then count forward and down."""

    def describes(self, geometry: Geometry, tolerance: float) -> bool:
        """Also if the tip comes before the last joint."""
        layout = layout_of(geometry)
        if len(layout) < 4 or not self.layout.startswith(layout):
            return False
        lengths = 1000 * np.linalg.norm(_links(geometry)[: len(self.links_mm)], axis=1)
        return bool(np.allclose(lengths, self.links_mm, rtol=tolerance, atol=0))

    def signs(self, geometry: Geometry) -> list[int] | None:
        """For each joint, whether the URDF counts as the servo does; None if that is not known.

        In the middle of their travel, these arms have the upper arm upright and the forearm level.
        """
        if self.yaws_left is None or not self.describes(geometry, VARIANT):
            return None
        axes = geometry.joint_lines(geometry.middle[None])[0][0]
        upward, forward = (link / np.linalg.norm(link) for link in _links(geometry)[:2])
        left = np.cross(upward, forward)
        servos = {"y": upward if self.yaws_left else -upward, "p": left, "r": -forward}
        cosines = np.sum(axes * [servos[kind] for kind in layout_of(geometry)], axis=1)
        return np.sign(cosines).astype(int).tolist() if (np.abs(cosines) > ALONG).all() else None


# LeRobot's directions are those of so101_new_calib.urdf; ROBOTIS' those of its own URDF.
SO_ARM = Build("an SO-100 or SO-101", "ypppr", (116.0, 135.0), yaws_left=False)
OPEN_MANIPULATOR = Build("an OpenManipulator-X", "yppp", (130.2, 124.0), yaws_left=True)
# Koch's own URDF lacks the wrist pitch of LeRobot's Koch, so only the upper arm is known.
SHORT_KOCH = Build("the four-joint Koch arm, with no wrist pitch", "yppr", (109.3,))
KOCH = Build("LeRobot's five-joint Koch arm", "ypppr", SHORT_KOCH.links_mm)
PUBLISHED = (SO_ARM, OPEN_MANIPULATOR, SHORT_KOCH)


def layout_of(geometry: Geometry) -> str:
    """As `Build.layout`, with `?` for a joint that is none of those; empty for a short chain."""
    if not 2 < len(geometry.axes) == len(geometry.names):
        return ""
    cosines = np.abs(geometry.axes @ geometry.axes[1])
    kinds = np.select([cosines > PARALLEL, cosines**2 < 1 - PARALLEL**2], ["p", "r"], "?")
    return ("y" if kinds[0] == "r" else "?") + "".join(kinds[1:])


def _links(geometry: Geometry) -> Floats:
    """From each joint after the first to the next, (joints - 2, 3), square to the pitch axes."""
    axes, points = (lines[0] for lines in geometry.joint_lines(geometry.middle[None]))
    links = np.diff(points[1:], axis=0)
    return np.asarray(links - np.outer(links @ axes[1], axes[1]))
