"""Holds the hot CUDA kernels to their budgets, by the simulator's counters: `counters.py SIMULATOR BOTRYS`."""

import ctypes
import os
import re
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

COLUMNS = "launches instructions lanes fp64 global_mb coalesced bank_passes local_mb atomics tensor regs stack"
CAPABILITIES = ("80", "90")
DOUBLE = 100  # The float64 budget of a kernel whose work is in float64.


@dataclass
class Kernel:
    name: str
    least_bytes: float = 0  # What the job's launches must read and write, given the tiling; 0 if they vary.
    each_launch: bool = False  # Whether that is for one launch.
    coalesced: float = 90
    bank_passes: float = 1.2
    fp64: float = 1
    # Of a tensor-core kernel: bytes for 1,000 operations, and warp instructions for a million.
    tensor_counts: tuple[float, float] | None = None
    capability: str = ""  # If set, the kernel runs only on this compute capability.


@dataclass
class Job:
    command: str  # LABELS stands for a file of `k` labels, and MODEL for a k-means model of other rows.
    rows: int
    cols: int
    kernels: list[Kernel]
    k: int = 0
    iterations: int = 0  # If any, each may wait once and copy `copied` bytes, and must not allocate.
    copied: int = 300


def lloyd(rows: int, cols: int, k: int, kernels: list[Kernel]) -> Job:
    return Job(f"kmeans -k {k} --init=random --restarts=1 --tol=0", rows, cols, kernels, iterations=60)


def em(family: str, k: int) -> Job:
    command = f"gmm --models {family} --init-labels LABELS --tol=0"
    return Job(command, 2048, 32, [Kernel("share_rows<float, true, false>")], k, 5, 12 * (k + 1) * 32 * 32)


def sweep_bytes(rows: int, cols: int) -> float:
    """A block of 128 points reads all others once."""
    return rows / 128 * rows * 4 * (cols + 1)


def make_search_job(k: int, dot_type: str, mma_counts: tuple[float, float], wgmma_counts: tuple[float, float]) -> Job:
    """The counts are those of a kernel whose rate was measured on a Hopper GPU; docs/performance.md lists them.

    `dot_type` selects the instantiation, because a search may sample rows with int8 and then change to float16.
    """
    kernels = [
        Kernel(f"search_mma_kernel<{dot_type},", tensor_counts=mma_counts, capability="80"),
        Kernel(f"search_wgmma_kernel<{dot_type},", tensor_counts=wgmma_counts, capability="90"),
        Kernel("quantize_rows_kernel"),
        Kernel("quantize_points_kernel"),
        Kernel("recheck_kernel", fp64=DOUBLE),
    ]
    return Job("predict MODEL", 1024, 768, kernels, k)


