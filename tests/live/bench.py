"""A serial rig's stand-in that is quick, and can be wired wrongly in any way."""

from functools import cache
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from scipy.spatial.transform import Rotation

from armlearn import KinematicChain, Learner
from armlearn.data.journal import Journal, Visit
from armlearn.env import ArmEnv
from armlearn.errors import HardwareError
from armlearn.hardware.drivers.joints import Joints
from armlearn.instruments import Point
from armlearn.kinematics.clearance import Clearance
from armlearn.live.choosing import PoseChooser
from armlearn.rig import Rig
from armlearn.rig.file import RigFile
from armlearn.rig.safety.guard import Guard
from armlearn.sim.start import roomy_pose
from tests.rig.files import RIGS


@cache
def parts(name):
    file = RigFile.read(RIGS / f"{name}.toml")
    joints = Joints(file.contents.arm, file.urdf, file.tip)
    start = {"arduino": joints.offset, "grbl": joints.offset}.get(name)
    if start is None:
        start = roomy_pose(file.urdf, file.tip)
    return file, joints, file.clearance(), Clearance(file.urdf, file.tip, margin=0.0), start


class Bench:
    """Both the arm and its sensor. `path` holds where the joints truly were."""

    def __init__(self, name, seed, flipped=(), zeros_deg=0.0, noise=0.0005, play_deg=0.5):
        file, self.joints, self.clearance, self._contact, start = parts(name)
        self.rng = rng = np.random.default_rng(seed)
        self.joint_names, self.low, self.high = self.joints.names, self.joints.low, self.joints.high
        self.dimensions = file.contents.sensor.dimensions
        count, solid = len(start), self.dimensions == 3
        self.signs = np.where(np.isin(self.joint_names, flipped), -1.0, 1.0)
        self.zeros = np.radians(rng.normal(0, 1.5, count) + zeros_deg)
        self.gears = 1 + rng.normal(0, 0.015, count)
        self.noise, self.play = noise, np.radians(play_deg) / 2
        self.marker = np.append(rng.normal(0, 0.02, 3) * solid, 1)
        self.turn = Rotation.from_rotvec(rng.normal(0, 2, 3) * [solid, solid, 1]).as_matrix()
        self.shift, self.stretch = rng.normal(0, 0.3, 3), 1.0
        offset = self.joints.offset
        self.angles = offset + self.signs * (start - offset - np.radians(zeros_deg))
        self.path, self.speeds = [self._true(0.0)], []

    def read(self):
        return self.angles.copy()

    def move(self, goal):
        approach, self.angles = np.sign(goal - self.angles), goal
        self.path.append(self._true(approach))
        self.speeds.append(self.speed)
        return self.read()

    move_exactly, jitter = move, 0.0

    @property
    def approach(self):
        return np.sign(self.path[-1] - self.path[-2:][0])

    def measure(self):
        point = (self.clearance.geometry.tip_frames(self.path[-1][None])[0] @ self.marker)[:3]
        reading = self.turn @ point + self.shift + self.noise * self.rng.normal(size=3)
        return self.stretch * reading[: self.dimensions]

    def touched(self):
        """Whether a capsule met anything, or a joint went 5° past its stop."""
        ends = np.array(self.path)
        poses = np.linspace(ends[:-1], ends[1:], 12).reshape(-1, ends.shape[1])
        inside = np.clip(poses, self._contact.low, self._contact.high)
        return np.abs(inside - poses).max() > np.radians(5) or not self._contact.free(inside).all()

    def run(self, folder, moves, after_each=lambda count: None):
        """The message that stopped the run, if any did."""
        guard = Guard(self.clearance, self.joints, pen=self.dimensions == 2)
        env = ArmEnv(self, self, guard=guard)
        rig = Rig("bench", env, {}, driver=self, guard=guard)
        journal = Journal(
            Path(mkdtemp(dir=folder), "run.csv"), self.joint_names, Point(self.dimensions)
        )
        model = KinematicChain(self.clearance.geometry)
        reference = self.rng.uniform(self.low, self.high, (64, len(self.low)))
        learner = Learner(model, env.action_space, reference=reference, seed=0)
        chooser = PoseChooser(rig, journal, 0)
        self.rig, self.journal = rig, journal
        for count in range(1, moves + 1):
            pose = chooser.choose(learner)
            seen, *_, info = env.step(pose)
            journal.append(Visit(pose, seen["joints"], info["approach"], seen["tip"]))
            learner.tell(seen["joints"], seen["tip"], approach=info["approach"])
            try:
                chooser.review()
            except HardwareError as error:
                return str(error)
            after_each(count)
        return None

    def _true(self, approach):
        offset = self.joints.offset
        turned = self.gears * (self.angles - offset) - self.play * approach
        return offset + self.signs * turned + self.zeros
