"""An assessment as a run folder's files, and as a few lines for the terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from armlearn.api.loading import aimed
from armlearn.calibration.assessment import Assessment
from armlearn.kinematics.urdf import Urdf, export
from armlearn.messages import millimetres
from armlearn.models import name_of
from armlearn.models.chain import KinematicChain
from armlearn.report.accuracy import accuracy_sections
from armlearn.report.chain import chain_sections
from armlearn.report.page import Section, render
from armlearn.storage.exports import aiming_section, write_exports
from armlearn.storage.folder import CALIBRATED_URDF, ORIGINS, REPORT, Record, RunFolder


def write_results(
    folder: RunFolder,
    record: Record,
    assessment: Assessment,
    urdf: Urdf | None,
    *,
    more_results: Mapping[str, Any] | None = None,
    sections: Sequence[Section] = (),
) -> dict[str, Any]:
    """Save the model, a chain's URDF, the report and `record` with the results, which it returns.

    The folder must be locked. `sections` go into the report after those on accuracy.
    """
    model, results = assessment.model, assessment.results | dict(more_results or {})
    pages = [*accuracy_sections(assessment), *sections]
    exports: dict[str, bytes] = {}
    if isinstance(model, KinematicChain):
        arm = model.geometry_ if model.correct == "nothing" else model.rigid_geometry()
        if urdf is None:
            exports[CALIBRATED_URDF] = export.new_urdf(replace(arm, names=tuple(record.joints)))
        else:
            exports[CALIBRATED_URDF] = export.calibrated_urdf(
                urdf, record.tip, arm, folder=folder.path
            )
            exports[ORIGINS] = export.origins_yaml(urdf, record.tip, arm).encode()
        results["tip_offset"] = model.tip_offset_.tolist() if urdf else None
        results["sensor_from_base"] = model.sensor_from_base_.tolist()
        pages += chain_sections(assessment, record.joints)
    # An earlier fit's files must not pass for this one's.
    for name in {CALIBRATED_URDF, ORIGINS} - set(exports):
        folder.remove(name)
    folder.save_model(model)
    for name, content in exports.items():
        folder.write(name, content)
    if name_of(model):
        view = aimed(model, folder, record)
        found = write_exports(view)
        # Nobody can guide a plain simulation by hand, so the advice on teaching is of no use.
        if record.command == "fit" or "rig_file" in record.settings:
            pages += [aiming_section(found, view.aim_, record.joints[-1])]
    folder.write(REPORT, render(f"armlearn: {folder.path.resolve().name}", pages))
    folder.save_record(record.model_copy(update={"results": results}))
    return results


def summary(results: Mapping[str, Any]) -> list[str]:
    """The results as lines for people."""
    basis = {"test": "on the test table", "truth": "against the simulator's truth"}
    labels = {
        "rms_error_before": "before",
        "rms_error": "after" if results["rms_error_before"] is not None else "held out",
        "rms_error_predicted": "expected by the model",
        "rms_error_urdf": f"of {CALIBRATED_URDF} alone",
        "rms_error_random": "with random poses",
    }
    lines = [f"{results['verdict']}, from {results['measurements']} measurements"]
    if results["rms_error"] is not None:
        lines += [f"RMS error {basis.get(results['scored_by'], 'by cross-validation')}:"]
    return lines + [
        f"  {label:26}{millimetres(results[key]):>10}"
        for key, label in labels.items()
        if results.get(key) is not None
    ]
