"""Is the reported error the true one, whatever went wrong while measuring?

Each draw takes an arm with its own faults, a sensor, a size of table, a layout of poses, and none,
one or two mishaps. `armlearn.calibrate` gets the table and the URDF. The true error is that of the
marker as it sits at the end, in the sensor's last frame, over every mix of the joints' measured
ranges. The kinematics here share no code with armlearn's.
"""

import logging
import re
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

import armlearn
from armlearn.errors import InputError
from experiments.output import at_least, at_most, print_table, run_parts

X, Y, Z = np.eye(3)
# For each joint: its origin in m, its axis, and its travel each way in degrees. None slides 0.1 m.
ARMS = {
    "industrial": [
        ((0, 0, 0.4), Z, 160),
        ((0.1, 0, 0), Y, 70),
        ((0, 0, 0.55), Y, 65),
        ((0.1, 0, 0.08), X, 170),
        ((0.45, 0, 0), Y, 110),
        ((0.1, 0, 0), X, 170),
    ],
    "cobot": [
        ((0, 0, 0.13), Z, 170),
        ((0, 0.17, 0), Y, 80),
        ((0, -0.13, 0.6), Y, 140),
        ((0.57, 0, 0), Y, 170),
        ((0, 0.12, 0), Z, 170),
        ((0, 0.09, -0.12), Y, 170),
    ],
    "seven axes": [
        ((0, 0, 0.33), Z, 160),
        ((0, 0, 0), Y, 95),
        ((0, 0, 0.32), Z, 160),
        ((0.08, 0, 0), -Y, 85),
        ((0.38, 0, 0.08), X, 160),
        ((0, 0, 0), -Y, 100),
        ((0.09, 0, -0.1), -Z, 160),
    ],
    "desktop": [
        ((0, 0, 0.06), Z, 110),
        ((0.03, 0, 0.05), Y, 95),
        ((0.03, 0, 0.11), Y, 90),
        ((0.135, 0, 0), Y, 90),
        ((0.06, 0, 0), X, 150),
    ],
    "scara": [
        ((0, 0, 0.3), Z, 130),
        ((0.33, 0, 0.04), Z, 140),
        ((0.27, 0, -0.1), -Z, None),
        ((0, 0, -0.09), Z, 170),
    ],
    "three axes": [((0, 0, 0.1), Z, 120), ((0.02, 0, 0.04), Y, 70), ((0, 0, 0.2), Y, 70)],
}
# Of the tip link, on the last joint.
TIPS = {"three axes": (0.22, 0, 0)}
SIZES = (15, 25, 40, 60, 100)
LAYOUTS = ("random", "chosen", "sweeps", "path")
# In the order in which they act on a table.
KINDS = ("sensor", "marker", "slips", "wrist", "out of step", "coupled", "swapped", "flipped")
KINDS += ("scaled", "shifted", "length unit", "angle unit")
# The chances of none, one and two.
MISHAPS = (0.3, 0.5, 0.2)
# Millimetres in the unit that the numbers are really in.
LENGTH_UNITS = {"m": 1000.0, "cm": 10.0, "in": 25.4, "ft": 304.8}
TRUE_POSES = 300
# What a message blames, and on which joints.
BLAME = {
    "sensor": r"the sensor or the base moved",
    "marker": r"the marker moved",
    "moved": r"something moved|in a row contradict",
    "slips": r"are two sessions mixed",
    "wrist": r"the sensor rides on the arm",
    "out of step": r"out of step",
    "coupled": r"j(\d) is coupled to j(\d)",
    "swapped": r"j(\d) is swapped with j(\d)",
    "flipped": r"j(\d) has its sign flipped",
    "scaled": r"j(\d) moves [\d.]+ times as far",
    "shifted": r"j(\d) has its zero",
    "length unit": r"--length-unit (\w+)",
    "angle unit": r"--angle-unit",
    "mirrored": r"mirrored",
}


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def direction(rng):
    vector = rng.normal(size=3)
    return vector / np.linalg.norm(vector)


def sliding(name):
    return np.array([travel is None for *_, travel in ARMS[name]])


def travels(name):
    return np.array([0.1 if each is None else np.radians(each) for *_, each in ARMS[name]])


