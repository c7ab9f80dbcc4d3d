"""Runs botrys and the peers on one case."""

import dataclasses
import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from . import workers
from .cases import Case
from .peers import check_value, time_botrys_cpp

# Peers that compute in low precision or from another start, and tasks whose starts differ.
APPROXIMATE = {"superkmeans", "flash-kmeans", "flashlib", "e-means"}
TOLERANCE = {"lloyd": 1e-3, "defaults": 5e-3, "seeding": 2e-2, "read": 1e-9, "pam": 5e-3, "hclust": 1e-4}
TOLERANCE |= {"start": 0.5, "em": 1e-4, "search": 1e-2, "fuzzy": 1e-4, "project": 1e-3, "predict": 1e-4, "assign": 1e-4}


@dataclass(frozen=True)
class Settings:
    botrys: Path
    folder: Path
    device: str
    repeats: int
    peer_timeout: float
    patience: float = 4  # No run is repeated after so many seconds.


@dataclass
class Timing:
    """The best time, and the number by which results are compared: such as the WGSS."""

    seconds: float
    check: float
    without_output: float = 0


@dataclass
class Outcome:
    case: Case
    ours: Timing
    peers: dict[str, Timing] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def agrees(self, peer: str) -> bool:
        """From other starts, a better WGSS than the peer's counts as agreement."""
        excess = self.ours.check / self.peers[peer].check - 1 if self.ours.check != self.peers[peer].check else 0
        if peer in APPROXIMATE:
            return excess <= 2e-2
        return (
            excess if self.case.task in ("defaults", "seeding", "start", "pam", "search") else abs(excess)
        ) <= TOLERANCE.get(self.case.task, 1e-5)


def result_of(case: Case, summary: dict[str, Any], output: Path) -> Any:
    if case.task == "compare":
        return [summary["ari"], summary["nmi"]]
    first = {"em": "loglik"}.get(case.task, "shares" if case.option == "canonical" else "bic")
    key = next(
        (key for key in (first, "objective", "cost", "centers", "average", "eigenvalues") if key in summary), None
    )
    return summary[key] if key else np.load(output, mmap_mode="r")


def inputs_of(case: Case, settings: Settings) -> tuple[Path, Path]:
    """The data, and whatever goes with it: centres, labels or a model."""
    data, folder = case.data, settings.folder
    if case.task == "compare":
        return data.labels(folder, case.k), data.labels(folder, case.k + 3)
    if case.task == "predict":
        few, model = dataclasses.replace(data, rows=min(data.rows, 20_000)).npy(folder), folder / "model.json"
        fit = [str(settings.botrys), *case.option.split(), str(few), "-k", str(case.k), "--save-model", str(model)]
        subprocess.run(fit, capture_output=True, check=True)
        return data.npy(folder), model
    path = data.csv(folder) if case.task == "read" else data.npy(folder)
    return path, (data.labels if case.task in ("silhouette", "em", "project") else data.start)(folder, case.k)


def time_botrys(case: Case, path: Path, start: Path, settings: Settings) -> Timing:
    """A task with an output file is timed with the writing of it, as its peers are."""
    output = settings.folder / "output.npy"
    kmeans = ["kmeans", "-k", str(case.k)]
    *linkage, metric = case.option.split() or [""]
    pairs = ["--metric", metric]
    if metric == "mixed":
        pairs = ["--metric=gower", *(f"--type=x{c}=nominal" for c in range(case.data.cols // 2))]
    options = {
        "em": [
            "gmm",
            "--models",
            case.option,
            "--init-labels",
            str(start),
            f"--max-iter={case.iterations + 1}",
            "--tol=0",
        ],
        "search": ["gmm"],
        "fuzzy": ["fuzzy", "--init", str(start), "--max-iter", str(case.iterations), "--tol", "0"],
        "overlap": ["overlap", "-k", str(case.k), "--overlap", "0.1", "--outliers", "0.01"],
        "pam": ["pam", "-k", str(case.k), *pairs, *[f"--restarts={case.starts}"] * (case.starts > 0)],
        "hclust": ["hclust", "--linkage", *linkage, *pairs, "--tree", str(output)],
        "lloyd": [*kmeans, "--init", str(start), "--max-iter", str(case.iterations), "--tol", "0"],
        "seeding": [*kmeans, "--init=kmeans++", "--max-iter=0", "--restarts=1"],  # One assignment is timed with it.
        "start": [*kmeans, "--init=kmeans++", "--max-iter=1", "--restarts=1"],
        "minibatch": [*kmeans, "--algorithm=minibatch", f"--epochs={case.option}"],
        "distance": ["distance", "--metric", case.option, "--condensed", "-o", str(output)],
        "silhouette": ["silhouette", "--metric", case.option, "--labels", str(start)],
        "standardize": ["standardize", "--method", case.option, "-o", str(output)],
        "aceclus": ["aceclus"],
        "predict": ["predict", "-o", str(output), str(start)],
        "project": ["project", "--method", case.option]
        + {"canonical": ["--labels", str(start)], "mds": ["--metric", "manhattan"]}.get(case.option, []),
        "compare": ["compare", str(start)],
    }.get(case.task, kmeans)
    command = [str(settings.botrys), *options, str(path), "--device", settings.device, "--json"]
    runs = []
    for _ in range(settings.repeats):
        output.unlink(missing_ok=True)
        runs.append(json.loads(subprocess.run(command, capture_output=True, check=True).stdout))
        if sum(run["seconds"]["compute"] for run in runs) > 2 * settings.patience:
            break
    result = result_of(case, runs[0], output)
    check = check_value(case.task, str(path), result[:, 2] if case.task == "hclust" else result)
    output.unlink(missing_ok=True)
    stages = {"read": ["read"], "hclust": ["compute"], "predict": ["read", "compute", "write"]}.get(
        case.task, ["compute", "write"]
    )
    seconds = min(sum(run["seconds"][stage] for stage in stages) for run in runs)
    return Timing(
        seconds,
        check,
        min(run["seconds"]["compute"] for run in runs) if "-o" in options and case.task != "predict" else 0,
    )


def measure(case: Case, settings: Settings) -> Outcome:
    path, start = inputs_of(case, settings)
    job = {"task": case.task, "path": str(path), "start": str(start), "k": case.k, "iterations": case.iterations}
    job |= {"option": case.option, "output": str(settings.folder / "output.npy"), "botrys": str(settings.botrys)}
    job |= {
        "writes": settings.device == "cpu" and case.task in ("distance", "standardize", "predict"),
        "device": settings.device,
        "resident": case.resident,
        "repeats": settings.repeats,
        "starts": case.starts,
    }
    # A GPU peer compiles its kernels in the first run.
    job |= {"patience": settings.patience if settings.device == "cpu" else settings.peer_timeout}
    # On a GPU both sides repeat in one process, as starting CUDA takes longer than most of the jobs.
    warm = settings.device != "cpu" or case.task == "assign"
    outcome = Outcome(case, Timing(**time_botrys_cpp(job)) if warm else time_botrys(case, path, start, settings))
    for peer in case.peers:
        answer = workers.ask(job | {"peer": peer}, settings.peer_timeout)
        if "failure" in answer:
            outcome.failures[peer] = answer["failure"]
        else:
            outcome.peers[peer] = Timing(**answer)
    return outcome
