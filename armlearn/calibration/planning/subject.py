"""What is known of the arm to plan for: a run, a URDF, or only a table of allowed poses."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from sklearn.base import clone

from armlearn.api.finished import FinishedRun
from armlearn.arrays import Floats
from armlearn.data.tables.layout import KnownArm, Layout
from armlearn.data.tables.poses import Poses, read_poses
from armlearn.errors import InputError
from armlearn.kinematics.geometry import Geometry
from armlearn.kinematics.urdf import Urdf
from armlearn.learner import Learner
from armlearn.models.chain import KinematicChain
from armlearn.space import Space
from armlearn.storage.folder import RunFolder


@dataclass(frozen=True, eq=False)
class Subject:
    arm: KnownArm
    layout: Layout
    run: FinishedRun | None
    urdf: Urdf | None
    tip: str | None
    pool: Poses | None

    @classmethod
    def read(cls, source: Path | None, tip: str | None, pool: Path | None, layout: Layout) -> Self:
        """`source` is a run folder or a URDF."""
        run, urdf, arm = None, None, None
        if source and source.is_dir():
            run = FinishedRun(RunFolder(source), layout)
            urdf, tip, arm, layout = run.urdf, run.record.tip, run.arm, run.layout
        elif source:
            urdf = Urdf.read(source)
            arm = KnownArm.from_geometry(urdf.geometry(tip))
        poses = read_poses(pool, arm, layout) if pool else None
        if poses:
            arm = replace(
                arm or KnownArm.around(poses.names, poses.joints, poses.sliding),
                angle_unit=poses.angle_unit,
            )
        if arm is None:
            raise InputError("give a run folder, a URDF, or a table of allowed poses with --pool")
        return cls(arm, layout, run, urdf, tip, poses)

    @property
    def geometry(self) -> Geometry | None:
        return self.arm.geometry

    @property
    def chain(self) -> KinematicChain | None:
        return self.run.model if self.run and isinstance(self.run.model, KinematicChain) else None

    def space(self) -> Space:
        """The limits, but no more than one turn: a second repeats the poses and winds up cables."""
        if self.run:
            space = self.run.limits()
            middle = np.median(self.run.measurements.joints, axis=0)
        else:
            assert self.geometry is not None
            space = self.geometry.space()
            middle = (space.low + space.high) / 2
        travel = space.high - space.low
        if self.geometry:
            travel = np.where(self.geometry.periodic, np.minimum(travel, 2 * np.pi), travel)
        low = np.clip(middle - travel / 2, space.low, space.high - travel)
        return Space(low, low + travel)

    def tips(self, poses: Floats) -> Floats:
        """The measured point (n, 3): in the base frame if there is a URDF, else the sensor's."""
        if self.geometry:
            frames = self.geometry.tip_frames(poses)
            offset = self.chain.tip_offset_ if self.chain else np.zeros(3)
            return frames[:, :3, 3] + frames[:, :3, :3] @ offset
        if self.run is None:
            raise InputError("--box and --keep-out need a URDF or a run, to know where the tip is")
        tips = self.run.model.predict(poses)
        return np.pad(tips, ((0, 0), (0, 3 - tips.shape[1])))

    def sensor_position(self) -> Floats:
        """The origin (3,) of the run's sensor frame, in the base frame."""
        if self.run is None or self.chain is None or self.run.measurements.socket is not None:
            raise InputError("--cone needs the tracker's position: give --tracker X,Y,Z")
        return np.asarray(np.linalg.inv(self.chain.sensor_from_base_)[:3, 3])

    def learner(self, candidates: Floats, reference: Floats | None, seed: int) -> Learner:
        """One that has been told the run's measurements."""
        model = clone(self.run.model) if self.run else KinematicChain(self.geometry)
        if self.chain:
            # After `no gain`, the aim is still to find the corrections.
            model.set_params(correct="all")
        known = np.vstack([candidates, self.run.measurements.joints]) if self.run else candidates
        bounds = np.column_stack([known.min(axis=0), known.max(axis=0)])
        learner = Learner(model, bounds, reference=reference, seed=seed)
        if self.run:
            rows = self.run.measurements
            rows = rows if self.chain else rows.in_latest_setup()
            learner.tell(rows.joints, rows.tips, approach=rows.approach, setup=rows.setup)
        return learner
