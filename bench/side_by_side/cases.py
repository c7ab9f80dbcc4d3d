"""What is measured. A case without a target is a shape that nothing was tuned to."""

from dataclasses import dataclass

from .data import Data

LLOYD_PEERS = ("scikit-learn", "intelex", "faiss")
GPU_PEERS = ("flash-kmeans", "flashlib", "pytorch", "cuml")


@dataclass(frozen=True)
class Case:
    """`task` is `lloyd` (a fixed number of iterations from a given start), `defaults`, `seeding`, `start` (that and
    one iteration) or `read`; or it is
    `distance`, `silhouette`, `standardize`, `aceclus` or `pam`, with a metric or method as the `option`; or `hclust`,
    with a linkage and a metric. The metric `mixed` is Gower's, on mixed data. `em` is a fixed number of
    iterations in one family, `search` the default mixture search; `fuzzy` and `overlap` are those commands.
    `minibatch` has its epochs as the option, and `converged` is the default fit; both are compared by their WGSS on all
    rows. `assign` is the prediction of k-means from memory.
    `predict` has the command of the fit as its option, and `project` the method. `compare` takes labelings with k and
    k + 3 clusters.
    """

    task: str
    data: Data
    k: int
    peers: tuple[str, ...]
    target: float = 0
    iterations: int = 20
    option: str = ""
    starts: int = 0  # Of PAM; 0 for its default.
    resident: bool = False  # The rows are in the GPU's memory already.

    def __str__(self) -> str:
        words = (self.task, self.option, str(self.data), f"k={self.k}" * (self.k > 1), "resident" * self.resident)
        return " ".join(filter(None, words))


UNIFORM = Data("uniform", 1_000_000, 5)
BLOBS = Data("blobs", 1_000_000, 32, 256)
FASHION = Data("fashion", 60_000, 784)
WIDE_PEERS = (*LLOYD_PEERS, "superkmeans")

CPU_CASES = [
    Case("lloyd", UNIFORM, 10, LLOYD_PEERS, 5),
    Case("lloyd", UNIFORM, 256, LLOYD_PEERS, 15),
    Case("lloyd", BLOBS, 256, LLOYD_PEERS, 5),
    Case("lloyd", Data("blobs", 200_000, 128, 1024), 1024, WIDE_PEERS, 3),
    Case("lloyd", FASHION, 10, WIDE_PEERS, 3),
    Case("lloyd", FASHION, 256, WIDE_PEERS, 3),
    Case("defaults", UNIFORM, 10, ("scikit-learn", "intelex"), 3),
    Case("seeding", BLOBS, 256, ("scikit-learn",), 10),
    Case("read", UNIFORM, 1, ("pandas",), 3),
    Case("read", Data("uniform", 1_000_000, 5, dtype="float64"), 1, ("pandas",), 3),
    Case("lloyd", Data("uniform", 3_000_000, 2), 50, LLOYD_PEERS),
    Case("lloyd", Data("blobs", 700_000, 7, 12, "float64"), 12, LLOYD_PEERS[:2]),
    Case("lloyd", Data("uniform", 400_000, 14), 100, LLOYD_PEERS),
    Case("lloyd", Data("blobs", 300_000, 50, 20), 20, LLOYD_PEERS),
    Case("lloyd", Data("uniform", 100_000, 200), 300, LLOYD_PEERS),
    Case("defaults", Data("blobs", 20_000, 10, 8, "float64"), 8, ("scikit-learn", "intelex")),
]

# The epochs are the fewest that reach the peer's WGSS.
for data, k, epochs, is_target in (
    (FASHION, 1000, "5", True),
    (Data("embedding", 250_000, 320), 2000, "3", True),
    (Data("embedding", 150_000, 96), 600, "5", False),
):
    CPU_CASES += [
        Case("minibatch", data, k, ("e-means",), 2 * is_target, option=epochs),
        Case("converged", data, k, ("e-means",), 1 * is_target),
    ]
for data, k in (
    (UNIFORM, 10),
    (Data("blobs", 700_000, 7, 12, "float64"), 12),
    (BLOBS, 256),
    (Data("blobs", 200_000, 128, 1024), 1024),
    (FASHION, 100),
):
    CPU_CASES += [Case("assign", data, k, LLOYD_PEERS[:2], 2)]

