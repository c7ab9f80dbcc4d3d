"""botrys through Python, timed as the peers are. See peers.py."""

from typing import Any

import numpy as np

from .pair_peers import Job, Work


def botrys_python(job: Job) -> Work:
    """A mixture takes no start from Python, so its time includes finding one, and its result is not compared."""
    import botrys

    x, start, k, option = np.load(job["path"]), np.load(job["start"]), job["k"], job["option"]
    steps = {"init": start, "max_iter": job["iterations"], "tol": 0, "device": "cpu"}
    mixture = {"covariance_type": option, "max_iter": job["iterations"], "tol": 0, "n_init": 1, "device": "cpu"}

    def tree() -> Any:
        return botrys.linkage(x, *option.split(), device="cpu")[:, 2]

    works: dict[str, Work] = {
        "lloyd": lambda: botrys.KMeans(k, **steps).fit(x).cluster_centers_,
        "start": lambda: botrys.KMeans(k, init="k-means++", n_init=1, max_iter=1, device="cpu").fit(x).cluster_centers_,
        "fuzzy": lambda: botrys.FuzzyCMeans(k, **steps).fit(x).inertia_,
        "em": lambda: botrys.GaussianMixture(k, **mixture).fit(x).n_iter_ * np.nan,
        "pam": lambda: botrys.KMedoids(k, metric=option, n_init=job["starts"] or "auto", device="cpu").fit(x).inertia_,
        "hclust": tree,
        "silhouette": lambda: botrys.silhouette_score(x, start, metric=option, device="cpu"),
        "distance": lambda: botrys.pdist(x, option, device="cpu"),
        "standardize": lambda: botrys.standardize(x, option),
    }
    return works[job["task"]]
