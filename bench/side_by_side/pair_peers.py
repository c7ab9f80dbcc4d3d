"""The peers for distances, silhouettes and standardizing. See peers.py."""

import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Job = dict[str, Any]
Work = Callable[[], Any]


def scipy(job: Job) -> Work:
    from scipy.spatial.distance import pdist

    x = np.load(job["path"])
    name, _, power = job["option"].partition(":")
    if name == "sokal-sneath1":  # SciPy lacks it, but it follows from the share of mismatches.
        return lambda: (share := pdist(x, "hamming")) / (2 - share)
    if name in ("rogers-tanimoto", "jaccard", "dice", "sokal-sneath2"):
        x = x.astype(bool)
    names = {"manhattan": "cityblock", "matching": "hamming", "sokal-sneath2": "sokalsneath"}
    return lambda: pdist(x, names.get(name, name.replace("-", "")), **({"p": float(power)} if power else {}))


def torch_cdist(job: Job) -> Work:
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.from_numpy(np.load(job["path"]))
    upper = torch.ones(len(x), len(x), dtype=torch.bool, device=device).triu(1)
    return lambda: torch.cdist(*[x.to(device)] * 2)[upper].cpu().numpy()


def time_daisy(job: Job) -> dict[str, float]:
    """R times itself, once."""
    x, raw = np.load(job["path"]), Path(job["output"]).with_suffix(".raw")
    x.astype(np.float64).tofile(raw)
    script = f"""
        file <- commandArgs(TRUE)[1]
        x <- matrix(readBin(file, "double", {x.size}), ncol = {x.shape[1]}, byrow = TRUE)
        bare <- system.time(d <- cluster::daisy(x, "gower"))[[3]]
        attributes(d) <- NULL
        cat(bare + system.time(writeBin(d, file))[[3]], format(mean(d), digits = 15), bare)"""
    numbers = subprocess.check_output(["Rscript", "-e", script, str(raw)], text=True).split()
    raw.unlink()
    return dict(zip(("seconds", "check", "without_output"), map(float, numbers), strict=True))


def sklearn_silhouette(job: Job) -> Work:
    from sklearn.metrics import silhouette_score

    x, labels = np.load(job["path"]), np.load(job["start"])
    return lambda: silhouette_score(x, labels, metric=job["option"])


def one_step(x: Any, name: str, c: float) -> tuple[Any, Any]:
    median = np.median(x, 0)
    reach = c * np.median(np.abs(x - median), 0)
    u = (x - median) / reach
    inside = np.abs(u) < 1
    if name == "abw":
        psi, slope = inside * u * (1 - u * u) ** 2, inside * (1 - u * u) * (1 - 5 * u * u)
    elif name == "ahuber":
        psi, slope = u.clip(-1, 1), inside
    else:
        psi, slope = inside * np.sin(np.pi * u) / np.pi, inside * np.cos(np.pi * u)
    n, slopes = len(x), slope.sum(0)
    return median + reach * psi.sum(0) / slopes, reach * n * np.sqrt((psi**2).sum(0) / (n - 1)) / np.abs(slopes)


def spacing(x: Any, p: float) -> tuple[Any, Any]:
    s, k = np.sort(x, 0), int(np.ceil(p * len(x) - 1e-9)) - 1
    first, columns = (s[k:] - s[:-k]).argmin(0), np.arange(x.shape[1])
    return (s[first, columns] + s[first + k, columns]) / 2, s[first + k, columns] - s[first, columns]


def power_mean(x: Any, p: float) -> tuple[Any, Any]:
    from scipy.optimize import minimize_scalar

    fits = [minimize_scalar(lambda m, v=v: (np.abs(v - m) ** p).sum(), (v.min(), v.max())) for v in x.T.copy()]
    return np.array([fit.x for fit in fits]), np.array([(fit.fun / (len(x) - 1)) ** (1 / p) for fit in fits])


def numpy(job: Job) -> Work:
    """Each standardization as one would write it with NumPy and SciPy."""
    from scipy import stats

    x = np.load(job["path"])
    name, _, text = job["option"].partition(":")
    methods: dict[str, Callable[[], tuple[Any, Any]]] = {
        "mean": lambda: (x.mean(0), 1),
        "median": lambda: (np.median(x, 0), 1),
        "sum": lambda: (0, x.sum(0)),
        "euclen": lambda: (0, np.linalg.norm(x, axis=0)),
        "ustd": lambda: (0, np.sqrt((x * x).mean(0))),
        "std": lambda: (x.mean(0), x.std(0, ddof=1)),
        "range": lambda: (low := x.min(0), x.max(0) - low),
        "midrange": lambda: (((low := x.min(0)) + (high := x.max(0))) / 2, (high - low) / 2),
        "maxabs": lambda: (0, np.abs(x).max(0)),
        "iqr": lambda: (np.median(x, 0), stats.iqr(x, 0, interpolation="averaged_inverted_cdf")),
        "mad": lambda: (median := np.median(x, 0), np.median(np.abs(x - median), 0)),
        "spacing": lambda: spacing(x, float(text)),
        "l": lambda: power_mean(x, float(text)),
    }

    def work() -> Any:
        location, scale = methods[name]() if name in methods else one_step(x, name, float(text))
        return (x - location) / scale

    return work