METRICS = (
    "euclidean sqeuclidean seuclidean mahalanobis manhattan chebyshev minkowski:3 minkowski:1.5 canberra cosine "
    "correlation"
)
COEFFICIENTS = "hamming matching sokal-sneath1 rogers-tanimoto jaccard dice sokal-sneath2"
METHODS = (
    "mean median sum euclen ustd std range midrange maxabs iqr mad abw:6 ahuber:1.5 awave:6 agk:0.1 spacing:0.1 l:1.5"
)

CPU_CASES += [
    Case("distance", Data("uniform", 20_000, 32), 1, ("scipy",), 5, option="euclidean"),
    Case("distance", Data("uniform", 20_000, 32), 1, ("scipy",), 5, option="manhattan"),
    Case("distance", Data("uniform", 10_000, 5), 1, ("daisy",), 30, option="gower"),
    Case("silhouette", Data("uniform", 50_000, 5), 10, ("sklearn-silhouette",), 30, option="euclidean"),
    Case("silhouette", Data("uniform", 50_000, 32), 10, ("sklearn-silhouette",), 15, option="euclidean"),
    Case("silhouette", Data("blobs", 23_000, 12, 150, "float64"), 150, ("sklearn-silhouette",), option="manhattan"),
    Case("aceclus", Data("blobs", 20_000, 5, 5, "float64"), 1, ()),
]
for rows in (300, 4000):
    for kind, names in (("uniform", METRICS), ("binary", COEFFICIENTS)):
        data = Data(kind, rows, 40, dtype="float64")
        CPU_CASES += [Case("distance", data, 1, ("scipy",), 1, option=name) for name in names.split()]
for rows in (2000, 1_000_000):
    data = Data("uniform", rows, 5, dtype="float64")
    CPU_CASES += [Case("standardize", data, 1, ("numpy",) * ("agk" not in m), 1, option=m) for m in METHODS.split()]

SMALL, WIDE, WIDER = (Data("uniform", 20_000, cols) for cols in (5, 32, 128))
MIXED = Data("mixed", 20_000, 8, dtype="float64")
CPU_CASES += [
    Case("pam", SMALL, 10, ("kmedoids",), 10, option="euclidean"),
    Case("pam", WIDE, 100, ("kmedoids",), 10, option="euclidean"),
    Case("pam", WIDER, 10, ("kmedoids",), 3, option="euclidean"),
    Case("pam", WIDE, 10, ("kmedoids",), 3, option="manhattan"),
    Case("pam", MIXED, 10, ("kmedoids",), 3, option="mixed"),
    Case("pam", Data("blobs", 700, 9, 6, "float64"), 6, ("kmedoids",), option="euclidean"),
    Case("pam", Data("blobs", 8000, 20, 300), 300, ("kmedoids",), option="euclidean"),
    Case("hclust", SMALL, 1, ("genieclust",), 1, option="single euclidean"),
    Case("hclust", UNIFORM, 1, ("genieclust",), 1, option="single euclidean"),
    Case("hclust", SMALL, 1, ("fastcluster",), option="centroid euclidean"),
]
for linkage, target in (("single", 20), ("ward", 20), ("complete", 10), ("average", 5)):
    peers = ("fastcluster", "genieclust") if linkage == "single" else ("fastcluster",)
    CPU_CASES += [
        Case("hclust", SMALL, 1, peers[:1], target, option=f"{linkage} euclidean"),
        Case("hclust", WIDE, 1, peers, 3, option=f"{linkage} euclidean"),
        Case("hclust", WIDER, 1, peers, 3, option=f"{linkage} euclidean"),
        Case("hclust", WIDE, 1, peers[:1], 3, option=f"{linkage} manhattan"),
        Case("hclust", MIXED, 1, peers[:1], 3, option=f"{linkage} mixed"),
        Case("hclust", Data("blobs", 3000, 12, 7, "float64"), 1, peers, option=f"{linkage} euclidean"),
    ]

