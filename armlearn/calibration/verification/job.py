"""`armlearn verify`: from a table or a rig to a verdict. The model and the run stay as they are."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from hashlib import file_digest
from pathlib import Path
from typing import Any

import numpy as np

from armlearn.api.finished import Answer, FinishedRun, Say
from armlearn.arrays import Bools, Floats
from armlearn.calibration.overlap import fitted_rows
from armlearn.calibration.planning.travel import short_order
from armlearn.calibration.verification import scores
from armlearn.calibration.verification.fresh import free_without_rig, fresh_poses
from armlearn.data.dataset import Dataset
from armlearn.data.tables.measurements import read_measurements
from armlearn.errors import InputError
from armlearn.files import require_ours, write_whole
from armlearn.live import verifying
from armlearn.live.escort import Escort
from armlearn.live.reopening import journals_in, new_journal
from armlearn.messages import list_lines, millimetres
from armlearn.models.chain import KinematicChain
from armlearn.rig import Rig
from armlearn.storage import folder as names

# A stream of the seed that no run draws from.
POSES_STREAM = 7
# With fewer poses, any error can be turned and shifted away.
POSES_TO_REALIGN = 6


@dataclass(frozen=True)
class Verification:
    """`tolerance`, in m, is what no measurement may miss by. `count` poses get `cycles` visits."""

    run: FinishedRun
    say: Say
    tolerance: float | None = None
    count: int = 15
    cycles: int = 3

    def of_table(
        self, table: Path, poses: Path | None = None, frame: str | None = None
    ) -> dict[str, Any]:
        run = self.run
        frame = run.aiming(frame, None)["frame"]
        fitted = run.measurements
        arm = replace(run.arm, seen=run.model.predict(fitted.joints, frame=frame))
        reading = read_measurements(table, arm, run.layout, poses)
        for note in reading.notes:
            self.say(note)
        rows = reading.measurements
        if rows.tips.shape[1] != fitted.tips.shape[1]:
            raise InputError(f"{table} and the run's measurements must both have z, or neither")
        copies, returns = fitted_rows(rows, fitted)
        if copies.all():
            raise InputError(
                f"the model was fitted on every row of {table}, so they cannot verify it; leave "
                "out TABLE to get fresh poses"
            )
        if copies.any():
            self.say(f"left out {list_lines(rows.lines[copies])}: the model was fitted on them")
        if returns.any():
            self.say(
                f"{list_lines(rows.lines[returns])}: measured anew, but at a pose that the model "
                "was fitted on, which flatters it"
            )
        more = {"fitted_rows": rows.lines[copies].tolist(), "skipped": reading.skipped}
        more["fitted_poses"] = rows.lines[returns].tolist()
        rows = rows[~copies]
        return self._results(rows, rows.joints, frame, {"table": table, "poses": poses}) | more

    def on_rig(
        self,
        rig: Rig,
        moving: Callable[[], AbstractContextManager[object]] = nullcontext,
        on_progress: Callable[[int], None] = lambda done: None,
    ) -> dict[str, Any]:
        """Each measurement is on disk, in the run's `verifications`, before the next move."""
        run, env = self.run, rig.env
        if run.measurements.socket is not None:
            raise InputError("a run from sockets has no sensor's frame to be verified in")

        def free(poses: Floats) -> Bools:
            within = ((env.arm.low <= poses) & (poses <= env.arm.high)).all(axis=1)
            return np.asarray(within & (True if env.guard is None else env.guard.free(poses)))

        with run.folder.locked(replacing=()):
            candidates = fresh_poses(run, verifying.SPARES * self.count, free, self._rng())
            candidates[: self.count] = candidates[short_order(candidates[: self.count])]
            with moving():
                escort, journal = Escort(rig, run.model), new_journal(run.folder, verifying.FOLDER)
                require_ours(journal.path.with_suffix(".json"))
                self.say(f"measuring into {journal.path}")
                rounds = self.count, self.cycles, run.measurements.latest_setup
                verifying.measure_cycles(rig, escort, journal, candidates, *rounds, on_progress)
            goals = np.array([visit.commanded for visit in journal.visits if visit.tip is not None])
            inputs = {"table": journal.path, "rig": rig.file}
            results = self._results(journal.measured(), goals, "sensor", inputs)
            results["missed"] = len(journal.visits) - len(goals)
            write_whole(journal.path.with_suffix(".json"), json.dumps(results, indent=2).encode())
        return results

    def planned(self) -> Answer:
        """Fresh poses, as a table whose positions are still to be filled in."""
        run = self.run
        poses = fresh_poses(run, self.count, free_without_rig(run), self._rng())
        poses = np.tile(poses[short_order(poses)], (self.cycles, 1))
        ids = [f"V{number + 1}" for number in range(len(poses))]
        blank = run.output.points(np.zeros((0, run.record.dimensions)))
        columns = {"ID": ids, **run.output.poses(poses)} | dict.fromkeys(blank, [None] * len(ids))
        values = {"measurements": 0, "rms_error": None, "passed": None}
        return Answer(columns, values | {"ids": ids, "joints": poses.tolist()})

    def _rng(self) -> np.random.Generator:
        """Other poses after each verification on the rig, and after the run has grown."""
        run = self.run
        sessions = journals_in(run.folder, verifying.FOLDER)
        return np.random.default_rng(
            [run.record.seed, POSES_STREAM, sessions, len(run.measurements)]
        )

    def _results(
        self, rows: Dataset, goals: Floats, frame: str, inputs: dict[str, Path | None]
    ) -> dict[str, Any]:
        run = self.run
        if rows.setup is not None and not isinstance(run.model, KinematicChain):
            rows = replace(rows, setup=None)
        results = scores.score(run.model, rows, goals, frame)
        passed = None if self.tolerance is None else results["max_error"] <= self.tolerance
        if results["poses"] >= POSES_TO_REALIGN:
            left = scores.error_if_realigned(rows.tips, scores.predicted(run.model, rows, frame))
            if left < results["rms_error"] / 3:
                self.say(
                    f"turned and shifted as a whole, these measurements miss by only "
                    f"{millimetres(left)} RMS; has the sensor or the base moved since the run?"
                )
        kept = names.MODEL, names.JOURNAL, names.NOMINAL_URDF, names.TAUGHT
        files = {name: run.folder / name for name in kept} | inputs
        return results | {
            "tolerance": self.tolerance,
            "passed": passed,
            "inputs": {
                name: _hashed(path) for name, path in files.items() if path and path.exists()
            },
        }


