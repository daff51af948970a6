"""The environment's guard for a serial arm: clear wherever the arm may really be."""

from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from armlearn.arrays import Bools, Floats, Ints
from armlearn.errors import HardwareError
from armlearn.hardware.drivers.joints import Joints
from armlearn.kinematics.clearance import Clearance, Unknowns
from armlearn.rig.safety import end_zeros
from armlearn.rig.safety.evidence import hidden_zeros
from armlearn.rig.safety.hypotheses import PATIENCE, Hypotheses

# How far each joint may go from where it began: at first, until the measurements agree with the
# rig file, and before that limit falls away.
FIRST_REACH, LEASH, WIDE = np.radians([5.0, 12.0, 60.0])
# With each measurement that reach grows by this, or by less while some rival is left.
GROWTH, DOUBTFUL_GROWTH = 2.0, 1.3
MOST_RIVALS = 12
# Checks hold for errors of this many standard deviations.
SIGMAS = 3.0
# A smaller error of a joint is within the margin.
NOTABLE = np.radians(1.5)
# The marker counts as placed to within this share of the reach.
PLACED = 0.15
# Rounding to these, in reaches and rad, spares laying out the checks after each measurement.
POINT_STEP, ANGLE_STEP = 0.01, np.radians(3)
# Later rows hardly change the checks.
ROWS_OBSERVED = 24
# How likely it is that a stalk is in the way, until the marker is placed.
STALK_RISK = 0.05
UNCONFIRMED = (
    "the measurements have not confirmed the joints' directions and zeros for so large a move; "
    "resume `armlearn learn` with a larger --budget"
)


