"""What the user says about a table, and what the arm lets us expect of one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from armlearn.arrays import Bools, Floats
from armlearn.data.tables.numbers import Mark
from armlearn.data.tables.table import Table
from armlearn.kinematics.geometry import Geometry
from armlearn.units import Unit

JOURNAL_PREFIX = "read_"


@dataclass(frozen=True)
class Layout:
    """The command line's options for a table. What is left out is found from the file."""

    joints: tuple[str, ...] | None = None
    position: tuple[str, ...] | None = None
    length_unit: str | None = None
    angle_unit: str | None = None
    joint_map: str | None = None
    in_order: bool = False
    sheet: str | None = None
    decimal: Mark | None = None

    def open(self, path: Path) -> tuple[Table, "Layout"]:
        """The table, and its layout: this one, unless it is a run's journal, which has its own."""
        table = Table(path, self.sheet, self.decimal)
        titles = [column.title for column in table.columns]
        read = tuple(title for title in titles if title.startswith(JOURNAL_PREFIX))
        if read and {"setup", "socket", "status"} <= set(titles):
            return table, Layout(joints=read, length_unit="m", angle_unit="rad")
        return table, self


@dataclass(frozen=True, eq=False)
class KnownArm:
    """The arm that a table is about, as evidence for its columns and units."""

    names: tuple[str, ...]
    low: Floats  # (joints,) in rad or m; may be infinite
    high: Floats
    sliding: Bools  # (joints,)
    geometry: Geometry | None = None
    # The units of a run's own table, which its later tables are likely to share.
    angle_unit: str | None = None
    length_unit: str | None = None
    seen: Floats | None = None  # (n, k): the tips measured so far, in m
    # What `us` or `lerobot` means for each joint of a rig, with its sign, zero and scale.
    motor_units: tuple[Unit, ...] = ()
    motor_names: tuple[str, ...] = ()  # LeRobot's

    def own_units(self, units: list[Unit]) -> list[Unit]:
        """`units`, one per joint, with the rig's own in place of a motor's nominal one."""
        pairs = zip(units, self.motor_units or units, strict=True)
        return [own if own.name == unit.name else unit for unit, own in pairs]

    @classmethod
    def from_geometry(cls, geometry: Geometry) -> Self:
        return cls(geometry.names, geometry.low, geometry.high, geometry.sliding, geometry)

    @classmethod
    def from_limits(cls, names: tuple[str, ...], low: Floats, high: Floats) -> Self:
        return cls(names, low, high, np.zeros(len(names), bool))

    @classmethod
    def around(cls, names: tuple[str, ...], poses: Floats, sliding: Bools) -> Self:
        return cls(names, poses.min(axis=0), poses.max(axis=0), sliding)