JOBS = [
    make_search_job(1024, "int", (6.0, 577), (6.0, 350)),  # int8
    make_search_job(512, "float", (11.8, 791), (11.8, 342)),  # float16
    lloyd(60_000, 5, 10, [Kernel("assign_direct", 60_000 * (4 * 5 + 4), each_launch=True)]),
    lloyd(16_384, 64, 64, [
        Kernel("search_"),
        # Each lane looks up its center's drift, in a table that the cache holds.
        Kernel("classify_rows_kernel", coalesced=75),
        # It reads and writes the labels and bounds of the listed rows, which late in a fit lie far apart.
        Kernel("apply_results_kernel", coalesced=70),
        Kernel("accumulate_moves_kernel", fp64=DOUBLE),
    ]),
    Job("kmeans -k 64 --init=random --restarts=1 --algorithm=minibatch --epochs=1", 2048, 256, [
        Kernel("choose_halves_kernel"),
        Kernel("update_clusters_kernel", fp64=DOUBLE),
    ]),
    Job("kmeans -k 32 --restarts=1 --max-iter=1", 8192, 32, [
        Kernel("weigh_candidates", 8192 * (4 * 32 + 8), each_launch=True),
        Kernel("draw_candidates", fp64=DOUBLE),
        Kernel("measure_rows", fp64=DOUBLE),
    ]),
    # To write, a block reads its own points again for every 256 rows.
    Job("distance", 2048, 32, [Kernel("write_distances", sweep_bytes(2048, 32) + 2048**2 * (4 + 4 * 32 / 256))]),
    Job("silhouette --labels LABELS", 6144, 5, [Kernel("sum_clusters", sweep_bytes(6144, 5) + 6144 * 48)], k=10),
    Job("aceclus", 1024, 5, [Kernel("sum_neighbours", fp64=DOUBLE)]),
    Job("pam -k 10", 2048, 16, [Kernel("sum_swaps")]),
    Job("hclust --linkage ward", 10_240, 4, [Kernel("scan_points")]),
    Job("hclust --linkage ward", 4096, 32, [Kernel("rank_cells"), Kernel("measure_cells", fp64=DOUBLE)]),
    Job("hclust --linkage single", 6144, 4, [Kernel("scan_points", fp64=2)]),  # Heaps hold float64 costs.
    Job("hclust --linkage single", 4096, 32, [Kernel("rank_cells"), Kernel("measure_cells", fp64=DOUBLE)]),
    # Lanes walk heaps of 18 by paths of their own, which on so few rows is much of the work.
    Job("hclust --linkage density", 4096, 16, [Kernel("scan_points", bank_passes=1.35, fp64=3)]),
    Job("hclust --linkage average", 2048, 17, [  # On so few rows, up to 16 columns are widened to float64.
        Kernel("blend_groups", fp64=3),
        Kernel("search_rows", fp64=DOUBLE),
        Kernel("join_rows", fp64=DOUBLE),
        # It writes one value in each row for each join.
        Kernel("join_columns", coalesced=40, bank_passes=1.25, fp64=DOUBLE),
    ]),
    em("VVV", 32),
    em("VVV", 16),
    em("VVV", 3),
    em("EEE", 8),
    em("VVI", 32),
    Job("fuzzy -k 10 --restarts=1 --max-iter=5", 4096, 16, [Kernel("share_rows<float, true, false>")]),
    Job("overlap -k 10 --restarts=1 --max-iter=5", 4096, 16, [Kernel("share_rows<float, true, false>")]),
    Job("DEVICE_ROWS", 8192, 40, [Kernel("pack_rows"), Kernel("fold_magnitudes")]),
]  # fmt: skip


def fit_device_rows(botrys: str, path: str, rows: int, cols: int) -> None:
    """Fits through the C API to rows in the GPU's memory, by rows and then by columns, as no command does."""
    cuda, library = ctypes.CDLL(None), ctypes.CDLL(str(Path(botrys).parent.parent / "lib/libbotrys.so"))
    by_rows = Path(path).read_bytes()[-4 * rows * cols :]
    by_columns = b"".join(memoryview(by_rows).cast("f")[c::cols].tobytes() for c in range(cols))
    context, memory, results = ctypes.c_void_p(), ctypes.c_void_p(), []
    assert library.botrys_context_create(None, ctypes.byref(context)) == 0
    assert cuda.cudaMalloc(ctypes.byref(memory), ctypes.c_size_t(len(by_rows))) == 0
    for values, strides in ((by_rows, (cols, 1)), (by_columns, (1, rows))):
        assert cuda.cudaMemcpy(memory, values, ctypes.c_size_t(len(values)), 1) == cuda.cudaDeviceSynchronize() == 0
        matrix = struct.pack("Pqqqqii", memory.value, rows, cols, *strides, 32, 0)
        options, result = struct.pack("qqddqq40x", 2, 1, 0, 2, 0, 1), ctypes.create_string_buffer(88)
        assert library.botrys_kmeans(context, matrix, options, result) == 0
        results.append(result.raw)
    assert results[0] == results[1]


@dataclass
class Profile:
    kernels: dict[str, dict[str, float]]
    copied: float
    waits: float
    allocations: float


def profile(command: list[str], capability: str, seed: int) -> Profile:
    settings = {"CUDASIM_PROFILE": "1", "CUDASIM_CC": capability, "CUDASIM_SEED": str(seed)}
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(command)} failed with {settings}:\n{done.stderr}")
    *lines, host = done.stderr[done.stderr.index("launches  warp-instr") :].splitlines()[1:]
    kernels = {}
    for line in lines:
        *numbers, name = line.split(maxsplit=12)
        kernels[name] = dict(zip(COLUMNS.split(), map(float, numbers), strict=True))
    up, down, waits, allocations = map(float, re.findall(r"[\d.]+", host)[:4])
    return Profile(kernels, 1e6 * (up + down), waits, allocations)


