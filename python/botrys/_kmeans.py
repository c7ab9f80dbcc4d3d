"""k-means and mini-batch k-means as scikit-learn estimators."""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from . import _core
from ._errors import TooFewRowsError
from ._estimator import Predictor, restarts_of
from ._frames import align_columns, is_frame
from ._input import RandomState, as_input, as_weights, convert_like, gpu_of, seed_of, session_for

_INIT_NAMES = ("auto", "k-means++", "minibatch", "random")
_Fit = tuple[_core.Model, NDArray[np.int32], NDArray[np.float64], float, int, NDArray[np.int64]]


class CenterEstimator(Predictor):
    """An estimator that starts as k-means does."""

    n_clusters: int
    init: Any
    n_init: int | str
    random_state: RandomState
    cluster_centers_: Any

    def _get_host_centers(self, session: _core.Session) -> NDArray[np.float64]:
        centers = align_columns(self.cluster_centers_, getattr(self, "feature_names_in_", ()), "cluster_centers_")
        if type(centers) is not np.ndarray:
            centers = _core.copy_to_host(session, as_input(session, centers))
        return np.ascontiguousarray(centers, np.float64)

    def _build_model(self, session: _core.Session) -> _core.Model:
        return self._model.replace_centers(self._get_host_centers(session))

    def _make_parameters(self, session: _core.Session, x: Any) -> _core.KMeansParameters:
        parameters = _core.KMeansParameters()
        parameters.k, parameters.seed = self.n_clusters, seed_of(self.random_state)
        if not isinstance(self.init, str):
            start = align_columns(self.init, x.columns if is_frame(x) else (), "init")
            parameters.start, parameters.restarts = as_input(session, start), 1
        elif self.init in _INIT_NAMES:
            parameters.init, parameters.restarts = self.init, restarts_of(self.n_init)
        else:
            raise ValueError(f"init must be one of {_INIT_NAMES} or an array of centers, got {self.init!r}")
        return parameters


class _BaseKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, CenterEstimator):
    # Class-level defaults serve pickles that lack these parameters.
    metric = "euclidean"
    output_type = "numpy"
    _keeps_compact = True

    def _is_cosine(self) -> bool:
        if self.metric not in ("euclidean", "cosine"):
            raise ValueError(f"metric must be 'euclidean' or 'cosine', got {self.metric!r}")
        return self.metric == "cosine"

    def _get_inspection_metric(self) -> str | None:
        return "cosine" if self._is_cosine() else "euclidean"

    def _get_output_gpu(self, x: Any) -> int | None:
        if self.output_type not in ("numpy", "input"):
            raise ValueError(f"output_type must be 'numpy' or 'input', got {self.output_type!r}")
        return gpu_of(x) if self.output_type == "input" else None

    def _convert_output(self, array: NDArray[Any], x: Any) -> Any:
        gpu = self._get_output_gpu(x)
        if gpu is None:
            return array
        return convert_like(_core.copy_to_device(session_for(x, self.device, self.n_jobs), array, gpu), x)

    def _make_parameters(self, session: _core.Session, x: Any) -> _core.KMeansParameters:
        self._get_output_gpu(None)
        parameters = super()._make_parameters(session, x)
        parameters.cosine = self._is_cosine()
        return parameters

    def _run_fit(self, x: Any, sample_weight: Any) -> _Fit:
        session, data = self._input(x, fitting=True)
        parameters, weights = self._make_parameters(session, x), as_weights(sample_weight)
        try:
            return _core.kmeans(session, data, parameters, weights)
        except TooFewRowsError as error:
            # As in scikit-learn, too few distinct rows are a warning, and the extra clusters stay empty.
            warnings.warn(str(error), ConvergenceWarning, stacklevel=3)
            parameters.k, parameters.init, parameters.start = error.distinct, "k-means++", None
            return _core.kmeans(session, data, parameters, weights)

    def _store_fit(self, fit: _Fit, x: Any) -> None:
        self._model, labels, centers, self.inertia_, self.n_iter_, _ = fit
        self._n_features_out = self.n_clusters
        self.labels_ = self._convert_output(labels, x)
        self.cluster_centers_ = self._convert_output(self._pad_centers(centers), x)

    def _pad_centers(self, centers: NDArray[np.float64]) -> NDArray[np.float64]:
        """Repeats the centers if the data had fewer distinct rows than clusters."""
        shape = (self._n_features_out, centers.shape[1])
        return centers if centers.shape == shape else np.resize(centers, shape)

    def predict(self, X: Any) -> Any:
        """Each row's nearest center. The fitted rows get `labels_`."""
        return self._convert_output(self._predict(X)[0], X)

    def transform(self, X: Any) -> Any:
        """Each row's Euclidean distance to each center. Under cosine, the row is first scaled to unit length."""
        session, data = self._input(X, fitting=False)
        on_device = self._get_output_gpu(X) is not None
        distances = _core.compute_center_distances(
            session, data, self._get_host_centers(session), self._is_cosine(), on_device
        )
        return convert_like(distances, X) if isinstance(distances, _core.DeviceArray) else distances

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The negative of the weighted sum of squared distances from the rows to their nearest centers."""
        session, data = self._input(X, fitting=False)
        return -_core.compute_wgss(
            session, data, self._get_host_centers(session), self._is_cosine(), as_weights(sample_weight)
        )


class KMeans(_BaseKMeans):
    """Lloyd's algorithm, with the same bits on any device.

    A fit ends once at most the fraction `tol` of the rows change cluster. `init="auto"` is "minibatch" on large
    problems and "k-means++" otherwise. With `output_type="input"`, a GPU array gives GPU arrays.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "auto",
        n_init: int | str = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        metric: str = "euclidean",
        random_state: RandomState = None,
        output_type: str = "numpy",
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters, self.init, self.n_init, self.max_iter, self.tol = n_clusters, init, n_init, max_iter, tol
        self.metric, self.random_state, self.output_type = metric, random_state, output_type
        self.device, self.n_jobs = device, n_jobs

    def _make_parameters(self, session: _core.Session, x: Any) -> _core.KMeansParameters:
        parameters = super()._make_parameters(session, x)
        parameters.max_iterations, parameters.tolerance = self.max_iter, self.tol
        return parameters

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "KMeans":
        self._store_fit(self._run_fit(X, sample_weight), X)
        return self


