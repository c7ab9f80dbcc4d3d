from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Labels = NDArray[np.int32]

version: str

class Session:
    def __init__(self, device: str, threads: int, legacy_stream: bool, /) -> None: ...
    def call_on_device(self, ordinal: int, function: Callable[[], Any], /) -> Any: ...

class Input:
    def __init__(self, array_or_columns: Any, holds_bfloat16_bits: bool = False, /) -> None: ...

class Model:
    def get_centers(self) -> _Floats: ...
    def replace_centers(self, centers: _Floats, /) -> Model: ...
    def replace_mixture(self, weights: _Floats, means: _Floats, covariances: _Floats, /) -> Model: ...
    def save(self, path: str, names: list[str], /) -> None: ...

class KMeansParameters:
    k: int
    init: str
    start: Input | None
    restarts: int
    max_iterations: int
    tolerance: float
    seed: int
    cosine: bool
    minibatch: bool
    epochs: float

class MiniBatchState:
    def __init__(self, centers: _Floats = ..., masses: _Floats = ..., /) -> None: ...

class DeviceArray:
    shape: tuple[int, ...]

def kmeans(
    session: Session, data: Input, parameters: KMeansParameters, weights: _Floats | None, /
) -> tuple[Model, _Labels, _Floats, float, int, NDArray[np.int64]]: ...
def kmeans_partial_fit(
    session: Session, data: Input, parameters: KMeansParameters, weights: _Floats | None, state: MiniBatchState, /
) -> tuple[Model, _Labels, _Floats, float, int, NDArray[np.int64]]: ...
def compute_wgss(
    session: Session, data: Input, centers: _Floats, cosine: bool, weights: _Floats | None, /
) -> float: ...
def compute_center_distances(
    session: Session, data: Input, centers: _Floats, cosine: bool, on_device: bool, /
) -> _Floats | DeviceArray: ...
def copy_to_device(session: Session, array: NDArray[Any], ordinal: int, /) -> DeviceArray: ...
def copy_to_host(session: Session, data: Input, /) -> NDArray[np.floating[Any]]: ...
def inspect(session: Session, data: Input, names: list[str], metric: str | None, /) -> None: ...
def fuzzy(
    session: Session, data: Input, parameters: KMeansParameters, fuzziness: float, /
) -> tuple[Model, _Labels, _Floats, float, int, _Floats]: ...
def pam(
    session: Session, data: Input, metric: str, k: int, algorithm: str, restarts: int, seed: int, /
) -> tuple[Model, _Labels, _Floats | None, float, int, NDArray[np.int64]]: ...
def gmm(
    session: Session,
    data: Input,
    k: int,
    family: str,
    restarts: int,
    max_iterations: int,
    tolerance: float | None,
    ridge: float,
    seed: int,
    /,
) -> tuple[Model, _Labels, _Floats, _Floats, _Floats, float, int, int, bool]: ...
def predict(session: Session, model: Model, data: Input, memberships: bool, /) -> tuple[_Labels, _Floats, _Floats]: ...
def hclust(session: Session, data: Input, metric: str, linkage: str, neighbors: int, /) -> _Floats: ...
def cut(tree: Input, k: int | None, height: float | None, /) -> _Labels: ...
def distances(session: Session, data: Input, other: Input | None, metric: str, /) -> NDArray[np.floating[Any]]: ...
def silhouette(
    session: Session, data: Input, metric: str, labels: _Labels, sample: int, seed: int, /
) -> tuple[float, _Floats]: ...
def standardize(
    session: Session, data: Input, method: str, weights: _Floats | None, /
) -> NDArray[np.floating[Any]]: ...
def aceclus(
    session: Session, data: Input, proportion: float, threshold: float | None, initial: int, max_iterations: int, /
) -> tuple[NDArray[np.floating[Any]], _Floats, _Floats, _Floats, _Floats, int, bool]: ...
