"""The user's own look at the end joints' zeros, on which a keep-out box depends."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import Any, Self

import numpy as np

from armlearn.arrays import Floats
from armlearn.env import ArmEnv
from armlearn.errors import HardwareError, RunFolderError, UnsafeMoveError
from armlearn.files import write_whole
from armlearn.kinematics.geometry import Geometry
from armlearn.rig.safety.end_zeros import BY_EYE
from armlearn.rig.safety.guard import Guard
from armlearn.rig.safety.routes import pass_by, way_to

TITLE = "armlearn: the zeros of the first and last joints were confirmed by eye, for"
# Angles that an eye knows, the plainest first.
ROUND_ANGLES = np.radians([0, 90, -90, 45, -45])
POSES_DRAWN, POSES_TRIED = 20_000, 8
SIDES = {0: "+x", 90: "+y", 180: "-x", 270: "-y"}

# It shows a question and returns the answer, or None if nobody is there.
Ask = Callable[[str], bool | None]


@dataclass(frozen=True)
class EyeCheck:
    """A yes is kept beside the rig file, and holds until the joints' meaning changes."""

    path: Path
    content: bytes
    guard: Guard

    @classmethod
    def unless_done(cls, rig_file: Path, identity: dict[str, Any], guard: Guard) -> Self | None:
        joints = {key: value for key, value in identity.items() if not key.startswith("sensor.")}
        content = json.dumps({TITLE: joints}, indent=2).encode() + b"\n"
        path = rig_file.with_suffix(".confirmed")
        if path.is_file() and path.read_bytes() == content:
            guard.end_zeros.error = BY_EYE
            return None
        return cls(path, content, guard)

    def run(self, env: ArmEnv, ask: Ask) -> None:
        """Go to a pose that is easy to recognise, and ask. With no answer, the margin stays."""
        arm = self.guard.clearance.geometry
        for pose in self._plain_poses(env):
            with suppress(UnsafeMoveError):
                pass_by(env, [*way_to(env, pose), pose])
                break
        answer = ask(_question(arm, env.pose))
        if answer is False:
            keys = (f"arm.joints.{name}.offset_deg" for name in (arm.names[0], arm.names[-1]))
            raise HardwareError(
                "the arm is not where the rig file says, so it could enter a keep-out box. Correct "
                f"{' or '.join(keys)} until `armlearn check` shows the angles that you see, and "
                "begin again with another --out"
            )
        if answer:
            self.guard.end_zeros.error = BY_EYE
            # If it cannot be kept, the user is only asked again.
            with suppress(RunFolderError):
                write_whole(self.path, self.content, mark=TITLE.encode())

    def _plain_poses(self, env: ArmEnv) -> Floats:
        """Free poses of round angles, those with the most joints at zero first."""
        choices = product(range(len(ROUND_ANGLES)), repeat=len(env.pose))
        ranks = np.array(list(islice(choices, POSES_DRAWN)))
        ranks = ranks[np.argsort(ranks.sum(axis=1) + 4 * ranks[:, 0], kind="stable")]
        poses = ROUND_ANGLES[ranks]
        poses = poses[((env.arm.low <= poses) & (poses <= env.arm.high)).all(axis=1)]
        return np.asarray(poses[self.guard.free(poses)][:POSES_TRIED])


def _question(arm: Geometry, pose: Floats) -> str:
    angles = ", ".join(
        f"{name} {round(angle)}°" for name, angle in zip(arm.names, np.degrees(pose), strict=True)
    )
    tip = arm.tips(pose)[0]
    points = arm.joint_lines(pose)[1][0]
    x, y, z = (round(1000 * value) for value in tip)
    return (
        f"A keep-out box is only as right as the zeros of {arm.names[0]} and {arm.names[-1]}, "
        f"which no sensor can see. By the rig file, the arm now stands at {angles}. In the frame "
        f"of the boxes, the tool is at x = {x}, y = {y}, z = {z} mm.\n"
        f"  Seen from above, the arm points {_bearing((tip - points[0]) * [1, 1, 0])}.\n"
        f"  From {arm.names[-1]}, the tool lies {_bearing(tip - points[-1])}.\n"
        f"Is the arm like that, to within {np.degrees(BY_EYE):.0f}°?"
    )


def _bearing(direction: Floats) -> str:
    rise = round(np.degrees(np.arctan2(direction[2], np.hypot(*direction[:2]))))
    if abs(rise) > 85:
        return f"straight {'up' if rise > 0 else 'down'}"
    heading = round(np.degrees(np.arctan2(direction[1], direction[0]))) % 360
    side = min((*SIDES, 360), key=lambda angle: abs(angle - heading))
    words = f"along {SIDES[side % 360]}"
    if abs(heading - side) > 3:
        words += f", turned {abs(heading - side)}° {'anti' * (heading > side)}clockwise"
    if abs(rise) > 3:
        words += f", {abs(rise)}° {'above' if rise > 0 else 'below'} level"
    return words
