"""Fuzzy c-means, PAM and hierarchical clustering as scikit-learn estimators."""

from typing import Any

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils import check_array

from . import _core
from ._estimator import Estimator, Predictor, restarts_of
from ._input import Floats, Labels, RandomState, as_input, fill_missing, metric_name, seed_of
from ._kmeans import CenterEstimator
from ._kmeans import KMeans as KMeans  # Pickles name the class by this module.


class FuzzyCMeans(ClusterMixin, CenterEstimator):
    """Fuzzy c-means with the fuzziness `m`. `tol` bounds the share by which the objective still falls."""

    def __init__(
        self,
        n_clusters: int = 3,
        *,
        m: float = 2.0,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 1000,
        tol: float = 1e-9,
        random_state: RandomState = None,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters, self.m, self.init, self.n_init, self.max_iter, self.tol = (
            n_clusters,
            m,
            init,
            n_init,
            max_iter,
            tol,
        )
        self.random_state, self.device, self.n_jobs = random_state, device, n_jobs

    def fit(self, X: Any, y: Any = None) -> "FuzzyCMeans":
        session, data = self._input(X, fitting=True)
        parameters = self._make_parameters(session, X)
        parameters.max_iterations, parameters.tolerance = self.max_iter, self.tol
        fit = _core.fuzzy(session, data, parameters, self.m)
        self._model, self.labels_, self.cluster_centers_, self.inertia_, self.n_iter_, self.memberships_ = fit
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each row's memberships."""
        return self._predict(X, memberships=True)[1]


class _Pairs(Estimator):
    metric: str
    _takes_categories = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric == "gower"
        return tags

    def _get_inspection_metric(self) -> str | None:
        return metric_name(self.metric)


class KMedoids(ClusterMixin, _Pairs, Predictor):
    """PAM under any metric. `method` is fasterpam, classic (or pam), clara or onebatch."""

    cluster_centers_: Any
    _medoid_frame: Any = None

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str = "euclidean",
        method: str = "fasterpam",
        n_init: int | str = "auto",
        random_state: RandomState = None,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters, self.metric, self.method, self.n_init = n_clusters, metric, method, n_init
        self.random_state, self.device, self.n_jobs = random_state, device, n_jobs

    def fit(self, X: Any, y: Any = None) -> "KMedoids":
        method = "classic" if self.method == "pam" else self.method
        fit = _core.pam(
            *self._input(X, True),
            metric_name(self.metric),
            self.n_clusters,
            method,
            restarts_of(self.n_init),
            seed_of(self.random_state),
        )
        self._model, self.labels_, centres, self.inertia_, self.n_iter_, self.medoid_indices_ = fit
        self.cluster_centers_ = X.iloc[self.medoid_indices_].copy() if self._fitted_to_frame else centres
        self._medoid_frame = self.cluster_centers_.copy() if self._fitted_to_frame else None
        return self

    def _build_model(self, session: _core.Session) -> _core.Model:
        if self._model is None:
            raise ValueError("a model needs coordinates, not distances")
        if not self._fitted_to_frame:
            centers = _core.copy_to_host(session, as_input(session, self.cluster_centers_))
            return self._model.replace_centers(np.ascontiguousarray(centers, np.float64))
        if self._medoid_frame is None or self.cluster_centers_.equals(self._medoid_frame):
            return self._model
        indices = _core.predict(session, self._model, self._input(self.cluster_centers_, False)[1], False)[0]
        if not np.array_equal(self.cluster_centers_.astype(str), self._medoid_frame.iloc[indices].astype(str)):
            raise ValueError("cluster_centers_ of a frame with categories may only be reordered or reduced")
        return self._model.replace_centers(self._model.get_centers()[indices])

    def predict(self, X: Any) -> Labels:
        """Each row's nearest medoid. Under 'precomputed', X has the distances to the fitted rows."""
        session, data = self._input(X, False)
        if self._model is not None:
            return _core.predict(session, self._build_model(session), data, False)[0]
        by_row = np.argsort(self.medoid_indices_).astype(np.int32)
        labels: Labels = by_row[check_array(fill_missing(X))[:, self.medoid_indices_[by_row]].argmin(1)]
        return labels


class AgglomerativeClustering(ClusterMixin, _Pairs):
    """Any of the ten linkages. With `distance_threshold`, merges at or above it are not made."""

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: str = "euclidean",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = True,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters, self.metric, self.linkage, self.distance_threshold = (
            n_clusters,
            metric,
            linkage,
            distance_threshold,
        )
        self.compute_distances, self.device, self.n_jobs = compute_distances, device, n_jobs

    def fit(self, X: Any, y: Any = None) -> "AgglomerativeClustering":
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError("exactly one of n_clusters and distance_threshold must be None")
        tree = _core.hclust(*self._input(X, True, 2), metric_name(self.metric), self.linkage, 0)
        self.n_leaves_, self.n_connected_components_ = len(tree) + 1, 1 + int(np.isinf(tree[:, 2]).sum())
        k, height = self.n_clusters, self.distance_threshold
        if height is not None:
            k, height = (self.n_leaves_, None) if height == 0 else (None, float(np.nextafter(height, 0)))
        self.labels_ = _core.cut(_core.Input(tree), k, height)
        self.n_clusters_, self.children_ = int(self.labels_.max()) + 1, tree[:, :2].astype(np.intp)
        if self.compute_distances or self.distance_threshold is not None:
            self.distances_ = tree[:, 2].copy()
        return self
