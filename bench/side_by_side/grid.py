"""A wide comparison on seeded shapes, through the command line, C++ and Python. The worst ratios come first."""

import dataclasses
import math
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle
from pathlib import Path

from .cases import EM_PEERS, LLOYD_PEERS, Case
from .chart import draw_chart
from .data import Data
from .measure import Outcome, Settings, measure

INTERFACES = ("botrys-cpp", "botrys-python")
TASKS = ("lloyd", "pam", "hclust", "em", "lloyd", "start", "silhouette", "hclust", "distance", "fuzzy", "standardize")
METRICS = ("euclidean", "euclidean", "manhattan")
OPTIONS = {
    "pam": METRICS,
    "hclust": [f"{linkage} {metric}" for linkage in ("single", "complete", "average") for metric in METRICS]
    + [f"{linkage} euclidean" for linkage in ("ward", "ward", "ward", "centroid", "median", "weighted")],
    "em": ("VVV", "VVI", "EEE"),
    "silhouette": (*METRICS, "cosine"),
    "distance": (*METRICS, "cosine", "chebyshev", "canberra"),
    "standardize": ("std", "range", "mad", "iqr", "maxabs"),
}


def peer_seconds(task: str, option: str, n: int, d: int, k: int) -> float:
    """A guess at the slowest peer's time, by which cells are kept within reach."""
    costs = {
        "lloyd": 20 * n * (2e-11 * d * k + 3e-10 * k + 5e-10 * d + 1e-8),
        "start": n * k * (1e-9 * d + 2e-8),
        "em": 10 * n * k * (3e-8 + 6e-9 * d + (0 if option == "VVI" else 1e-10 * d * d)),
        "fuzzy": 20 * n * k * (5e-8 + 3e-9 * d),
        "standardize": 2e-8 * n * d,
        "distance": n * n * (3e-9 + 3e-10 * d),
    }
    return costs.get(task, n * n * (1e-8 + 3e-10 * d))


def peers_of(task: str, option: str, dtype: str) -> tuple[str, ...]:
    return {
        "lloyd": LLOYD_PEERS[: 3 if dtype == "float32" else 2],
        "start": LLOYD_PEERS[:2],
        "pam": ("kmedoids",),
        "hclust": ("fastcluster", "genieclust")[: 2 if option == "single euclidean" else 1],
        "em": EM_PEERS[: 1 if option == "EEE" else 2],
        "fuzzy": ("cmeans",),
        "silhouette": ("sklearn-silhouette",),
        "distance": ("scipy",),
        "standardize": ("numpy",),
    }[task]


