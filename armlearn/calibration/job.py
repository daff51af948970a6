"""`armlearn fit`: from measurements taken already to a run folder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from armlearn.arrays import spread
from armlearn.calibration import checks
from armlearn.calibration.assessment import Assessment, assess
from armlearn.calibration.mismatch import contradiction
from armlearn.calibration.outputs import write_results
from armlearn.calibration.overlap import fitted_rows
from armlearn.data.dataset import Dataset
from armlearn.data.tables.joint_map import JointMap
from armlearn.data.tables.layout import KnownArm, Layout
from armlearn.data.tables.measurements import Reading, read_measurements
from armlearn.data.tables.sockets import read_sockets
from armlearn.errors import InputError
from armlearn.kinematics.geometry import Geometry
from armlearn.kinematics.urdf import Urdf
from armlearn.messages import list_lines
from armlearn.models import new_model
from armlearn.models.chain import KinematicChain
from armlearn.models.chain.sanity import LEAST_SPREAD
from armlearn.report.page import Section
from armlearn.storage import inputs
from armlearn.storage.folder import Record

# Of the reach: no drawing of the same arm is this far off.
FOREIGN = 0.05


@dataclass(frozen=True)
class FitJob:
    """The options of `armlearn fit`. With `spacing`, in m, `sources` are folders of sockets."""

    sources: Sequence[Path]
    urdf: Path | None = None
    tip: str | None = None
    layout: Layout = field(default_factory=Layout)
    model: str = "chain"
    poses: Path | None = None
    test: Path | None = None
    spacing: float | None = None
    hold_still: bool = False
    out: Path | None = None

    def run(self, say: Callable[[str], None]) -> dict[str, Any]:
        """Read, check, fit and save; the results. Nothing is written for a refused table."""
        notes: list[str] = []

        def note(*messages: str | None) -> None:
            for message in filter(None, messages):
                notes.append(message)
                say(message)

        urdf = Urdf.read(self.urdf) if self.urdf else None
        tip = urdf.resolve_tip(self.tip) if urdf else None
        geometry = urdf.geometry(tip) if urdf else None
        arm = KnownArm.from_geometry(geometry) if geometry else None
        if arm and self.spacing is not None:
            reading = read_sockets(self.sources, self.spacing, arm, self.layout)
        else:
            reading = read_measurements(self.sources[0], arm, self.layout, self.poses)
        measurements = reading.measurements
        note(*reading.notes, checks.outside_limits(measurements, geometry) if geometry else None)
        test = self._read_test(reading, arm, note)
        record = self._record(reading, tip)
        sources = [*self.sources, *filter(None, [self.urdf, self.poses, self.test])]
        folder = inputs.choose_folder(self.out, sources, record, measurements, urdf)

        with _about(self.sources[0] if len(self.sources) == 1 else "the sockets"):
            assessment = self._assess(reading, geometry, test)
        note(*(f"set aside {measurements.place(row)}" for row in assessment.outliers))
        note(*(_cautions(assessment.results, geometry) if geometry else ()))
        if assessment.model is not assessment.corrected:
            record.settings["model_options"] = {"correct": "nothing"}
        more = {"skipped": reading.skipped, "out": str(folder.path)}
        if self.poses:
            more["unmeasured"] = reading.unmeasured
        if measurements.files is not None:
            more["outlier_files"] = measurements.files[assessment.outliers].tolist()
        with folder.locked():
            inputs.save_inputs(folder, record, measurements, urdf)
            read = Section("The table", notes)
            return write_results(
                folder, record, assessment, urdf, more_results=more, sections=[read]
            )

    def _read_test(
        self, reading: Reading, arm: KnownArm | None, note: Callable[..., None]
    ) -> Dataset | None:
        if self.test is None:
            return None
        measured = reading.measurements
        # A few test rows are poor evidence for units, so those of the first table count too.
        arm = arm or KnownArm.around(reading.names, measured.joints, reading.sliding)
        arm = replace(arm, angle_unit=reading.angle_unit, seen=measured.tips)
        found = read_measurements(
            self.test, replace(arm, length_unit=reading.length_unit), self.layout
        )
        note(*(f"test table: {message}" for message in found.notes))
        test = found.measurements
        setups = [0] if measured.setup is None else measured.setup
        if test.tips.shape[1] != measured.tips.shape[1]:
            raise InputError(f"{self.test} and {self.sources[0]} must both have z, or neither")
        if test.setup is not None and not np.isin(test.setup, setups).all():
            raise InputError(f"{self.test} has a setup that {self.sources[0]} has no rows of")
        copies = fitted_rows(test, measured)[0]
        if copies.all():
            note("test table: every row is also fitted, so the error is cross-validated instead")
            return None
        if copies.any():
            note(f"test table: left out {list_lines(test.lines[copies])}, which are also fitted")
        return test[~copies]

    def _assess(
        self, reading: Reading, geometry: Geometry | None, test: Dataset | None
    ) -> Assessment:
        measurements = reading.measurements
        model = new_model(self.model, self.urdf, self.tip)
        is_chain = isinstance(model, KinematicChain)
        checks.require_enough(measurements, model)
        checks.require_movement(measurements, reading.names, self.hold_still)
        if not is_chain and measurements.setup is not None and np.ptp(measurements.setup):
            raise InputError("only --model chain can join several setups; fit them one at a time")
        if geometry:
            checks.require_all_axes(measurements, geometry)
            if self.spacing is not None:
                checks.require_spacing(measurements, geometry, self.spacing)
            joint_map = JointMap.parse(self.layout.joint_map, reading.names)
            units = reading.angle_unit, reading.length_unit
            if cause := contradiction(geometry, measurements, joint_map, *units):
                raise InputError(cause)
        assessment = assess(model, measurements, geometry, test)
        if is_chain:
            least = LEAST_SPREAD * geometry.reach if geometry and self.spacing is not None else 0.0
            checks.require_fit(assessment, max(spread(measurements.tips), least))
        if test:
            checks.require_shared_frame(assessment)
        return assessment

    def _record(self, reading: Reading, tip: str | None) -> Record:
        measurements = reading.measurements
        settings = {
            "sources": [str(source) for source in self.sources],
            "slides": np.array(reading.names)[reading.sliding].tolist(),
            "angle_unit": reading.angle_unit,
            "length_unit": reading.length_unit,
            "joint_map": self.layout.joint_map,
            "highest_id": reading.highest_id,
            "held": checks.still_joints(measurements, reading.names),
            "spacing": self.spacing,
        }
        return Record(
            command="fit",
            joints=list(reading.names),
            dimensions=measurements.tips.shape[1],
            model=self.model,
            tip=tip,
            settings=settings,
        )


@contextmanager
def _about(source: Path | str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _cautions(results: dict[str, Any], geometry: Geometry) -> Iterator[str]:
    before = results["rms_error_before"] or 0.0
    if before > FOREIGN * geometry.reach:
        yield (
            f"the URDF misses by {before / geometry.reach:.0%} of the arm's reach; check that it "
            "is this arm's, and that the joints' zeros are the URDF's"
        )
    if results["verdict"] == "improved" and (results["rms_error_urdf"] or 0.0) >= before:
        yield (
            "the gain lies in the joints' error curves, which a URDF cannot hold; use "
            "`armlearn solve` rather than calibrated.urdf"
        )