EM_PEERS = ("sklearn-mixture", "armadillo")
CPU_CASES += [
    Case("em", Data("blobs", 1_000_000, 5, 10), 10, EM_PEERS, 25, 10, "VVV"),
    Case("em", Data("blobs", 200_000, 32, 16), 16, EM_PEERS, 10, 10, "VVV"),
    Case("em", Data("blobs", 1_000_000, 32, 16), 16, EM_PEERS, 10, 10, "VVI"),
    Case("em", Data("blobs", 300_000, 12, 20, "float64"), 20, EM_PEERS, 0, 10, "VVV"),
    Case("em", Data("blobs", 30_000, 150, 4, "float64"), 4, EM_PEERS, 0, 10, "VVV"),
    Case("em", Data("blobs", 400_000, 20, 8), 8, EM_PEERS[:1], 0, 10, "EEE"),
    Case("em", Data("blobs", 100_000, 300, 30), 30, EM_PEERS, 0, 10, "VVI"),
    Case("em", Data("blobs", 500, 3, 3, "float64"), 3, EM_PEERS, 0, 10, "VVV"),
    Case("search", Data("uniform", 10_000, 5, dtype="float64"), 1, ("mclust",), 30),
    Case("search", Data("blobs", 200, 4, 3, "float64"), 1, ("mclust",)),
    Case("search", UNIFORM, 1, ()),
    Case("fuzzy", Data("blobs", 1_000_000, 5, 10, "float64"), 10, ("cmeans",), 10),
    Case("fuzzy", Data("blobs", 50_000, 40, 6, "float64"), 6, ("cmeans",), 10),
    Case("overlap", UNIFORM, 10, ()),
]

PREDICTORS = ("sklearn-predict", "intelex-predict")
CPU_CASES += [
    Case("predict", UNIFORM, 10, PREDICTORS, option="kmeans"),
    Case("predict", BLOBS, 256, PREDICTORS, option="kmeans"),
    Case("predict", Data("blobs", 200_000, 128, 1024), 1024, PREDICTORS, option="kmeans"),
    Case("predict", Data("blobs", 700_000, 7, 12, "float64"), 12, PREDICTORS, option="kmeans"),
    Case("predict", UNIFORM, 10, PREDICTORS[:1], option="gmm --models VVV"),
    Case("predict", UNIFORM, 10, PREDICTORS[:1], option="pam --metric manhattan"),
    Case("project", UNIFORM, 10, ("sklearn-project",), option="pca"),
    Case("project", BLOBS, 10, ("sklearn-project",), option="pca"),
    Case("project", FASHION, 10, ("sklearn-project",), option="pca"),
    Case("project", Data("blobs", 300, 6, 3, "float64"), 3, ("sklearn-project",), option="pca"),
    Case("project", BLOBS, 10, ("sklearn-project",), option="canonical"),
    Case("project", Data("blobs", 2000, 12, 7, "float64"), 1, ("sklearn-project",), option="mds"),
    Case("compare", UNIFORM, 10, ("sklearn-compare",)),
]

GPU_CASES = [
    Case("lloyd", UNIFORM, 10, GPU_PEERS, iterations=100),
    Case("lloyd", Data("blobs", 1_000_000, 64, 64), 64, GPU_PEERS, 2),
    Case("lloyd", Data("blobs", 1_000_000, 64, 64), 64, GPU_PEERS, 2, resident=True),
    Case("lloyd", Data("blobs", 1_000_000, 128, 1024), 1024, GPU_PEERS, 1),
    Case("lloyd", Data("blobs", 1_000_000, 128, 1024), 1024, GPU_PEERS, 1, resident=True),
    Case("lloyd", BLOBS, 256, GPU_PEERS),
    Case("seeding", BLOBS, 256, ()),
    Case("distance", Data("uniform", 20_000, 32), 1, ("torch-cdist",), 2, option="euclidean"),
    Case("silhouette", UNIFORM, 10, (), option="euclidean"),
    Case("em", Data("blobs", 1_000_000, 32, 32), 32, ("torch-mixture",), 5, 10, "VVV"),
    Case("em", Data("blobs", 4_000_000, 32, 32), 32, ("torch-mixture",), 0, 10, "VVI"),
    Case("search", UNIFORM, 1, ()),
    Case("fuzzy", UNIFORM, 10, ()),
    Case("pam", UNIFORM, 10, (), option="euclidean"),
    Case("hclust", Data("blobs", 1_000_000, 8, 64), 1, ("cuhc",), 2, option="ward euclidean"),
    Case("hclust", Data("blobs", 1_000_000, 32, 64), 1, ("cuhc",), 2, option="ward euclidean"),
    Case("hclust", Data("blobs", 100_000, 32, 64), 1, ("cuhc",), option="average euclidean"),
]
