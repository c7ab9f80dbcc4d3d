"""A process that times one peer: it answers each line of JSON on its input, a job, with one on its output.

Each function imports its peer, so that thread pools do not meet, and returns the work to time. The work
returns the centres, or for a reader the values; or a function that gives the result outside the timing.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from . import insight_peers, interfaces, mixture_peers, pair_peers, tree_peers
from .pair_peers import Job, Work


def estimator(kind: Any, job: Job) -> Work:
    x = np.load(job["path"])
    if job["task"] == "defaults":
        return lambda: kind(job["k"], random_state=0).fit(x).cluster_centers_
    if job["task"] == "start":
        return lambda: kind(job["k"], n_init=1, max_iter=1, random_state=0).fit(x).cluster_centers_
    if job["task"] == "assign":
        fitted = insight_peers.estimator_from({"method": "kmeans", "centers": np.load(job["start"])}, x, kind)
        return lambda: fitted.predict(x)
    options = {"init": np.load(job["start"]), "n_init": 1, "max_iter": job["iterations"], "tol": 0}
    return lambda: kind(n_clusters=job["k"], **options).fit(x).cluster_centers_


def scikit_learn(job: Job) -> Work:
    from sklearn.cluster import KMeans, kmeans_plusplus

    if job["task"] != "seeding":
        return estimator(KMeans, job)
    x = np.load(job["path"])
    return lambda: kmeans_plusplus(x, job["k"], random_state=0)[0]


def intelex(job: Job) -> Work:
    from sklearnex.cluster import KMeans

    return estimator(KMeans, job)


def faiss(job: Job) -> Work:
    import faiss

    x, start = np.load(job["path"]), np.load(job["start"])

    def work() -> Any:
        model = faiss.Kmeans(x.shape[1], job["k"], niter=job["iterations"], max_points_per_centroid=len(x))
        model.train(x, init_centroids=start)
        return model.centroids

    return work


def e_means(job: Job) -> Work:
    """Five passes, then the exact labels of its final centers."""
    from faiss.contrib.e_means import NumpyEmeans

    x = np.load(job["path"])

    def work() -> Any:
        model = NumpyEmeans(x.shape[1], job["k"])
        centers = model.train(x)[0]
        model.assign(x)
        return centers

    return work


def superkmeans(job: Job) -> Work:
    """Approximate, and it takes no start."""
    from superkmeans import SuperKMeans

    x = np.load(job["path"])
    options = {"hierarchical": False, "sampling_fraction": 1.0, "max_points_per_cluster": len(x)}
    return lambda: SuperKMeans(job["k"], x.shape[1], iters=job["iterations"], early_termination=False, **options).train(
        x
    )


def pandas(job: Job) -> Work:
    import pandas

    return lambda: pandas.read_csv(job["path"])


def on_gpu(job: Job, fit: Callable[[Any, Any], Any], dtype: str) -> Work:
    """From host memory to host memory, as botrys is timed. With resident rows, the labels stay on the GPU."""
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    x, start = torch.from_numpy(np.load(job["path"])), torch.from_numpy(np.load(job["start"]))

    def placed(values: Any) -> Any:
        return values.to(device).to(getattr(torch, dtype))

    x = placed(x) if job["resident"] else x

    def work() -> Any:
        labels, centres = fit(placed(x), placed(start))[:2]
        if not job["resident"]:
            labels.cpu()
        return centres.float().cpu().numpy().reshape(start.shape)

    return work


def flash(function: Any, job: Job) -> Work:
    def fit(x: Any, start: Any) -> Any:
        return function(x[None], job["k"], max_iters=job["iterations"], init_centroids=start[None])

    return on_gpu(job, fit, "bfloat16")


def flash_kmeans(job: Job) -> Work:
    from flash_kmeans import batch_kmeans_Euclid

    return flash(batch_kmeans_Euclid, job)


def flashlib(job: Job) -> Work:
    from flashlib import flash_kmeans

    return flash(flash_kmeans, job)


def pytorch(job: Job) -> Work:
    """Lloyd's algorithm on cuBLAS."""
    import torch

    def fit(x: Any, centres: Any) -> Any:
        for _ in range(job["iterations"]):
            labels = torch.addmm(centres.square().sum(1), x, centres.T, alpha=-2).argmin(1)
            sums = torch.zeros_like(centres).index_add_(0, labels, x)
            centres = sums / torch.bincount(labels, minlength=job["k"]).clamp(min=1)[:, None]
        return labels, centres

    return on_gpu(job, fit, "float32")


def cuml(job: Job) -> Work:
    from cuml.cluster import KMeans

    return estimator(KMeans, job)


def wgss(x: Any, centres: Any, uses_all_rows: bool = False) -> float:
    """In double precision, and by default on evenly spaced rows of large data."""
    centres = np.asarray(centres, np.float64).reshape(-1, x.shape[1])
    x = x if uses_all_rows else x[:: 1 + len(x) // max(30_000, 10 * len(centres))]
    total = 0.0
    for block in np.array_split(x, 1 + len(x) * len(centres) // 1_000_000):
        rows = block.astype(np.float64)
        total += ((centres**2).sum(1) - 2 * rows @ centres.T).min(1).sum() + (rows**2).sum()
    return total


def check_value(task: str, path: str, result: Any) -> float:
    """One number by which to compare results."""
    if task in ("minibatch", "converged"):
        return wgss(np.load(path, mmap_mode="r"), result, uses_all_rows=True)
    if task in ("lloyd", "defaults", "seeding", "start"):
        return wgss(np.load(path, mmap_mode="r"), result)
    values = np.asarray(result() if callable(result) else result)
    return float(values.mean(0).sum() if task == "read" else np.abs(values).mean(dtype=np.float64))


def time_botrys_cpp(job: Job) -> dict[str, float]:
    program = Path(job["botrys"]).with_name("botrys_call")
    answer = json.loads(subprocess.run([program, json.dumps(job)], capture_output=True, check=True).stdout)
    check = check_value(job["task"], job["path"], answer["result"])
    return {"seconds": answer["seconds"], "check": check}


def time_job(job: Job) -> dict[str, float]:
    peers = globals().copy()
    for module in (pair_peers, tree_peers, mixture_peers, insight_peers, interfaces):
        peers |= vars(module)
    name = job["peer"].replace("-", "_")
    if f"time_{name}" in peers:  # It runs in another program, which times itself.
        return dict(peers[f"time_{name}"](job))
    work = peers[name](job)
    times: list[float] = []
    bare: list[float] = []
    while len(times) < job["repeats"] and sum(times) < job["patience"]:
        result = None
        began = time.perf_counter()
        result = work()
        bare.append(time.perf_counter() - began)
        if job["writes"]:
            np.save(job["output"], result)
        times.append(time.perf_counter() - began)
        Path(job["output"]).unlink(missing_ok=True)
    check = check_value(job["task"], job["path"], result)
    return {"seconds": min(times), "check": check, "without_output": min(bare) if job["writes"] else 0}


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Some peers print.
    for line in sys.stdin:
        try:
            answer: dict[str, Any] = time_job(json.loads(line))
        except Exception as error:
            answer = {"failure": " ".join(str(error).split())[:120]}
        if "torch" in sys.modules:
            sys.modules["torch"].cuda.empty_cache()
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
