"""Why measurements do not match their URDF, found before any model is trusted."""

import numpy as np

from armlearn.calibration.misreadings import FITS, PENALTY, Misreading, Suspect, evenly
from armlearn.calibration.validation import cross_validated_error, fitted
from armlearn.data.dataset import Dataset
from armlearn.data.tables.joint_map import JointMap
from armlearn.kinematics.geometry import Geometry
from armlearn.kinematics.placement import Placement
from armlearn.models.chain import KinematicChain
from armlearn.models.chain.sanity import FEWEST_POSES

SHIFTS = (0, 1, -1, 2, -2, 3, -3)
ROWS_PER_TRIAL = 24
FEWEST_ROWS = 6
# A row is out of step if another row's joints bring its miss down by this factor.
BETTER = 5.0
# A reading that leaves less than this share of the miss needs no second opinion.
CERTAIN = 0.15
ROWS_CONFIRMING = 100


def contradiction(
    geometry: Geometry,
    measurements: Dataset,
    joint_map: JointMap | None = None,
    angle_unit: str = "rad",
    length_unit: str = "m",
) -> str | None:
    """The likely cause, if the measurements suit the URDF far better when read in another way."""
    if len(evenly(measurements, FEWEST_POSES)) < FEWEST_POSES:
        return None
    if measurements.socket is None and (slip := _out_of_step(geometry, measurements)):
        return slip
    given = joint_map or JointMap.parse(None, geometry.names)
    suspect = Suspect(geometry, measurements, given, angle_unit, length_unit)
    misreading, miss, share = suspect.likeliest()
    if miss > FITS * geometry.reach or share > 1 / PENALTY:
        return None
    if share > CERTAIN:
        # The arm's own errors may hide a small mistake, or feign one; a full fit removes them.
        as_read, as_meant = (
            cross_validated_error(fitted(KinematicChain(geometry), rows), rows) or np.inf
            for table in (measurements, suspect.corrected(misreading))
            for rows in [evenly(table, ROWS_CONFIRMING)]
        )
        if not as_meant < as_read / PENALTY:
            return None
    return (
        f"the measurements do not match the URDF, which misses them by about "
        f"{miss / share * 1000:.1f} mm. That falls to {miss * 1000:.1f} mm if "
        f"{_advice(suspect, misreading)}"
    )


def _out_of_step(geometry: Geometry, measurements: Dataset) -> str | None:
    """Say so if, from some line on, each position belongs to the joints of another row."""
    rows = evenly(measurements, len(measurements))
    frames, tips, count = geometry.tip_frames(rows.joints), rows.tips, len(rows)
    # A stretch at either end is in step with itself, wherever a row was lost.
    stretch = np.arange(np.clip(count // 3, FEWEST_ROWS, ROWS_PER_TRIAL))
    trials = [(part, shift) for part in (stretch, count - 1 - stretch) for shift in SHIFTS]
    placements = Placement.fit(
        np.array([frames[(part + shift) % count] for part, shift in trials]),
        np.array([tips[part] for part, _ in trials]),
    )
    sample = np.linspace(0, count - 1, min(count, 200)).astype(np.int64)
    closest = np.min(
        [placements.misses(frames[None, (sample + s) % count], tips[sample]) for s in SHIFTS],
        axis=0,
    )
    typical = np.median(closest, axis=1)
    best = int(typical.argmin())
    if typical[best] > FITS * geometry.reach:
        return None
    plain = placements.misses(frames[None], tips)[best]
    for shift in SHIFTS[1:]:
        shifted = placements.misses(np.roll(frames, -shift, axis=0)[None], tips)[best]
        wrong = np.flatnonzero(plain > BETTER * np.maximum(shifted, typical[best]) + 1e-6)
        if len(wrong) >= 3 and 2 * len(wrong) > wrong[-1] - wrong[0]:
            rows_off = f"{abs(shift)} row{'s' * (abs(shift) > 1)}"
            return (
                f"the rows are out of step: from about line {rows.lines[wrong[0]]}, each position "
                f"belongs to the joint angles {rows_off} further {'down' if shift > 0 else 'up'}. "
                "Was a point skipped or measured twice? Line the columns up, or join two files "
                "by ID with --poses"
            )
    return None


def _advice(suspect: Suspect, misreading: Misreading) -> str:
    """What to do about `misreading`, as the end of a sentence."""
    ways_out = []
    if misreading.angle_unit != suspect.angle_unit:
        unit = misreading.angle_unit
        ways_out.append(f"the angles are in {unit}, not {suspect.angle_unit} (--angle-unit {unit})")
    if misreading.length_unit != suspect.length_unit:
        unit = misreading.length_unit
        ways_out.append(
            f"the positions are in {unit}, not {suspect.length_unit} (--length-unit {unit})"
        )
    if misreading.mirrored:
        ways_out.append(
            "the positions are mirrored, as when two of x, y and z are swapped "
            "(give --position in another order)"
        )
    if misreading.joint_map:
        ways_out.append(f'{_in_words(misreading, suspect)} (--joint-map "{misreading.joint_map}")')
    elif not suspect.joint_map.is_identity:
        ways_out.append("the joints are as in the URDF (leave out --joint-map)")
    return ", and ".join(ways_out)


def _in_words(misreading: Misreading, suspect: Suspect) -> str:
    names = suspect.geometry.names
    joint_map = JointMap.parse(misreading.joint_map, names)
    findings = []
    for joint, name in enumerate(names):
        own = joint_map.matrix[joint, joint]
        others = [
            names[other] for other in np.flatnonzero(joint_map.matrix[joint]) if other != joint
        ]
        if own < 0:
            findings.append(f"{name} has its sign flipped")
        if others and f"{others[0]} is swapped with {name}" not in findings:
            findings.append(f"{name} is {'coupled to' if own else 'swapped with'} {others[0]}")
        if joint_map.offset[joint]:
            findings.append(
                f"{name} has its zero {abs(np.degrees(joint_map.offset[joint])):g}° off"
            )
    return ", ".join(findings)