class MiniBatchKMeans(_BaseKMeans):
    """Mini-batch k-means, with the same bits on any device.

    `fit` makes `epochs` passes, which may be fractional, and then assigns every row exactly. It derives the batch
    size from the data's shape. The other parameters are those of `KMeans`.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "auto",
        n_init: int | str = "auto",
        epochs: float = 5,
        metric: str = "euclidean",
        random_state: RandomState = None,
        output_type: str = "numpy",
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters, self.init, self.n_init, self.epochs = n_clusters, init, n_init, epochs
        self.metric, self.random_state, self.output_type = metric, random_state, output_type
        self.device, self.n_jobs = device, n_jobs

    def _make_parameters(self, session: _core.Session, x: Any) -> _core.KMeansParameters:
        parameters = super()._make_parameters(session, x)
        parameters.minibatch, parameters.epochs = True, self.epochs
        return parameters

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "MiniBatchKMeans":
        fit = self._run_fit(X, sample_weight)
        self._store_fit(fit, X)
        self.n_steps_, self.n_iter_ = self.n_iter_, math.ceil(self.epochs)
        self._masses = self._sum_masses(fit, sample_weight)
        self._state: _core.MiniBatchState | None = None
        return self

    def _sum_masses(self, fit: _Fit, sample_weight: Any) -> NDArray[np.float64]:
        masses = fit[5] if sample_weight is None else np.bincount(fit[1], as_weights(sample_weight))
        return np.pad(masses.astype(np.float64), (0, self.n_clusters - len(masses)))

    def _get_masses(self, session: _core.Session, centers: NDArray[np.float64]) -> NDArray[np.float64]:
        """The weight behind each of `centers`. An assigned center takes that of the nearest fitted one."""
        if np.array_equal(centers, self._pad_centers(self._model.get_centers())):
            return self._masses
        return self._masses[_core.predict(session, self._model, _core.Input(centers), False)[0]]

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "MiniBatchKMeans":
        """Updates the centers with `X` as one batch. `labels_` and `inertia_` are then those of the batch.

        The first batch supplies the initial centers, so it needs `n_clusters` distinct rows unless `init` is an array.
        """
        is_first = not hasattr(self, "_state")
        session, data = self._input(X, fitting=is_first)
        if is_first:
            state = _core.MiniBatchState()
        else:
            centers = self._get_host_centers(session)
            if self._state is not None and np.array_equal(centers, self._model.get_centers()):
                state = self._state
            else:
                state = _core.MiniBatchState(centers, self._get_masses(session, centers))
        fit = _core.kmeans_partial_fit(
            session, data, self._make_parameters(session, X), as_weights(sample_weight), state
        )
        self._store_fit(fit, X)
        self._masses = self._sum_masses(fit, sample_weight)
        self._state, self.n_steps_, self.n_iter_ = state, 1 if is_first else self.n_steps_ + 1, 1
        return self
