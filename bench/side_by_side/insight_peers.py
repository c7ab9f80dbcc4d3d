"""The peers for prediction, projections and comparison. See peers.py.

Prediction runs from file to file, with the parameters of botrys's own model.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np

from .pair_peers import Job, Work


def estimator_from(model: dict[str, Any], x: Any, kmeans: Any) -> Any:
    if model["method"] == "kmeans":
        centres = np.array(model["centers"], x.dtype)
        return kmeans(len(centres), init=centres, n_init=1, max_iter=1).fit(np.repeat(centres, 2, 0))
    from sklearn.mixture import GaussianMixture

    fitted = GaussianMixture(model["k"])
    covariances = np.reshape(model["covariances"], (model["k"], x.shape[1], x.shape[1]))
    fitted.weights_, fitted.means_ = np.array(model["weights"], x.dtype), np.array(model["means"], x.dtype)
    fitted.precisions_cholesky_ = np.linalg.inv(np.linalg.cholesky(covariances)).transpose(0, 2, 1).astype(x.dtype)
    return fitted


def predictor(job: Job, kmeans: Any) -> Work:
    model = json.loads(Path(job["start"]).read_text())
    if model["method"] == "pam":
        from sklearn.metrics import pairwise_distances_argmin

        medoids = np.array(model["centers"], np.float32)
        return lambda: pairwise_distances_argmin(np.load(job["path"]), medoids, metric=model["metric"]).astype(np.int32)
    fitted = estimator_from(model, np.load(job["path"], mmap_mode="r"), kmeans)
    return lambda: fitted.predict(np.asarray(np.load(job["path"], mmap_mode="r")))


def sklearn_predict(job: Job) -> Work:
    from sklearn.cluster import KMeans

    return predictor(job, KMeans)


def intelex_predict(job: Job) -> Work:
    from sklearnex.cluster import KMeans

    return predictor(job, KMeans)


def sklearn_project(job: Job) -> Work:
    """It returns the eigenvalues; for canonical discriminants, their shares."""
    from sklearn.decomposition import PCA
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.manifold import ClassicalMDS

    x, labels = np.load(job["path"]), np.load(job["start"])
    model, result = {
        "pca": (PCA(2), "explained_variance_"),
        "canonical": (LinearDiscriminantAnalysis("eigen", n_components=2), "explained_variance_ratio_"),
        "mds": (ClassicalMDS(2, metric="manhattan"), "eigenvalues_"),
    }[job["option"]]

    def work() -> Any:
        model.fit_transform(x, labels)
        return getattr(model, result)

    return work


def sklearn_compare(job: Job) -> Work:
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    a, b = np.load(job["path"]), np.load(job["start"])
    return lambda: [adjusted_rand_score(a, b), normalized_mutual_info_score(a, b)]
