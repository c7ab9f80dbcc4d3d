"""From what users pass to what the extension takes."""

import os
import sys
import threading
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array, check_random_state

from . import _core
from ._frames import convert_to_seconds, encode_column, find_category_indices, is_frame, normalize_frame

Floats = NDArray[np.floating[Any]]
Labels = NDArray[np.int32]
RandomState = int | np.random.RandomState | None

_CUDA_DEVICE_TYPES = (2, 13)  # DLPack's kDLCUDA and kDLCUDAManaged.
_LEGACY_STREAM = 1
_COMPACT_TYPES = ("float16", "bfloat16", "int8", "uint8")
_OTHER_NAMES = {
    "l1": "manhattan",
    "l2": "euclidean",
    "rogerstanimoto": "rogers-tanimoto",
    "sokalsneath": "sokal-sneath2",
}
_sessions = threading.local()


def gpu_of(x: Any) -> int | None:
    if type(x) is np.ndarray:
        return None
    kind, ordinal = x.__dlpack_device__() if hasattr(x, "__dlpack_device__") else (None, None)
    return ordinal if kind in _CUDA_DEVICE_TYPES else None


def session_for(x: Any, device: str, n_jobs: int | None) -> _core.Session:
    """Each thread keeps its last session, with its workers and its GPU."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    cpus, gpu = len(os.sched_getaffinity(0)), gpu_of(x)
    threads = 0 if n_jobs is None or n_jobs == -1 else n_jobs if n_jobs > 0 else max(1, cpus + 1 + n_jobs)
    key = (device, threads, gpu, cpus)
    if getattr(_sessions, "key", None) != key:
        chosen = f"cuda:{gpu}" if gpu is not None and device in ("auto", "cuda") else device
        _sessions.session, _sessions.key = _core.Session(chosen, threads, gpu is not None), key
    session: _core.Session = _sessions.session
    return session


def _make_compact_input(x: Any) -> _core.Input | None:
    """None unless `x` is a non-empty 2-D host array of 16-bit floats or 8-bit integers that can be read in place."""
    type_name = str(getattr(x, "dtype", "")).removeprefix("torch.")
    if type_name not in _COMPACT_TYPES or len(x.shape) != 2 or 0 in x.shape:
        return None
    if not isinstance(x, np.ndarray):
        return _core.Input(x.__dlpack__()) if hasattr(x, "__dlpack__") else None
    if not x.flags.aligned:
        x = x.copy()
    return _core.Input(x.view(np.uint16), True) if type_name == "bfloat16" else _core.Input(x)


def convert_like(array: _core.DeviceArray, x: Any) -> Any:
    """`array` in the array library of `x`, without a copy; or unchanged if that library has no from_dlpack."""
    if hasattr(x, "__array_namespace__"):
        return x.__array_namespace__().from_dlpack(array)
    for base in type(x).__mro__:
        library = sys.modules.get(base.__module__.partition(".")[0])
        if library is not None and hasattr(library, "from_dlpack"):
            return library.from_dlpack(array)
    return array


def fill_missing(x: Any) -> Any:
    """An array's masked cells, NaT and pd.NA as NaN. Any other object is returned unchanged."""
    if isinstance(x, list) and any(isinstance(row, np.ma.MaskedArray) for row in x):
        x = np.ma.array(x)
    if isinstance(x, np.ma.MaskedArray):
        values = fill_missing(x.data)
        return np.where(np.ma.getmaskarray(x), np.nan, values if values.dtype.kind == "f" else values.astype(float))
    if isinstance(x, np.ndarray) and x.dtype == object and (pandas := sys.modules.get("pandas")) is not None:
        return np.where(pandas.isna(x), np.nan, x)
    return convert_to_seconds(x) if isinstance(x, np.ndarray) and x.dtype.kind in "mM" else x


def as_input(
    session: _core.Session, x: Any, as_frame: bool = False, least_rows: int = 1, keeps_compact: bool = False
) -> _core.Input:
    """A float32 or float64 array is not copied, nor with `keeps_compact` a 16-bit or 8-bit one.

    The library itself checks the values.
    """
    if (gpu := gpu_of(x)) is not None:
        if len(x.shape) != 2:
            raise ValueError(f"Expected a 2D array, got {len(x.shape)}D")
        # PyTorch exports only a tensor of the current device.
        return _core.Input(session.call_on_device(gpu, lambda: x.__dlpack__(stream=_LEGACY_STREAM)))
    ready = type(x) is np.ndarray and x.dtype in (np.float32, np.float64) and x.ndim == 2
    if not (ready and x.shape[0] >= least_rows and x.shape[1] > 0):
        x = fill_missing(normalize_frame(x))
        if as_frame or find_category_indices(x):
            return _core.Input([encode_column(name, series) for name, series in x.items()])
        if keeps_compact and (compact := _make_compact_input(x)) is not None:
            return compact
        x = check_array(x, dtype=[np.float64, np.float32], ensure_all_finite=False, ensure_min_samples=least_rows)
    return _core.Input(x if x.flags.aligned else x.copy())


def get_column_names(x: Any) -> list[str]:
    return [str(name) for name in x.columns] if is_frame(x) else []


def as_weights(weights: Any) -> NDArray[np.float64] | None:
    if weights is None:
        return None
    values = np.ascontiguousarray(fill_missing(weights), np.float64)
    if values.ndim != 1 or values.size == 0:
        raise ValueError(f"sample_weight must have one value for each row, not the shape {values.shape}")
    return values


def seed_of(state: RandomState) -> int:
    """None is the seed 0, so that results repeat."""
    if state is None or isinstance(state, Integral):
        if int(state or 0) < 0:
            raise ValueError(f"random_state cannot be negative, as {state} is")
        return int(state or 0)
    return int(check_random_state(state).randint(2**31))


def metric_name(metric: str, p: float | None = None) -> str:
    if not isinstance(metric, str):
        raise TypeError("the metric must be a name; give other distances as 'precomputed'")
    if p is not None and metric != "minkowski":
        raise ValueError(f"p={p} applies only to metric='minkowski', not to {metric!r}")
    return f"minkowski:{2 if p is None else p}" if metric == "minkowski" else _OTHER_NAMES.get(metric, metric)
