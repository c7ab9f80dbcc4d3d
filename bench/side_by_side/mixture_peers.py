"""The peers for mixtures and fuzzy c-means. See peers.py. EM starts from the same M-step on given labels."""

import subprocess
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from .pair_peers import Job, Work


def first_step(job: Job) -> tuple[Any, Any, Any, Any]:
    """The rows, and the weights, means and covariances; for VVI, the variances."""
    x, labels = np.load(job["path"]), np.load(job["start"])
    groups = [x[labels == j].astype(np.float64) for j in range(job["k"])]
    weights = np.array([len(group) for group in groups]) / len(x)
    spreads = np.array(
        [group.var(0) if job["option"] == "VVI" else np.atleast_2d(np.cov(group.T, ddof=0)) for group in groups]
    )
    if job["option"] == "EEE":
        spreads = np.tensordot(weights, spreads, 1)
    return x, weights, np.array([group.mean(0) for group in groups]), spreads


def sklearn_mixture(job: Job) -> Work:
    from sklearn.mixture import GaussianMixture

    warnings.simplefilter("ignore")
    x, weights, means, spreads = first_step(job)
    precisions = 1 / spreads if job["option"] == "VVI" else np.linalg.inv(spreads)
    model = GaussianMixture(
        job["k"],
        covariance_type={"VVV": "full", "VVI": "diag", "EEE": "tied"}[job["option"]],
        tol=0,
        reg_covar=0,
        max_iter=job["iterations"],
        weights_init=weights,
        means_init=means.astype(x.dtype),
        precisions_init=precisions.astype(x.dtype),
    )

    def work() -> Any:
        model.fit(x)
        return lambda: model.score_samples(x).sum(dtype=np.float64)

    return work


def torch_mixture(job: Job) -> Work:
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    start, diagonal = first_step(job), job["option"] == "VVI"

    def work() -> Any:
        x, weights, means, spreads = (torch.from_numpy(a).to(device, torch.float32) for a in start)
        for step in range(job["iterations"] + 1):
            if diagonal:
                squares = x.square() @ (1 / spreads).T - 2 * x @ (means / spreads).T + (means.square() / spreads).sum(1)
                logs = spreads.log().sum(1)
            else:
                roots, gaps = torch.linalg.inv(torch.linalg.cholesky(spreads)), x - means[:, None]
                squares, logs = (gaps @ roots.mT).square().sum(2).T, torch.logdet(spreads)
            scores = weights.log() - (logs + squares + x.shape[1] * np.log(2 * np.pi)) / 2
            if step == job["iterations"]:
                break
            shares = scores.softmax(1).T
            masses = shares.sum(1, keepdim=True)
            weights, means = masses[:, 0] / len(x), shares @ x / masses
            if diagonal:
                spreads = shares @ x.square() / masses - means.square()
            else:
                gaps = x - means[:, None]
                spreads = (gaps * shares[:, :, None]).mT @ gaps / masses[:, :, None]
        return scores.logsumexp(1).double().sum().item()

    return work


def timing(command: list[str]) -> dict[str, float]:
    seconds, check = subprocess.check_output(command, text=True).split()
    return {"seconds": float(seconds), "check": float(check)}


def write_raw(job: Job, *arrays: Any) -> Path:
    path = Path(job["output"]).with_suffix(".raw")
    np.concatenate([np.ravel(array) for array in arrays], dtype=np.float64).tofile(path)
    return path


def time_armadillo(job: Job) -> dict[str, float]:
    program = Path(job["botrys"]).with_name("armadillo_peer")
    if not program.exists():
        source = Path(__file__).with_name("armadillo_peer.cc")
        flags = ["-std=c++17", "-O3", "-march=native", "-fopenmp", "-DARMA_NO_DEBUG"]
        subprocess.run(["c++", *flags, str(source), "-o", str(program), "-larmadillo"], check=True)
    x, *mixture = first_step(job)
    sizes = (*x.shape, job["k"], job["iterations"], x.itemsize)
    return timing([str(program), str(write_raw(job, x, *mixture)), job["option"], *map(str, sizes)])


def time_in_r(job: Job, package: str, call: str, check: str) -> dict[str, float]:
    """R times itself. It has the rows as `x` and the starting centres as `start`."""
    x, start = np.load(job["path"]), np.load(job["start"])
    script = f"""
        suppressMessages(library({package}))
        all <- matrix(readBin(commandArgs(TRUE)[1], "double", {x.size + start.size}), ncol = {x.shape[1]}, byrow = TRUE)
        x <- all[1:{len(x)}, , drop = FALSE]; start <- all[-(1:{len(x)}), , drop = FALSE]; set.seed(0)
        times <- c()
        while (length(times) < {job["repeats"]} && sum(times) < {job["patience"]}) {{
            began <- Sys.time(); fit <- {call}; times <- c(times, as.numeric(Sys.time() - began, units = "secs"))
        }}
        cat(min(times), format({check}, digits = 15))"""
    return timing(["Rscript", "-e", script, str(write_raw(job, x, start))])


def time_mclust(job: Job) -> dict[str, float]:
    return time_in_r(job, "mclust", "Mclust(x, verbose = FALSE)", "abs(fit$bic)")


def time_cmeans(job: Job) -> dict[str, float]:
    call = f"cmeans(x, start, iter.max = {job['iterations']}, control = list(reltol = 1e-300))"
    return time_in_r(job, "e1071", call, "fit$withinerror * nrow(x)")
