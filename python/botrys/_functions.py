"""Functions in the manner of SciPy and scikit-learn."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._frames import find_category_indices, is_frame, normalize_frame
from ._input import (
    Floats,
    Labels,
    RandomState,
    as_input,
    as_weights,
    fill_missing,
    get_column_names,
    metric_name,
    seed_of,
    session_for,
)

_MISSING_LABELS = ("nan", "NaN", "None", "<NA>", "NaT")


def pdist(
    X: Any, metric: str = "euclidean", *, p: float | None = None, device: str = "auto", n_jobs: int | None = None
) -> Floats:
    """The distances between all rows, condensed as SciPy's."""
    session = session_for(X, device, n_jobs)
    return _core.distances(session, as_input(session, X), None, metric_name(metric, p)).ravel()


def cdist(
    XA: Any,
    XB: Any,
    metric: str = "euclidean",
    *,
    p: float | None = None,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Floats:
    """The distances from each row of XA to each of XB. A metric that scales the columns does so over both."""
    first, second = normalize_frame(XA), normalize_frame(XB)
    named = is_frame(XA) and is_frame(XB) and set(XA.columns) == set(XB.columns)
    has_categories = bool(find_category_indices(first) or find_category_indices(second))
    if named and not XA.columns.equals(XB.columns):
        second = second[XA.columns]
    if has_categories and not (is_frame(XA) and is_frame(XB)):
        raise ValueError("if XA or XB has categories, both must be frames")
    session = session_for(XA, device, n_jobs)
    inputs = as_input(session, first, has_categories), as_input(session, second, has_categories)
    return _core.distances(session, *inputs, metric_name(metric, p))


def linkage(
    y: Any,
    method: str = "single",
    metric: str = "euclidean",
    *,
    neighbors: int = 0,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Floats:
    """SciPy's linkage matrix, from rows or from condensed distances."""
    if (len(y.shape) if hasattr(y, "shape") else np.ndim(y)) == 1:
        y, metric = (fill_missing(y) if hasattr(y, "reshape") else np.asarray(y)).reshape(-1, 1), "precomputed"
        if len(y) == 1:
            y = np.array([[0, float(y[0, 0])], [float(y[0, 0]), 0]])
    session = session_for(y, device, n_jobs)
    data = as_input(session, y)
    _core.inspect(session, data, get_column_names(y), metric_name(metric))
    return _core.hclust(session, data, metric_name(metric), method, neighbors)


def _encode_labels(labels: Any) -> Labels:
    """Codes from 0, and -1 for a missing label."""
    if np.ndim(labels) != 1:
        raise ValueError("there must be one label for each row")
    values: np.ma.MaskedArray[Any, Any] = np.ma.asarray(labels, object if isinstance(labels, list) else None)
    if hasattr(labels, "isna"):
        is_missing = np.asarray(labels.isna())
    elif values.dtype == object:
        is_null = [not isinstance(label, str) and str(label) in _MISSING_LABELS for label in values.data]
        is_missing = np.ma.getmaskarray(values) | is_null
    else:
        is_missing = np.ma.getmaskarray(values) | (values.data != values.data)
    codes = np.full(len(is_missing), -1, np.int32)
    codes[~is_missing] = np.unique(np.asarray(labels)[~is_missing], return_inverse=True)[1]
    return codes


def _select_rows(session: _core.Session, x: Any, mask: NDArray[np.bool_]) -> Any:
    rows = x if is_frame(x) else _core.copy_to_host(session, as_input(session, x))
    if len(rows) != len(mask):
        raise ValueError(f"{len(mask)} labels for {len(rows)} rows")
    return rows[mask]


def _silhouette(
    x: Any, labels: Any, metric: str, sample: int, seed: int, device: str, n_jobs: int | None
) -> tuple[float, Floats]:
    codes = _encode_labels(labels)
    session = session_for(x, device, n_jobs)
    is_labeled = codes >= 0
    if not is_labeled.all():
        x = _select_rows(session, x, is_labeled)
        x = np.asarray(x)[:, is_labeled] if metric == "precomputed" else x
        warnings.warn(f"dropped {(~is_labeled).sum()} of {len(codes)} rows, whose label is missing", stacklevel=3)
    data = as_input(session, x)
    _core.inspect(session, data, get_column_names(x), metric_name(metric))
    average, labeled_widths = _core.silhouette(session, data, metric_name(metric), codes[is_labeled], sample, seed)
    widths = np.full(len(codes), np.nan)
    widths[is_labeled] = labeled_widths
    return average, widths


def silhouette_samples(
    X: Any, labels: Any, *, metric: str = "euclidean", device: str = "auto", n_jobs: int | None = None
) -> Floats:
    """Each row's silhouette width. A row whose label is missing is dropped, and gets NaN."""
    return _silhouette(X, labels, metric, 0, 0, device, n_jobs)[1]


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: str = "euclidean",
    sample_size: int | None = None,
    random_state: RandomState = None,
    device: str = "auto",
    n_jobs: int | None = None,
) -> float:
    """The mean width. Each row of a sample is measured against all rows."""
    return _silhouette(X, labels, metric, sample_size or 0, seed_of(random_state), device, n_jobs)[0]


def standardize(X: Any, method: str = "std", *, sample_weight: Any = None, n_jobs: int | None = None) -> Any:
    """The columns under one of SAS's methods, with NaN skipped. A frame gives a frame, with its numbers changed."""
    if not is_frame(X):
        session = session_for(X, "auto", n_jobs)
        return _core.standardize(session, as_input(session, X), method, as_weights(sample_weight))
    result = X.set_axis(range(X.shape[1]), axis=1).copy()  # Names may repeat.
    numbers = normalize_frame(
        result.infer_objects().select_dtypes(exclude=["bool", "boolean", "datetime", "datetimetz"])
    )
    numbers = numbers.drop(columns=numbers.columns[find_category_indices(numbers)])
    result[numbers.columns] = standardize(
        numbers.to_numpy(np.float64), method, sample_weight=sample_weight, n_jobs=n_jobs
    )
    return result.set_axis(X.columns, axis=1)


class AceclusResult(NamedTuple):
    """The scores are (X - means) @ coefficients."""

    scores: Floats
    within_covariance: Floats
    eigenvalues: Floats
    coefficients: Floats
    means: Floats
    n_iter: int
    converged: bool


def aceclus(
    X: Any,
    proportion: float = 0.02,
    *,
    threshold: float | None = None,
    initial: str = "full",
    max_iter: int = 10,
    device: str = "auto",
    n_jobs: int | None = None,
) -> AceclusResult:
    """SAS's estimate of the covariance within clusters that are not known yet."""
    starts = ("full", "diagonal", "identity")
    if initial not in starts:
        raise ValueError(f"initial must be one of {starts}, not {initial!r}")
    session = session_for(X, device, n_jobs)
    data = as_input(session, X)
    _core.inspect(session, data, get_column_names(X), None)
    return AceclusResult(*_core.aceclus(session, data, proportion, threshold, starts.index(initial), max_iter))