class Guard:
    """It begins by knowing only the rig file, and keeps the arm within `LEASH` of its start.

    Beyond that, a move must be clear for every hypothesis that the measurements leave, with the
    fitted marker, the given tools, and any error of the end joints' zeros.

    Args:
        pen: The measured point is the tool itself, which settles the last joint's zero.
    """

    def __init__(self, clearance: Clearance, joints: Joints, pen: bool) -> None:
        self.clearance = clearance
        self._offset = joints.offset
        self._stalk = 0.0 if pen else end_zeros.longest_stalk(clearance)
        self._allowing_for = lru_cache(8)(clearance.allowing_for)
        self._given = Unknowns()
        self._zero_error = end_zeros.UNCONFIRMED
        self._last_zero: float | None = None
        self.forget()

    def forget(self) -> None:
        """Begin again, as for an arm that has just been switched on."""
        self.poses: list[Floats] = []
        """Those at which the tip was measured."""
        self._tips: list[Floats] = []
        self._anchor: Floats | None = None
        self._hypotheses: Hypotheses | None = None
        self._reach = FIRST_REACH
        self.supervised = False
        """Whether a run supplies the rows, and so makes any first moves itself."""
        self._markers = np.zeros((0, 3))
        self._marker_error = 0.0
        self._maps = [(np.ones_like(self._offset), np.zeros_like(self._offset))]
        self._changed()

    def observe(self, joints: Floats, tip: Floats | None) -> None:
        """Take in one step of the environment."""
        enough = self.confirmed and len(self.poses) >= ROWS_OBSERVED
        if not (tip is None or self.supervised or enough):
            self._learn([*self.poses, joints], [*self._tips, tip])

    def recall(self, joints: Floats, tips: Floats, setups: Ints) -> None:
        """Judge by these rows, in place of the environment's. Each setup has its own frame."""
        self.supervised = True
        if len(joints):
            numbers, counts = np.unique(setups, return_counts=True)
            latest = setups == numbers[::-1][np.minimum(counts, PATIENCE)[::-1].argmax()]
            self._learn(list(joints[latest]), list(tips[latest]))

    def trust(self, marker: Floats) -> None:
        """Take the rig file's directions and zeros as right, since a calibration has used them."""
        self.supervised = True
        self._reach = np.inf
        self._markers = marker[None]
        self._changed()

    def carry(self, tool: Floats, fitted: bool = False) -> None:
        """Keep this point (3,) of the tip link clear too. A `fitted` one is where it is read."""
        name = "touched" if fitted else "tools"
        points = (*getattr(self._given, name), tuple(tool.tolist()))
        self._given = replace(self._given, **{name: points})  # type: ignore[arg-type]
        self._changed()

    def settle(self, zero_error: float | None = None, last_zero: float | None = None) -> None:
        """Both end zeros are right to within `zero_error`; the last one is off by `last_zero`."""
        self._zero_error = self._zero_error if zero_error is None else zero_error
        self._last_zero = self._last_zero if last_zero is None else last_zero
        self._changed()

    @property
    def confirmed(self) -> bool:
        return bool(self._reach == np.inf)

    @property
    def on_leash(self) -> bool:
        return bool(self._reach <= LEASH)

    def require_sound(self, fresh: bool = True) -> None:
        """Raise if the rows contradict the rig file or, if the last is `fresh`, each other."""
        if (known := self._hypotheses) is None:
            return
        if cause := known.contradiction or (known.slip if fresh else None):
            raise HardwareError(cause)

    def region(self, start: Floats) -> tuple[Floats, Floats]:
        """The corners of the box of poses that the arm may go to from `start`."""
        # An arm that is found far outside it was put there by hand, and begins there.
        if self._anchor is None or np.abs(start - self._anchor).max() > self._reach + LEASH / 2:
            self._anchor = start.copy()
        return self._anchor - self._reach, self._anchor + self._reach

    def free(self, poses: Floats) -> Bools:
        free = self._within_stops(None, poses)
        for gain, shift in self._maps:
            free[free] = self._checks.free(gain * poses[free] + shift)
        return free

    def reachable(self, start: Floats, poses: Floats) -> Bools:
        low, high = self.region(start)
        clear = ((low <= poses) & (poses <= high)).all(axis=1) & self._within_stops(start, poses)
        checks, maps = self._checks_from(start)
        if self.is_folded(start):
            clear &= np.abs(poses - start).max(axis=1) <= LEASH
        for gain, shift in maps:
            clear[clear] = checks.reachable(gain * start + shift, gain * poses[clear] + shift)
        return np.asarray(clear)

    def is_folded(self, pose: Floats) -> bool:
        """Whether the arm lies on itself or on the table, as it does at rest."""
        gain, shift = self._maps[0]
        return self._checks.is_folded(gain * pose + shift)

    def depths(self, poses: Floats) -> Floats:
        """How far inside the margin the best fit puts each pose, in m, seen from the first."""
        checks, maps = self._checks_from(poses[0])
        gain, shift = maps[0]
        return checks.depths(gain * poses + shift)

    def why_not(self, start: Floats | None, pose: Floats) -> str:
        checks, maps = (self._checks, self._maps) if start is None else self._checks_from(start)
        for gain, shift in maps:
            origin = None if start is None else gain * start + shift
            if why := checks.why_not(origin, gain * pose + shift):
                return why + (end_zeros.WAY_OUT if " if the zero of " in why else "")
        if not self._within_stops(start, pose[None])[0]:
            return "with the joints' zeros as fitted, a joint would pass its limit in the URDF"
        if start is None or self.reachable(start, pose[None])[0]:
            return ""
        return (
            "the arm is folded, and must get clear in short moves"
            if self.confirmed
            else UNCONFIRMED
        )

    def risk(self, start: Floats, poses: Floats) -> Floats:
        """On the leash: the probability of the rivals under which each move is not clear."""
        risk = np.zeros(len(poses))
        if self.on_leash:
            risk += STALK_RISK * ~self._with_any_marker(0.0).reachable(start, poses)
            known = self._known(start)
            rivals = zip(known.guesses.signs, known.guesses.shifts, known.weights, strict=True)
            for sign, shift, weight in rivals:
                risk += weight * ~self._checks.reachable(sign * start + shift, sign * poses + shift)
        return risk

    def expected_free(self, poses: Floats) -> Bools:
        """Which poses should be free once the rig file is confirmed, wherever the marker is."""
        return self._with_any_marker(self._zero_error).free(poses)

    def _with_any_marker(self, zero_error: float) -> Clearance:
        unknowns = self._unknowns(np.zeros((1, 3)), self._stalk, zero_error)
        return self._allowing_for(unknowns)

    def _checks_from(self, start: Floats) -> tuple[Clearance, list[tuple[Floats, Floats]]]:
        """No way out of a fold suits every hypothesis, so there the best fit alone counts."""
        if self.on_leash or not self.is_folded(start):
            return self._checks, self._maps
        return self._allowing_for(self._unknowns(self._markers[:1], 0.0, 0.0)), self._maps[:1]

    def _known(self, start: Floats) -> Hypotheses:
        if self._hypotheses is None:
            self._hypotheses = Hypotheses(self.clearance.geometry, self._offset, start)
        return self._hypotheses

    def _learn(self, poses: list[Floats], tips: list[Floats]) -> None:
        self.poses = poses
        self._tips = tips
        known = self._known(poses[0])
        known.update(np.array(poses), np.array(tips), narrow=not self.on_leash)
        self._anchor = poses[0] if self._anchor is None else self._anchor
        self._reach = min(LEASH, FIRST_REACH * GROWTH ** min(len(poses) - 1, 2))
        self._maps = [(np.ones_like(self._offset), np.zeros_like(self._offset))]
        self._markers = np.zeros((0, 3))
        if (fits := known.fits) is not None and known.explained and not known.contradiction:
            error = SIGMAS * fits.marker_std.max()
            sure = known.rig_file_stands and error < PLACED * self.clearance.geometry.reach
            if sure or (len(poses) >= PATIENCE and len(fits.log) <= MOST_RIVALS):
                travelled = np.abs(np.array(poses) - poses[0]).max()
                reach = max(travelled, LEASH) * (GROWTH if sure else DOUBTFUL_GROWTH)
                room = np.abs(self.clearance.geometry.bounds.scale).max()
                self._reach = np.inf if reach > min(WIDE, room) else reach
                self._markers = fits.marker
                self._marker_error = error
                self._maps = known.maps(SIGMAS, NOTABLE)
        self._changed()

    def _changed(self) -> None:
        vars(self).pop("_checks", None)

    @cached_property
    def _checks(self) -> Clearance:
        """On the leash the user vouches for the room, so only the rig file itself is checked."""
        if self.on_leash:
            return self._allowing_for(self._given)
        return self._allowing_for(
            self._unknowns(self._markers, self._marker_error, self._zero_error)
        )

    def _unknowns(self, markers: Floats, error: float, zero_error: float) -> Unknowns:
        arm = self.clearance.geometry
        step = POINT_STEP * arm.reach
        first, last = hidden_zeros(arm)[[0, -1]]
        arcs = self._last_zeros(markers, error if self._markers is markers else 0.0, zero_error)
        low, high = np.floor(arcs[0] / ANGLE_STEP), np.ceil(arcs[1] / ANGLE_STEP)
        return replace(
            self._given,
            markers=tuple(dict.fromkeys(map(tuple, step * np.round(markers / step)))),
            marker_error=step * np.floor(error / step),
            first_zero=(-zero_error * first, zero_error * first),
            last_zero=(low * ANGLE_STEP * last, high * ANGLE_STEP * last),
        )

    def _last_zeros(self, markers: Floats, error: float, zero_error: float) -> tuple[float, float]:
        if self._last_zero is not None:
            return self._last_zero, self._last_zero
        stalk = self._stalk and self._stalk + error
        arcs = [end_zeros.last_zeros(self.clearance, marker, stalk) for marker in markers]
        ends = np.clip(arcs, -zero_error, zero_error)
        return min(0.0, ends.min()), max(0.0, ends.max())

    def _within_stops(self, start: Floats | None, poses: Floats) -> Bools:
        """By the best fit, no joint passes the URDF's limit, or goes further beyond it."""
        arm = self.clearance.geometry
        gain, shift = self._maps[0]
        low, high = arm.low - NOTABLE, arm.high + NOTABLE
        if start is not None:
            low = np.minimum(low, gain * start + shift)
            high = np.maximum(high, gain * start + shift)
        fitted = gain * poses + shift
        return np.asarray(((low <= fitted) & (fitted <= high)).all(axis=1))