def judge_kernel(kernel: Kernel, found: Profile) -> tuple[str, bool]:
    c = next(counters for name, counters in found.kernels.items() if kernel.name in name)
    least = kernel.least_bytes * (c["launches"] if kernel.each_launch else 1)
    traffic = 1e6 * c["global_mb"] / least if least else 0
    text = f"{kernel.name}: coalesced {c['coalesced']:g}%, bank passes {c['bank_passes']:g}, float64 {c['fp64']:g}%"
    text += f", {c['regs']:g} registers" + (f", traffic {traffic:.2f} times the least" if least else "")
    fits = c["coalesced"] >= kernel.coalesced and c["bank_passes"] <= kernel.bank_passes and c["fp64"] <= kernel.fp64
    if kernel.tensor_counts:
        counts = (1000 * c["global_mb"] / c["tensor"], c["instructions"] / c["tensor"])
        text += f", {counts[0]:.1f} bytes for 1,000 operations, {counts[1]:.0f} instructions for a million"
        fits &= all(count <= 1.1 * budget for count, budget in zip(counts, kernel.tensor_counts, strict=True))
    return text, fits and traffic <= 1.3


def judge_iterations(job: Job, two: Profile, all_: Profile) -> tuple[str, bool]:
    waits, copied = (all_.waits - two.waits) / (job.iterations - 2), (all_.copied - two.copied) / (job.iterations - 2)
    text = f"an iteration: {waits:.2f} waits, {copied:.0f} bytes copied"
    return text, waits <= 1 and copied <= job.copied and all_.allocations == two.allocations


def judge(simulator: str, botrys: str, job: Job, capability: str, seed: int) -> list[tuple[str, bool]]:
    with tempfile.TemporaryDirectory() as folder:
        rows, labels = f"{folder}/rows.npy", f"{folder}/labels.npy"
        setup = [["generate", "uniform", f"--rows={job.rows}", f"--cols={job.cols}", "-o", rows]]
        setup += [["kmeans", rows, f"-k{job.k}", "--restarts=1", "--device=cpu", "-o", labels]] if job.k else []
        model, training_rows = f"{folder}/model.json", f"{folder}/training.npy"
        if "MODEL" in job.command:
            setup[1:] = [
                ["generate", "uniform", f"--rows={4 * job.k}", f"--cols={job.cols}", "--seed=1", "-o", training_rows],
                ["kmeans", training_rows, f"-k{job.k}", "--init=random", "--max-iter=3", "--save-model", model],
            ]
        for arguments in setup:
            subprocess.run([botrys, *arguments], check=True, stdout=subprocess.DEVNULL)
        arguments = job.command.replace("LABELS", labels).replace("MODEL", model).split()
        command = [simulator, botrys, *arguments, rows, "--device=cuda"]
        if job.command == "DEVICE_ROWS":
            command = [simulator, sys.executable, __file__, job.command, botrys, rows, str(job.rows), str(job.cols)]
        found = profile(command + [f"--max-iter={job.iterations}"] * (job.iterations > 0), capability, seed)
        verdicts = [judge_kernel(kernel, found) for kernel in job.kernels if kernel.capability in ("", capability)]
        if job.iterations:
            verdicts.append(judge_iterations(job, profile([*command, "--max-iter=2"], capability, seed), found))
    spilled = [name for name, c in found.kernels.items() if c["stack"] or c["local_mb"]]
    return verdicts + [(f"{name} has local memory", False) for name in spilled]


def main() -> int:
    if sys.argv[1] == "DEVICE_ROWS":
        fit_device_rows(sys.argv[2], sys.argv[3], int(sys.argv[4]), int(sys.argv[5]))
        return 0
    simulator, botrys = sys.argv[1:]
    runs = [(job, capability) for job in JOBS for capability in CAPABILITIES]
    passed = True
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = [pool.submit(judge, simulator, botrys, *run, seed) for seed, run in enumerate(runs, 1)]
        for seed, ((job, capability), result) in enumerate(zip(runs, results, strict=True), 1):
            print(
                f"{job.command}, {job.rows} x {job.cols}{f', k={job.k}' if job.k else ''}, sm_{capability}, seed {seed}"
            )
            for text, fits in result.result():
                print(f"  {text}: {'ok' if fits else 'OVER BUDGET'}", flush=True)
                passed &= fits
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