def summary(results: dict[str, Any]) -> list[str]:
    """The results as lines for people."""
    labels = {
        "mean_error": "mean",
        "rms_error": "RMS",
        "p95_error": "95th percentile",
        "max_error": f"maximum (line {results['worst_line']})",
        "accuracy": "accuracy, worst pose",
        "repeatability": "repeatability, worst pose",
    }
    few = f"needs {scores.FEWEST_VISITS} visits of a pose"
    lines = [f"Error of {results['measurements']} fresh measurements at {results['poses']} poses:"]
    lines += [
        f"  {label:28}{few if results[key] is None else millimetres(results[key]):>10}"
        for key, label in labels.items()
    ]
    lines += ["Accuracy and repeatability are in the manner of ISO 9283; this is no certification."]
    lines += [f"SHA-256 {each['sha256']}  {each['path']}" for each in results["inputs"].values()]
    if results["passed"] is not None:
        verdict, relation = ("PASS", "within") if results["passed"] else ("FAIL", "beyond")
        lines += [f"{verdict}: the maximum is {relation} {1000 * results['tolerance']:g} mm"]
    return lines


def _hashed(path: Path) -> dict[str, str]:
    with path.open("rb") as file:
        return {"path": str(path), "sha256": file_digest(file, "sha256").hexdigest()}
