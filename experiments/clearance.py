"""Does any move that `Clearance` allows touch anything in PyBullet?

Each robot makes random moves within its limits, each from where the last allowed one ended.
PyBullet tests the URDF's collision shapes against the table and each other. Half of the moves
are made with the joints out of step.
"""

import time
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
import pybullet

from armlearn.kinematics.clearance import Clearance
from armlearn.kinematics.urdf import Urdf
from experiments.output import at_least, at_most, print_table, run_parts

ROBOTS = ("six_axis", "desktop", "scara", "four_axis", "drawing", "three_axis")
MOVES = 10_000
# Between PyBullet's looks, no joint moves by more than this fraction of its range.
STEP = 0.004


class World:
    """One robot on a table, with self-collision on."""

    def __init__(self, path, names):
        self.client = pybullet.connect(pybullet.DIRECT)
        here = {"physicsClientId": self.client}
        flags = pybullet.URDF_USE_SELF_COLLISION
        self.body = pybullet.loadURDF(str(path), useFixedBase=True, flags=flags, **here)
        plane = pybullet.createCollisionShape(pybullet.GEOM_PLANE, **here)
        self.table = pybullet.createMultiBody(0, plane, **here)
        pybullet.setCollisionFilterPair(self.body, self.table, -1, -1, 0, **here)
        count = pybullet.getNumJoints(self.body, **here)
        infos = [pybullet.getJointInfo(self.body, index, **here) for index in range(count)]
        indices = {info[1].decode(): info[0] for info in infos}
        self.joints = [indices[name] for name in names]
        self.links = {info[12].decode(): info[0] for info in infos}

    def ignore(self, link, other=None):
        """Let a link touch another that it is fixed to, or else the table."""
        body, index = (self.table, -1) if other is None else (self.body, self.links[other])
        pybullet.setCollisionFilterPair(self.body, body, self.links[link], index, 0, self.client)

    def add_box(self, corners):
        here = {"physicsClientId": self.client}
        half = np.ptp(corners, axis=0) / 2
        shape = pybullet.createCollisionShape(pybullet.GEOM_BOX, halfExtents=half, **here)
        pybullet.createMultiBody(0, shape, basePosition=np.mean(corners, axis=0), **here)

    def touches(self, pose):
        pybullet.resetJointStatesMultiDof(
            self.body, self.joints, pose[:, None].tolist(), physicsClientId=self.client
        )
        pybullet.performCollisionDetection(self.client)
        contacts = pybullet.getContactPoints(physicsClientId=self.client)
        return any(contact[8] <= 0 for contact in contacts)


@dataclass
class Result:
    allowed: int  # moves that the check allowed
    contacts: int  # allowed moves that touched
    unchecked_collide: float  # share of all moves
    usable_poses: float  # share of PyBullet's free poses that the check calls free
    usable_in_one_move: float  # share of them that it lets the arm go to from where it was
    batch_ms: float  # for 256 candidates with their paths


def path(start, end, scale, lags):
    """Poses along a move, with each joint ahead by its entry of `lags`."""
    t = np.linspace(0, 1, 2 + int(np.abs((end - start) / scale).max() / STEP))[:, None]
    room = np.minimum(t, 1 - t)
    return start + (t + np.clip(lags, -room, room)) * (end - start)


def measure(robot, moves, seed):
    file = files("armlearn") / "sim" / "robots" / f"{robot}.urdf"
    clearance = Clearance(Urdf.read(file))
    space, rng = clearance.geometry.space(), np.random.default_rng(seed)
    world = World(file, clearance.geometry.names)
    goals = space.from_unit(rng.random((moves, space.dimensions)))
    free = np.array([not world.touches(goal) for goal in goals])
    allowed, touched = np.zeros(moves, bool), np.zeros(moves, bool)
    here = goals[clearance.free(goals)][-1]
    for index, goal in enumerate(goals):
        allowed[index] = clearance.reachable(here, goal)[0]
        lags = rng.choice([-0.5, 0.5], len(goal)) * clearance.skew * (index % 2)
        way = path(here, goal, space.scale, lags)
        touched[index] = not free[index] or any(map(world.touches, way))
        if allowed[index]:
            here = goal
    pybullet.disconnect(world.client)

    starts = goals[allowed][:50]
    began = time.process_time()
    for start in starts:
        clearance.reachable(start, space.from_unit(rng.random((256, space.dimensions))))
    return Result(
        allowed=int(allowed.sum()),
        contacts=int((allowed & touched).sum()),
        unchecked_collide=touched.mean(),
        usable_poses=clearance.free(goals[free]).mean(),
        usable_in_one_move=allowed[free].mean(),
        batch_ms=(time.process_time() - began) / len(starts) * 1e3,
    )


def contacts(seeds):
    """10,000 random moves of each robot, for each seed."""

    def row(robot, seed):
        result = measure(robot, MOVES, seed)
        return [
            *(robot, seed, result.allowed),
            *(result.contacts, at_most(result.contacts, 0)),
            *(result.unchecked_collide, at_least(result.unchecked_collide, 0.1)),
            *(result.usable_poses, at_least(result.usable_poses, 0.5)),
            *(result.usable_in_one_move, result.batch_ms),
        ]

    header = [
        *("robot", "seed", "moves allowed"),
        *("of these, with contact", "target"),
        *("unchecked moves that collide", "target"),
        *("free poses usable", "target"),
        *("in one move", "CPU ms for 256 candidates"),
    ]
    print_table(header, (row(robot, seed) for robot in ROBOTS for seed in seeds))


if __name__ == "__main__":
    run_parts(__doc__, [contacts], seeds=1)