def urdf(name):
    def spaced(values):
        return " ".join(f"{value:g}" for value in values)

    parts = ['<robot name="arm"><link name="l0"/>']
    for j, ((origin, axis, _), travel) in enumerate(zip(ARMS[name], travels(name), strict=True), 1):
        kind = "prismatic" if sliding(name)[j - 1] else "revolute"
        parts += [
            f'<link name="l{j}"/><joint name="j{j}" type="{kind}"><parent link="l{j - 1}"/>'
            f'<child link="l{j}"/><origin xyz="{spaced(origin)}"/><axis xyz="{spaced(axis)}"/>'
            f'<limit lower="{-travel}" upper="{travel}" effort="1" velocity="1"/></joint>'
        ]
    parts += [
        f'<link name="tip"/><joint name="end" type="fixed"><parent link="l{j}"/><child link="tip"/>'
        f'<origin xyz="{spaced(TIPS.get(name, (0, 0, 0)))}"/></joint></robot>'
    ]
    return "".join(parts)


class Arm:
    """As built: with errors of placement, zero, gear ratio and eccentricity of about `fault`."""

    def __init__(self, name, fault, rng):
        origins, self.axes, _ = zip(*ARMS[name], strict=True)
        count = len(origins)
        self.tip = np.array(TIPS.get(name, (0, 0, 0)), float)
        self.size = np.linalg.norm([*origins[1:], self.tip], axis=1).sum()
        self.slides = sliding(name)
        self.units = np.where(self.slides, self.size, 1.0)
        self.origins = origins + rng.normal(0, 0.4 * fault * self.size, (count, 3))
        self.tilts = Rotation.from_rotvec(rng.normal(0, 0.7 * fault, (count, 3))).as_matrix()
        self.zeros = rng.normal(0, 1.5 * fault, count) * self.units
        self.gears = rng.normal(0, fault * log_uniform(rng, 0.02, 0.5), count)
        self.ripple = rng.normal(0, fault * log_uniform(rng, 0.02, 0.3), (2, count)) * ~self.slides

    def frames(self, joints):
        """The tip link's rotations (n, 3, 3) and origins (n, 3)."""
        true = joints * (1 + self.gears) + self.zeros
        true += self.ripple[0] * np.sin(joints) + self.ripple[1] * np.cos(joints)
        rotations = np.tile(np.eye(3), (len(joints), 1, 1))
        places = np.zeros((len(joints), 3))
        for j, axis in enumerate(self.axes):
            places += rotations @ self.origins[j]
            rotations = rotations @ self.tilts[j]
            if self.slides[j]:
                places += rotations @ axis * true[:, [j]]
            else:
                rotations = rotations @ Rotation.from_rotvec(true[:, [j]] * axis).as_matrix()
        return rotations, places + rotations @ self.tip


@cache
def chosen_poses(name, count):
    pool = np.random.default_rng(count).uniform(-1, 1, (400, len(ARMS[name]))) * travels(name)
    return armlearn.plan(urdf(name), count, pool=pool)


