"""Fast, exact and reproducible cluster analysis. docs/python.md is the manual."""

from ._core import version as __version__
from ._functions import AceclusResult, aceclus, cdist, linkage, pdist, silhouette_samples, silhouette_score, standardize
from ._kmeans import KMeans, MiniBatchKMeans
from ._mixture import GaussianMixture
from ._partitions import AgglomerativeClustering, FuzzyCMeans, KMedoids

__all__ = [
    "AceclusResult",
    "AgglomerativeClustering",
    "FuzzyCMeans",
    "GaussianMixture",
    "KMeans",
    "KMedoids",
    "MiniBatchKMeans",
    "__version__",
    "aceclus",
    "cdist",
    "linkage",
    "pdist",
    "silhouette_samples",
    "silhouette_score",
    "standardize",
]
