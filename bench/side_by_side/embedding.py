"""What it costs to fit through Python, on MPI ranks, and from a file that streams."""

import json
import os
import subprocess
import timeit
from collections.abc import Sequence
from functools import partial

import numpy as np

from .cases import BLOBS
from .data import Data
from .measure import Settings

NARROW = Data("uniform", 4_000_000, 5)


def best_seconds(settings: Settings, *arguments: object, launcher: Sequence[str] = ()) -> float:
    """Reading counts, since a run that streams reads as it computes."""
    command = [*launcher, str(settings.botrys), *map(str, arguments), "--device", "cpu", "--json"]
    as_root = {**os.environ, "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    runs = (subprocess.run(command, capture_output=True, check=True, env=as_root) for _ in range(settings.repeats))
    return min(float(s["read"] + s["compute"]) for s in (json.loads(run.stdout)["seconds"] for run in runs))


def python_lines(settings: Settings) -> list[str]:
    """A large fit may take 1.05 times as long as in C++, and a small one must beat scikit-learn's."""
    import botrys
    from sklearn import cluster, datasets, mixture

    lines = []
    for data, k in ((NARROW, 10), (BLOBS, 64)):
        path = data.npy(settings.folder)
        fit = partial(botrys.KMeans(k, max_iter=20, device="cpu").fit, np.load(path))
        ours = min(timeit.repeat(fit, number=1, repeat=settings.repeats))
        plain = best_seconds(settings, "kmeans", path, "-k", k, "--max-iter", 20)
        lines.append(f"Python, {data} k={k}: {ours:.3g} s, {ours / plain:.2f} times the command (limit 1.05)")
    iris = datasets.load_iris().data
    for module, name, options in (
        (cluster, "KMeans", {"n_init": 1}),
        (cluster, "KMeans", {}),
        (mixture, "GaussianMixture", {}),
        (cluster, "AgglomerativeClustering", {}),
    ):
        fits = (partial(getattr(source, name)(3, **options).fit, iris) for source in (botrys, module))
        ours, theirs = (1e3 * min(timeit.repeat(fit, number=1, repeat=200)) for fit in fits)
        lines.append(f"Python, {name}{options or ''} on iris: {ours:.2g} ms; scikit-learn {theirs:.2g} ms")
    return lines


def spread_lines(settings: Settings) -> list[str]:
    """Two ranks may take 1.15 times as long as two threads, and streaming 1.5 times as long as not."""
    lines = []
    for data, method in (
        (NARROW, ("kmeans", "-k", 10)),
        (BLOBS, ("kmeans", "-k", 64)),
        (BLOBS, ("gmm", "-k", 10, "--models", "VVI")),
        (BLOBS, ("fuzzy", "-k", 10)),
    ):
        path = data.npy(settings.folder)
        run = (*method, path, "--max-iter", 20)
        threads = best_seconds(settings, *run, "--threads", 2)
        ranks = best_seconds(settings, *run, "--mpi", "--threads", 1, launcher=("mpirun", "-n", "2", "--oversubscribe"))
        streamed = best_seconds(settings, *run, "--threads", 2, "--memory-limit", "72M")
        lines.append(
            f"{method[0]} {data} k={method[2]}: {threads:.3g} s; on two ranks {ranks / threads:.2f} times that "
            f"(limit 1.15); streamed {streamed / threads:.2f} (limit 1.5)"
        )
    return lines


def huge_line(settings: Settings) -> str:
    """More than 2^31 values, in a sparse file of bytes. Only the last rows are not zero."""
    path, rows, cols, marked = settings.folder / "huge.npy", 17_000_000, 128, 1000
    np.lib.format.open_memmap(path, "w+", np.uint8, (rows, cols))[-marked:] = 1
    command = [str(settings.botrys), "kmeans", str(path), "-k", "2", "--memory-limit", "512M", "--device", "cpu"]
    fit = json.loads(subprocess.check_output([*command, "--json"]))
    path.unlink()
    if fit["sizes"] != [rows - marked, marked] or fit["wgss"] != 0:
        raise AssertionError(f"the clusters have {fit['sizes']} rows")
    return f"kmeans 17Mx128 k=2 within 512 MB: {fit['seconds']['compute']:.3g} s, and the right clusters"