def draw_cell(task: str, draws: random.Random, seconds: float) -> Case:
    """Rows, columns and k are log-uniform over what the peers can do in about so many seconds."""

    def between(low: int, high: int) -> int:
        return int(float(f"{math.exp(draws.uniform(math.log(low), math.log(high + 1))):.2g}"))

    option, dtype = draws.choice(OPTIONS.get(task, ("",))), draws.choice(("float32", "float64"))
    kind = draws.choice(("uniform", "blobs", "clusters", "duplicates") * 3 + ("fashion",) * (task != "em"))
    while True:
        n, d, k = min(between(100, 10**7), 10**7), min(between(1, 1024), 1024), min(between(2, 10**4), 10**4)
        n, d = (min(n, 60_000), 784) if kind == "fashion" else (n, d)
        k = 1 if task in ("hclust", "distance", "standardize") else k
        distinct = k * (20 + 4 * d if task == "em" else 4)  # Fewer would leave a fit degenerate.
        fits = distinct <= n and n * d <= 2e8 and (d > 1 or option != "cosine")
        if fits and peer_seconds(task, option, n, d, k) <= seconds:
            groups = max(distinct, n // 30) if kind == "duplicates" else k if k > 1 else 8
            data = Data(kind, n, d, groups, dtype)
            return Case(task, data, k, peers_of(task, option, dtype), 2, 10 if task == "em" else 20, option, starts=1)


def draw_cells(count: int, seed: int, seconds: float) -> Iterator[Case]:
    """The corners that k-means's peers reach, and then drawn cells."""
    for n, d, k in (
        (100, 1, 2),
        (100, 1024, 10),
        (10**7, 1, 2),
        (10**7, 4, 8),
        (40_000, 2, 10**4),
        (40_000, 64, 10**4),
    ):
        if peer_seconds("lloyd", "", n, d, k) <= 4 * seconds:
            yield Case("lloyd", Data("uniform", n, d), k, LLOYD_PEERS, 2)
    for i, task in zip(range(count), cycle(TASKS)):
        yield draw_cell(task, random.Random(f"{seed} {i}"), seconds)


@dataclasses.dataclass
class Cell:
    task: str
    line: str
    ratios: Sequence[float] = (0,)  # Through the command, C++ and Python. 0 if one failed.
    peer_seconds: float = 0
    agrees: bool = False


def cell_of(outcome: Outcome) -> Cell:
    """In memory on both sides. A peer that fails, or whose result differs, is named."""
    times = {name: t.without_output or t.seconds for name, t in {"command": outcome.ours, **outcome.peers}.items()}
    ours = [times.pop(name, math.inf) for name in ("command", *INTERFACES)]
    peer = min(times, key=times.__getitem__, default="")
    ratios = [times[peer] / seconds if peer else math.inf for seconds in ours]
    differing = [name for name, t in outcome.peers.items() if not math.isnan(t.check) and not outcome.agrees(name)]
    notes = [f"{name} differs by {outcome.peers[name].check / outcome.ours.check - 1:+.1e}" for name in differing]
    notes += [f"{name}: {reason}" for name, reason in outcome.failures.items()]
    fastest = f"{peer} {1e3 * times[peer]:.3g} ms" if peer else ""
    columns = [str(outcome.case), *(f"{ratio:.1f}" for ratio in ratios), f"{1e3 * ours[1]:.3g} ms", fastest]
    line = "| " + " | ".join([*columns, "; ".join(notes)]) + " |"
    return Cell(
        outcome.case.task, line, ratios, times.get(peer, 0), not {*differing, *outcome.failures} & {*INTERFACES}
    )


def measure_cell(case: Case, settings: Settings, seconds: float) -> Cell:
    with tempfile.TemporaryDirectory(dir=settings.folder) as folder:
        own = dataclasses.replace(settings, folder=Path(folder), patience=seconds / 4)
        try:
            cell = cell_of(measure(dataclasses.replace(case, peers=INTERFACES + case.peers), own))
        except subprocess.CalledProcessError as error:
            cell = Cell(case.task, f"| {case} | | | | | | {error.stderr.decode().strip()} |")
    print(cell.line, file=sys.stderr, flush=True)
    return cell


def run_grid(cases: Iterable[Case], settings: Settings, seconds: float, chart: Path | None) -> bool:
    """Returns whether the three interfaces ran, and agreed, everywhere."""
    cells = sorted((measure_cell(case, settings, seconds) for case in cases), key=lambda cell: min(cell.ratios))
    print("| Cell | Command | C++ | Python | Our time in C++ | Fastest peer | Notes |\n|---|---|---|---|---|---|---|")
    print(*(cell.line for cell in cells), sep="\n")
    compared = [cell for cell in cells if cell.peer_seconds > 0]
    print(
        "\n| The peer takes | Cells | Under 2: command | C++ | Python | Median through C++ |\n|---|---|---|---|---|---|"
    )
    for name, low, high in (("under 1 ms", 0, 1e-3), ("1 to 30 ms", 1e-3, 0.03), ("over 30 ms", 0.03, math.inf)):
        if band := [cell.ratios for cell in compared if low <= cell.peer_seconds < high]:
            under = " | ".join(str(sum(ratio < 2 for ratio in column)) for column in zip(*band, strict=True))
            print(f"| {name} | {len(band)} | {under} | {statistics.median(ratios[1] for ratios in band):.1f} |")
    if chart:
        draw_chart(chart, [(cell.task, cell.peer_seconds, cell.ratios) for cell in compared])
    return all(cell.agrees for cell in cells)
