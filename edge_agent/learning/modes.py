"""Operating modes: the separate clusters that healthy windows form."""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster import hierarchy

MAX_MODES = 12
MIN_MODE_WINDOWS = 10
# Two clusters are different modes when their centres lie further apart than this times their radii's sum.
MIN_SEPARATION = 0.9
# Slices of one even spread lie √(3 / columns) apart by that measure, which matters with few columns.
MIN_SEPARATION_OF_ONE_COLUMN = 2.2
MAX_CLUSTERED_WINDOWS = 1500

Matrix = NDArray[np.float64]


def find_modes(windows: Matrix) -> NDArray[np.intp]:
    """The mode of each window, numbered from the quietest. Stray windows, such as a knock, get -1."""
    sample = windows[:: -(-len(windows) // MAX_CLUSTERED_WINDOWS)]
    cut = hierarchy.fcluster(hierarchy.ward(sample), MAX_MODES, criterion="maxclust")
    clusters = _merge_overlapping([sample[cut == number] for number in np.unique(cut)])
    centres = np.array(sorted((cluster.mean(axis=0) for cluster in clusters), key=np.mean))
    nearest = nearest_centres(windows, centres)
    lasting = np.bincount(nearest, minlength=len(centres)) >= MIN_MODE_WINDOWS
    if lasting[nearest].mean() < 0.9:
        # Too many to call strays: the machine varies freely, and one wide mode covers that.
        return np.zeros(len(windows), np.intp)
    return np.where(lasting, np.cumsum(lasting) - 1, -1)[nearest]


def nearest_centres(windows: Matrix, centres: Matrix) -> NDArray[np.intp]:
    nearest: NDArray[np.intp] = np.argmin((centres**2).sum(axis=1) - 2 * windows @ centres.T, axis=1)
    return nearest


def _merge_overlapping(clusters: list[Matrix]) -> list[Matrix]:
    while len(clusters) > 1:
        centres = np.array([cluster.mean(axis=0) for cluster in clusters])
        radii = np.array([np.sqrt(cluster.var(axis=0).sum()) for cluster in clusters])
        # A handful of windows understates its own spread, so it is given the typical one.
        sizes = np.array([len(cluster) for cluster in clusters])
        radii = np.where(sizes < MIN_MODE_WINDOWS, np.maximum(radii, radii[sizes.argmax()]), radii)
        separation = np.linalg.norm(centres[:, None] - centres, axis=2) / (radii[:, None] + radii + 1e-9)
        np.fill_diagonal(separation, np.inf)
        first, second = sorted(np.unravel_index(separation.argmin(), separation.shape))
        if separation[first, second] >= max(
            MIN_SEPARATION, MIN_SEPARATION_OF_ONE_COLUMN / np.sqrt(centres.shape[1])
        ):
            break
        clusters[first] = np.concatenate((clusters[first], clusters.pop(second)))
    return clusters
