"""The peers for PAM and hierarchical clustering. See peers.py. The work returns the cost, or the heights."""

from typing import Any

import numpy as np

from .pair_peers import Job, Work


def condensed(x: Any, metric: str) -> Any:
    """Gower's coefficient of measurements and codes goes through SciPy too, which is far faster than daisy."""
    from scipy.spatial.distance import pdist

    if metric == "mixed":
        half = x.shape[1] // 2
        return (
            pdist(x[:, :half], "hamming") * half + pdist(x[:, half:] / np.ptp(x[:, half:], 0), "cityblock")
        ) / x.shape[1]
    if metric == "gower":
        return pdist(x / np.ptp(x, 0) / x.shape[1], "cityblock")
    return pdist(x, metric.replace("manhattan", "cityblock"))


def fastcluster(job: Job) -> Work:
    import fastcluster

    x, (linkage, metric) = np.load(job["path"]).astype(np.float64), job["option"].split()
    if metric == "euclidean" and linkage in ("single", "ward", "centroid", "median"):
        return lambda: fastcluster.linkage_vector(x, linkage)[:, 2]
    if (linkage, metric) == ("single", "manhattan"):
        return lambda: fastcluster.linkage_vector(x, linkage, "cityblock")[:, 2]
    return lambda: fastcluster.linkage(condensed(x, metric), linkage, preserve_input=False)[:, 2]


def genieclust(job: Job) -> Work:
    """The spanning tree that genieclust builds on."""
    from quitefastmst import mst_euclid

    x = np.load(job["path"])
    return lambda: mst_euclid(x)[0]


def cuhc(job: Job) -> Work:
    import cuhc

    x = np.load(job["path"])
    return lambda: cuhc.linkage(x, job["option"].split()[0])[:, 2]


def kmedoids(job: Job) -> Work:
    import kmedoids
    from scipy.spatial.distance import squareform
    from sklearn.metrics import pairwise_distances

    x, metric = np.load(job["path"]), job["option"]

    def work() -> Any:
        own = metric in ("euclidean", "manhattan")
        matrix = pairwise_distances(x, metric=metric) if own else squareform(condensed(x, metric))
        return kmedoids.fasterpam(matrix, job["k"], random_state=0).loss

    return work
