"""How far the zeros of the first and last joints may be off, which no sensor can see."""

import numpy as np

from armlearn.arrays import Floats
from armlearn.kinematics.clearance import Clearance

# A servo's horn can go on a quarter turn out. A person who looks at the arm sees much less.
UNCONFIRMED, BY_EYE = np.radians([90.0, 10.0])
# How far a marker's middle may be from the tool: on a stalk of 100 mm, or a share of the reach.
LONGEST_STALK, STALK_OF_REACH = 0.13, 0.25
WAY_OUT = (
    ". No sensor can see that zero; once you have checked it by eye, say how far it may be off as "
    "zero_error_deg under [safety]"
)


def longest_stalk(clearance: Clearance) -> float:
    return max(LONGEST_STALK, STALK_OF_REACH * clearance.geometry.reach)


def last_zeros(clearance: Clearance, marker: Floats, stalk: float) -> tuple[float, float]:
    """The errors of the last zero that bring the tool within `stalk` m of `marker`, in rad.

    `marker` (3,) is in the tip link's frame, as fitted with that zero nominal. With the tool and
    the marker at distances r and m from the axis, h apart along it and φ apart about it, an error
    z leaves them √(h² + r² + m² − 2 r m cos(z − φ)) apart. If that is too far for every z, it is φ.
    """
    arm = clearance.geometry
    axis = arm.axes[-1]
    points = np.array([clearance.tool_point, arm.base_from_tip[:3] @ np.append(marker, 1.0)])
    heights = (points - arm.points[-1]) @ axis
    tool, mark = points - arm.points[-1] - np.outer(heights, axis)
    r, m = np.linalg.norm([tool, mark], axis=1)
    if min(r, m) < clearance.link_radius:
        return -np.pi, np.pi
    middle = float(np.arctan2(np.cross(tool, mark) @ axis, tool @ mark))
    cosine = (np.ptp(heights) ** 2 + r**2 + m**2 - stalk**2) / (2 * r * m)
    half = float(np.arccos(np.clip(cosine, -1.0, 1.0)))
    return middle - half, middle + half
