"""The one way from a run folder to its arm. Reading changes nothing on disk."""

from dataclasses import replace

from armlearn.calibration.calibrate import calibrate
from armlearn.errors import RunFolderError
from armlearn.kinematics.urdf import Urdf
from armlearn.models import MODELS
from armlearn.storage.calibrated_arm import CalibratedArm
from armlearn.storage.folder import MODEL, NOMINAL_URDF, RunFolder
from armlearn.storage.motors import migrate_motors, require_same_calibration
from armlearn.storage.taught import read_taught


def load_arm(folder: RunFolder) -> CalibratedArm:
    """With the very model whose error was reported or, if that is lost, one calibrated anew."""
    record = folder.record()
    require_same_calibration(folder, record)
    migrate_motors(folder, record)
    journal = folder.journal(record)
    measurements = replace(journal.measured(), source=record.source(str(journal.path)))
    if len(measurements) == 0:
        raise RunFolderError(f"{folder.path} has no measured positions yet")
    if record.model != "chain":
        measurements = measurements.in_latest_setup()
    urdf = Urdf.read(folder / NOMINAL_URDF) if (folder / NOMINAL_URDF).exists() else None
    if (folder / MODEL).exists():
        arm = CalibratedArm(record, folder.model(record), urdf, measurements)
    elif record.model in MODELS:
        saved = record.results or {}
        verdict = saved.get("verdict") if saved.get("scored_by") == "test" else None
        arm = calibrate(record, measurements, urdf, verdict=verdict)
        if saved.get("measurements") == len(measurements):
            arm.record.results = saved
    else:
        raise RunFolderError(
            f"{folder.path} used your own model, {record.model}, and loading runs no code; "
            f"fit it to {journal.path}"
        )
    return replace(arm, visits=journal.visits, taught=read_taught(folder))
