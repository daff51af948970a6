"""An order of poses that keeps the arm's travel short."""

import numpy as np
from scipy.spatial.distance import cdist

from armlearn.arrays import Floats, Ints


def short_order(poses: Floats) -> Ints:
    """An open path through `poses` (n, joints), by nearest neighbours and then 2-opt.

    Joints move together, so a move takes as long as its longest joint travel.
    """
    count = len(poses)
    # One more stop, at no distance from any other, turns the path into a round trip.
    apart = np.pad(cdist(poses, poses, "chebyshev"), (0, 1))
    tour = [count]
    waiting = np.arange(count)
    while len(waiting):
        nearest = apart[tour[-1], waiting].argmin()
        tour.append(waiting[nearest])
        waiting = np.delete(waiting, nearest)
    stops = np.array([*tour, count])
    while _reverse_stretches(stops, apart):
        pass
    return stops[1:-1]


def _reverse_stretches(stops: Ints, apart: Floats) -> bool:
    """From each stop, reverse the stretch that saves most, in place. Whether any saved travel."""
    saved = False
    for first in range(1, len(stops) - 2):
        before, start = stops[first - 1 : first + 1]
        ends = stops[first:-1]
        after = stops[first + 1 :]
        savings = (
            apart[before, start] + apart[ends, after] - apart[before, ends] - apart[start, after]
        )
        if savings.max() > 1e-9:
            stretch = slice(first, first + savings.argmax() + 1)
            stops[stretch] = stops[stretch][::-1]
            saved = True
    return saved
