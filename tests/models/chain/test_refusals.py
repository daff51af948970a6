"""`KinematicChain.fit` refuses the tables that `armlearn fit` refuses, and for the same cause."""

import numpy as np
import pytest

from armlearn import KinematicChain
from armlearn.errors import InputError
from tests.models.chain.arms import bent, drawing, noisy, poses, seen
from tests.models.chain.test_instruments import BENCHES

ARM = drawing()
Q = poses(ARM, 40)
P = noisy(seen(bent(ARM, 1e-3).tips(Q)), 5e-5)
LATE = np.arange(40)[:, None]
COUPLED = np.eye(6) + np.outer(np.eye(6)[1], np.eye(6)[2])

REFUSED = {
    "moved at about row 20": (Q, P + 0.002 * (LATE >= 20)),
    "the sensor or the base moved at about row 28": (Q, P + 0.03 * (LATE >= 28)),
    "from about row 18, each position": (Q[:-1], np.delete(P, 18, axis=0)),
    '"J6=-J6"': (Q * [1, 1, 1, 1, 1, -1], P),
    '"J2=-J2,J3=-J2-J3,J5=-J5"': (Q @ COUPLED * [1, -1, -1, 1, -1, 1], P),
    '"J2=J2+90deg"': (Q + np.radians([0, 90, 0, 0, 0, 0]), P),
    "joint_2 is swapped with joint_5": (Q[:, [0, 4, 2, 3, 1, 5]], P),
    "mirrored": (Q, P[:, [1, 0, 2]]),
    "no z": (Q, P[:, :2]),
    "the same in every row": (Q, P[[0] * 40]),
    "even corrected": (Q, P[::-1]),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_table_is_refused_with_its_cause(cause):
    with pytest.raises(InputError) as caught:
        KinematicChain(ARM).fit(*REFUSED[cause])
    assert cause in str(caught.value)


def test_a_moved_tracker_is_taken_once_it_has_a_setup():
    moved = LATE >= 20
    model = KinematicChain(ARM).fit(Q, P + 0.002 * moved, setup=moved[:, 0])
    assert model.expected_error() < 2e-4


@pytest.mark.parametrize("spacing", [0.005, 0.15, 0.5])
def test_a_wrong_spacing_is_refused(spacing):
    seated = BENCHES["socket"].poses(30)
    with pytest.raises(InputError, match=f"apart, not {1000 * spacing:g} mm"):
        KinematicChain(ARM).fit_sockets(seated, 0, np.arange(30) % 2, spacing)


def test_a_five_bar_is_no_serial_chain():
    joints = np.random.default_rng(0).uniform([1.6, 0.3], [2.8, 1.5], (40, 2))
    left, right = (0.08 * np.exp(1j * joints) + [-0.03, 0.03]).T
    half = (right - left) / 2
    pen = left + half + 1j * half * np.sqrt(0.12**2 / np.abs(half) ** 2 - 1)
    with pytest.raises(InputError, match="no serial chain fits"):
        KinematicChain().fit(joints, noisy(np.column_stack([pen.real, pen.imag]), 1e-4))