def poses(name, layout, count, rng):
    joints = len(ARMS[name])
    span = travels(name) * rng.uniform(0.5, 1)
    if layout == "chosen":
        return chosen_poses(name, count)
    if layout == "random":
        return rng.uniform(-span, span, (count, joints))
    if layout == "sweeps":
        home = rng.uniform(-0.3, 0.3, joints) * span * rng.integers(2)
        sweep = np.linspace(-0.7, 0.7, max(count // joints, 4))
        return home + np.vstack([np.outer(sweep, axis) for axis in np.diag(span)])
    stops = rng.uniform(-0.8 * span, 0.8 * span, (rng.integers(3, 9), joints))
    return CubicSpline(np.linspace(0, 1, len(stops)), stops, bc_type="natural")(
        np.linspace(0, 1, count)
    )


@dataclass
class Draw:
    arm: str
    layout: str
    table: pd.DataFrame = None
    fresh: np.ndarray = None  # joints as the table would show them, in the units that it states
    truth: np.ndarray = None  # and what a sensor without noise would read there
    causes: set = field(default_factory=set)  # as `blamed` gives them
    last_row_only: bool = False  # whether something moved just before the last row
    details: list = field(default_factory=list)


def draw(seed):
    rng = np.random.default_rng([seed, 13])
    name = str(rng.choice(list(ARMS)))
    case = Draw(name, str(rng.choice(LAYOUTS)))
    fault = log_uniform(rng, 3e-4, 6e-3)
    arm = Arm(name, fault, rng)
    noise = fault * arm.size * log_uniform(rng, 0.02, 0.5)
    jitter = noise / arm.size * log_uniform(rng, 0.05, 1) * arm.units
    measured = poses(name, case.layout, int(rng.choice(SIZES)), rng)
    count, joints = measured.shape
    kinds = rng.choice(KINDS, rng.choice(3, p=MISHAPS), replace=False)

    # The poses of the truth follow the table's, so that every mishap acts on them too.
    fresh = rng.uniform(measured.min(axis=0), measured.max(axis=0), (TRUE_POSES, joints))
    shown = np.vstack([measured, fresh])
    real = np.vstack([measured + rng.normal(0, jitter, measured.shape), fresh])
    rows = np.arange(len(shown))

    def note(kind, *which, **sizes):
        case.causes.add((kind, *map(str, which)))
        case.details.append((kind, *which, sizes))

    def step(kind, largest):
        row = int(rng.integers(1, count))
        size = log_uniform(rng, noise, largest * arm.size)
        case.last_row_only |= row == count - 1
        note(kind, row=row, noises=round(size / noise, 1))
        case.causes.add(("moved",))
        return rows >= row, size

    rotations, places = arm.frames(real)
    markers = np.tile(direction(rng) * rng.uniform(0.03, 0.15) * arm.size, (len(rows), 1))
    if "marker" in kinds:
        later, size = step("marker", 0.05)
        markers[later] += size * direction(rng)
    points = places + np.matvec(rotations, markers)
    if "wrist" in kinds:
        note("wrist")
        points = np.matvec(rotations.mT, direction(rng) * 0.7 * arm.size - points)
    if "sensor" in kinds:
        later, size = step("sensor", 0.3)
        turn = Rotation.from_rotvec(direction(rng) * rng.random() * size / arm.size)
        points[later] = turn.apply(points[later]) + size * direction(rng)
    points = Rotation.random(rng=rng).apply(points) + rng.normal(0, arm.size, 3)
    points[:count] += rng.normal(0, noise, (count, 3))
    if "slips" in kinds:
        slipped = rng.choice(count, rng.integers(1, count // 10 + 2), replace=False)
        note("slips", rows=sorted(slipped.tolist()))
        for row in slipped:
            points[row] += direction(rng) * log_uniform(rng, 3 * noise, 0.3 * arm.size)
    kept = np.arange(count)
    listed = np.arange(count)
    if "out of step" in kinds:
        row = int(rng.integers(count - 2))
        note("out of step", row=row)
        skipped = rng.random() < 0.5
        kept = np.delete(kept, row) if skipped else np.insert(kept, row, row)[:count]
        listed = listed[: len(kept)]

    turning = np.flatnonzero(~arm.slides)
    # The joint that each column shows, counted from 1.
    holds = np.arange(joints) + 1
    if "coupled" in kinds:
        j = rng.choice(turning[1:][np.diff(turning) == 1])
        note("coupled", j + 1, j)
        shown[:, j] += rng.choice([-1, 1]) * shown[:, j - 1]
    if "swapped" in kinds:
        pair = np.sort(rng.choice(turning, 2, replace=False))
        note("swapped", *pair + 1)
        shown[:, pair] = shown[:, pair[::-1]]
        holds[pair] = holds[pair[::-1]]
    if "flipped" in kinds:
        j = rng.integers(joints)
        note("flipped", holds[j])
        shown[:, j] *= -1
    if "scaled" in kinds:
        j = rng.integers(joints)
        factor = (1 + log_uniform(rng, 0.01, 1)) ** rng.choice([-1, 1])
        note("scaled", holds[j], factor=round(factor, 3))
        shown[:, j] *= factor
    if "shifted" in kinds:
        j = rng.choice(turning)
        degrees = rng.choice([-1, 1]) * rng.choice([90, 180, *[log_uniform(rng, 2, 180)] * 2])
        note("shifted", holds[j], degrees=round(degrees))
        shown[:, j] += np.radians(degrees)
    if "length unit" in kinds:
        unit = str(rng.choice(list(LENGTH_UNITS)))
        note("length unit", unit)
        points /= LENGTH_UNITS[unit]
    if "angle unit" in kinds:
        note("angle unit")
        shown[:, turning] = np.radians(shown[:, turning])

    titles = [f"j{j + 1} ({'mm' if slides else 'deg'})" for j, slides in enumerate(arm.slides)]
    cells = shown[listed] * np.where(arm.slides, 1000, 180 / np.pi), 1000 * points[kept]
    case.table = pd.DataFrame(np.hstack(cells), columns=[*titles, "x (mm)", "y (mm)", "z (mm)"])
    case.fresh = shown[count:]
    case.truth = points[count:]
    return case


def blamed(message):
    return {
        (kind, *found.groups())
        for kind, pattern in BLAME.items()
        for found in re.finditer(pattern, message)
    }


@dataclass
class Outcome:
    case: Draw
    refusal: str | None = None
    results: dict | None = None
    ratio: float = 0.0  # of the true error to the reported one

    @property
    def excused(self):
        """Whether only the last row showed a move, and the user was told that it could be one."""
        return bool(self.case.last_row_only and self.results and self.results["possible_move"])

    @property
    def names_its_cause(self):
        """Whether some mishap is named, and nothing is blamed that did not happen."""
        named = blamed(self.refusal)
        return bool(named) and named <= self.case.causes

    @property
    def disturbed(self):
        return bool(self.refusal or self.results["setup_starts"])


def run(seed):
    case = draw(seed)
    try:
        calibrated = armlearn.calibrate(case.table, urdf(case.arm))
    except InputError as error:
        return Outcome(case, str(error))
    results = calibrated.results
    misses = calibrated.model.predict(case.fresh) - case.truth
    true = np.sqrt(np.square(misses).sum(axis=1).mean())
    reported = max(results["rms_error"], results.get("tool_error_predicted") or 0.0)
    return Outcome(case, None, results, true / reported)


def beyond(outcomes, factor):
    return sum(each.ratio > factor and not each.excused for each in outcomes)


def targets(seeds):
    """One table for each seed."""
    logging.getLogger("armlearn").setLevel(logging.ERROR)
    outcomes = list(map(run, seeds))

    def share(count, among):
        return 100 * count / max(len(among), 1)

    def counts(label, some):
        refused = [each for each in some if each.refusal]
        return [
            *(label, len(some), len(refused), sum(each.names_its_cause for each in refused)),
            sum(each.disturbed for each in some) - len(refused),
            *(sum(each.excused for each in some), beyond(some, 2), beyond(some, 5)),
        ]

    sound = [each for each in outcomes if not each.case.causes]
    groups = {"sound": sound}
    for kind in KINDS:
        groups[kind] = [o for o in outcomes if any(kind == cause[0] for cause in o.case.causes)]
    for layout in LAYOUTS:
        groups[layout] = [each for each in outcomes if each.case.layout == layout]
    header = ["", "draws", "refused", "rightly named", "split", "last row", "over 2×", "over 5×"]
    print_table(header, (counts(*group) for group in groups.items()))

    refused = [each for each in outcomes if each.refusal and each.case.causes]
    twice = share(beyond(outcomes, 2), outcomes)
    five = beyond(outcomes, 5)
    disturbed = share(sum(each.disturbed for each in sound), sound)
    named = share(sum(each.names_its_cause for each in refused), refused)
    rows = [
        ["true error above twice the reported, %", len(outcomes), twice, at_most(twice, 1)],
        ["above five times, draws", len(outcomes), five, at_most(five, 0)],
        ["sound tables refused or split, %", len(sound), disturbed, at_most(disturbed, 1)],
        ["refusals that name the right cause, %", len(refused), named, at_least(named, 95)],
    ]
    print_table(["", "of", "found", "target"], rows)


if __name__ == "__main__":
    run_parts(__doc__, [targets], seeds=1000)
