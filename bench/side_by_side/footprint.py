"""The peak memory of large runs, and the whole time of a small one."""

import json
import statistics
import subprocess
import time

from .cases import BLOBS, FASHION
from .data import Data
from .measure import Settings


def peak_megabytes(settings: Settings, *arguments: object) -> float:
    command = ["/usr/bin/time", "-f", "%M", str(settings.botrys), *map(str, arguments), "--device", "cpu"]
    return int(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()[-1]) * 1024 / 1e6


def memory_lines(settings: Settings) -> list[str]:
    """For k-means and EM the limit is 2.5 times the data, plus 32 bytes a row and 100 MB."""
    lines = []
    for data, k in ((Data("uniform", 10_000_000, 5), 10), (BLOBS, 256), (FASHION, 256)):
        path = data.npy(settings.folder)
        peak = peak_megabytes(settings, "kmeans", path, "-k", k, "--max-iter", 5)
        limit = (2.5 * path.stat().st_size + 32 * data.rows) / 1e6 + 100
        lines.append(f"Peak memory, {data} k={k}: {peak:.0f} MB (limit {limit:.0f} MB)")
    for data, model in ((Data("uniform", 10_000_000, 5), "VVV"), (BLOBS, "VVI")):
        path = data.npy(settings.folder)
        peak = peak_megabytes(settings, "gmm", path, "-k", 10, "--models", model, "--max-iter", 5)
        limit = (2.5 * path.stat().st_size + 32 * data.rows) / 1e6 + 100
        lines.append(f"Peak memory, {model} {data} k=10: {peak:.0f} MB (limit {limit:.0f} MB)")
    data = Data("uniform", 200_000, 5)
    labels = data.labels(settings.folder, 10)
    peak = peak_megabytes(settings, "silhouette", data.npy(settings.folder), "--labels", labels)
    return [*lines, f"Peak memory, silhouette {data}: {peak:.0f} MB (limit 1000 MB)"]


def compute_seconds(settings: Settings, *arguments: object) -> float:
    command = [str(settings.botrys), *map(str, arguments), "--device", "cpu", "--json"]
    return float(json.loads(subprocess.check_output(command))["seconds"]["compute"])


def scale_lines(settings: Settings) -> list[str]:
    """Ten times the rows may take 25 times as long."""
    lines = []
    small, large = (Data("uniform", rows, 5).npy(settings.folder) for rows in (100_000, 1_000_000))
    for linkage in ("single", "ward", "complete"):
        command = ("hclust", "--linkage", linkage)
        short, long = (compute_seconds(settings, *command, path) for path in (small, large))
        peak = peak_megabytes(settings, *command, large)
        lines.append(f"{linkage} 1Mx5: {long:.3g} s, {long / short:.0f} times 100k, {peak:.0f} MB (limit 2000 MB)")
    for name, run in (
        ("average 100kx5", ("hclust", "--linkage", "average", small)),
        ("pam 200kx5", ("pam", "-k", 10, Data("uniform", 200_000, 5).npy(settings.folder))),
    ):
        lines.append(
            f"{name}: {compute_seconds(settings, *run):.3g} s, {peak_megabytes(settings, *run):.0f} MB (limit 1000 MB)"
        )
    return lines


def picture_lines(settings: Settings) -> list[str]:
    """At a million rows a plot may take 2 s and 2 MB. Prediction's memory must not grow with the rows."""
    lines, file, model = [], settings.folder / "plot.svg", settings.folder / "model.json"
    narrow, tree = Data("blobs", 1_000_000, 5, 8).npy(settings.folder), settings.folder / "tree.npy"
    compute_seconds(settings, "hclust", narrow, "--linkage", "ward", "--tree", tree)
    usual = ("scatter", "canonical", "mds", "3d", "matrix", "profiles", "silhouette", "heatmap")
    for name, fit, kinds in (
        ("1Mx5 k=8", ("cut", tree, narrow, "-k", 8), (*usual, "dendrogram", "wgss")),
        (
            "1Mx32 k=100",
            ("kmeans", BLOBS.npy(settings.folder), "-k", 100, "--metric", "cosine", "--max-iter", 3),
            usual,
        ),
    ):
        figures = []
        for kind in kinds:
            command = [str(settings.botrys), *map(str, fit), "--plot", f"{kind}={file}", "--json"]
            figures.append(
                (json.loads(subprocess.check_output(command))["seconds"]["write"], kind, file.stat().st_size)
            )
        seconds, slowest, _ = max(figures)
        lines.append(
            f"Plots, {name}: at most {seconds:.2f} s ({slowest}) and {max(size for *_, size in figures) / 1e6:.2f} MB"
        )
    compute_seconds(settings, "kmeans", narrow, "-k", 10, "--save-model", model)
    for rows in (1_000_000, 10_000_000):
        path = Data("uniform", rows, 5).npy(settings.folder)
        peak = peak_megabytes(settings, "predict", model, path, "-o", settings.folder / "output.npy")
        lines.append(f"Peak memory, predict {rows} rows: {peak:.0f} MB")
    return lines


def start_line(settings: Settings) -> str:
    command = [str(settings.botrys), "kmeans", str(Data("blobs", 150, 4, 3).csv(settings.folder)), "-k", "3"]
    times = []
    for _ in range(50):
        began = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - began)
    return f"Whole process on a 150-row file: {1000 * statistics.median(times):.1f} ms (limit 20 ms)"
