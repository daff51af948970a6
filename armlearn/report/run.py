"""The page of a run that has just been calibrated."""

from collections.abc import Sequence

from armlearn.report.accuracy import accuracy_sections
from armlearn.report.aiming import aiming_lines
from armlearn.report.chain import chain_sections
from armlearn.report.page import Section, render
from armlearn.storage.calibrated_arm import CalibratedArm
from armlearn.storage.folder import FRAMES


def run_report(arm: CalibratedArm, name: str, course: Sequence[Section] = ()) -> bytes:
    """`course` are a live run's sections on how it went."""
    assert arm.assessment is not None
    from_table = arm.record.command == "fit"
    sections = [*accuracy_sections(arm.assessment, arm.results["setup_starts"]), *course]
    if notes := arm.measurements.source.notes:
        sections += [Section("The table" if from_table else "The measurements", notes)]
    if arm.is_chain:
        sections += chain_sections(arm.assessment, arm.record.joints)
    # Nobody can guide a plain simulation by hand, so the advice on teaching is of no use.
    if from_table or "rig_file" in arm.record.settings:
        later = f"What is taught after this fit is in {FRAMES}, and on this page after the next."
        sections += [Section("The tool and the table", [*aiming_lines(arm), later])]
    return render(f"armlearn: {name}", sections)
