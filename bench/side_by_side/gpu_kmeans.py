"""k-means on rows that are on the GPU, beside FlashLib and e-means: `python -m side_by_side.gpu_kmeans [REGEX]`.

Each case prints its wall time, its WGSS and its time by kernel. It fails if a label differs from a float64 brute
force on a sample of the rows. TEXT_EMBEDDINGS may name a file of `torch.save` with real 1M x 384 embeddings.
"""

import functools
import os
import re
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import botrys
import torch

MILLION = 1_000_000
CHECKED_ROW_COUNT = 20_000


@functools.lru_cache(maxsize=1)
def generate_rows(kind: str, row_count: int, column_count: int, group_count: int) -> Any:
    """The distributions of `Data`, drawn on the GPU. `group_count` applies only to blobs."""
    generator = torch.Generator("cuda").manual_seed(row_count + column_count)

    def draw_normal(count: int) -> Any:
        return torch.randn(count, column_count, device="cuda", generator=generator)

    if kind == "text":
        return torch.load(os.environ["TEXT_EMBEDDINGS"])[:row_count].cuda().float()
    if kind == "uniform":
        return torch.rand(row_count, column_count, device="cuda", generator=generator)
    if kind == "blobs":
        groups = torch.randint(group_count, (row_count,), device="cuda", generator=generator)
        return draw_normal(row_count) + 0.5 * draw_normal(group_count)[groups]
    topics = torch.multinomial(1 / (20 + torch.arange(5000, device="cuda")), row_count, True, generator=generator)
    spectrum = (8 + torch.arange(column_count, device="cuda")) ** -0.5
    rows = (draw_normal(row_count) + 0.9 * draw_normal(5000)[topics]) * spectrum
    rows = rows @ torch.linalg.qr(draw_normal(column_count))[0]
    rows += 0.4 * rows.norm(dim=1).mean() * torch.nn.functional.normalize(draw_normal(1))
    return torch.nn.functional.normalize(rows)


def measure_milliseconds(work: Callable[[], Any], repeat_count: int = 3) -> tuple[float, Any]:
    """The minimum wall time after one warm-up call, and the last result."""
    times = []
    for _ in range(repeat_count + 1):
        result = None
        torch.cuda.synchronize()
        start = time.perf_counter()
        result = work()
        torch.cuda.synchronize()
        times.append(1000 * (time.perf_counter() - start))
    return min(times[1:]), result


def print_kernel_times(work: Callable[[], Any], kernel_count: int = 9) -> None:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        work()
        torch.cuda.synchronize()
    launches = defaultdict(list)
    for event in profile.events():
        if event.device_type == torch.autograd.DeviceType.CUDA:
            name = re.sub(r"void |\(anonymous namespace\)::|\w+::", "", event.name)
            launches[re.split(r"[<(]", name)[0]].append(event.device_time / 1000)
    print(f"    GPU busy {sum(map(sum, launches.values())):.2f} ms")
    for name, times in sorted(launches.items(), key=lambda item: -sum(item[1]))[:kernel_count]:
        print(f"    {sum(times):8.2f} ms {len(times):5}x  first {times[0]:.3f} last {times[-1]:.3f}  {name}")


def compute_wgss(rows: Any, centers: Any) -> float:
    """In float32, with float64 sums."""
    centers = torch.as_tensor(centers, device="cuda").float().reshape(-1, rows.shape[1])
    total = 0.0
    for block in rows.split(1 + 2**28 // len(centers)):
        labels = torch.addmm(centers.square().sum(1), block, centers.T, alpha=-2).argmin(1)
        total += (block - centers[labels]).square().sum(dtype=torch.float64).item()
    return total


def check_labels(rows: Any, centers: Any, labels: Any) -> None:
    step = len(rows) // CHECKED_ROW_COUNT + 1
    centers = torch.as_tensor(centers, device="cuda")
    expected = torch.cat([torch.cdist(block, centers).argmin(1) for block in rows[::step].double().split(5000)])
    mismatch_count = (torch.as_tensor(labels, device="cuda")[::step] != expected).sum().item()
    if mismatch_count:
        raise AssertionError(f"{mismatch_count} of {len(expected)} labels differ from the float64 brute force")


def time_fit(name: str, estimator: Any, rows: Any) -> float:
    milliseconds, fit = measure_milliseconds(lambda: estimator.fit(rows))
    check_labels(rows, fit.cluster_centers_, fit.labels_)
    print(f"  {name}: {milliseconds:.2f} ms, WGSS {fit.inertia_:.7g}, {fit.n_iter_} iterations")
    print_kernel_times(lambda: estimator.fit(rows))
    return milliseconds


def draw_centers(rows: Any, k: int) -> Any:
    return rows[torch.randperm(len(rows), device="cuda", generator=torch.Generator("cuda").manual_seed(0))[:k]]


def run_lloyd(rows: Any, k: int, iteration_count: int) -> None:
    from flashlib import flash_kmeans

    start = draw_centers(rows, k)
    estimator = botrys.KMeans(k, init=start.cpu().numpy(), max_iter=iteration_count, tol=0)
    milliseconds = time_fit("botrys", estimator, rows)
    peer_rows, peer_start = rows.bfloat16()[None], start.bfloat16()[None]
    peer_milliseconds, result = measure_milliseconds(
        lambda: flash_kmeans(peer_rows, k, max_iters=iteration_count, init_centroids=peer_start.clone())
    )
    wgss = compute_wgss(rows, result[1])
    print(f"  FlashLib: {peer_milliseconds:.2f} ms, WGSS {wgss:.7g}; ratio {peer_milliseconds / milliseconds:.2f}")


def run_minibatch(rows: Any, k: int) -> None:
    """The ratio is that of the fewest epochs, of 3 to 7, that reach the WGSS of five epochs of e-means."""
    from faiss.contrib.e_means import Emeans

    peer_rows = rows.bfloat16()
    peer_milliseconds, result = measure_milliseconds(
        lambda: Emeans(rows.shape[1], k, assignment_backend="triton").train(peer_rows)
    )
    peer_wgss = compute_wgss(rows, result[0])
    print(f"  e-means, 5 epochs: {peer_milliseconds:.2f} ms, WGSS {peer_wgss:.7g}")
    for epochs in range(3, 8):
        estimator = botrys.MiniBatchKMeans(k, epochs=epochs)
        if estimator.fit(rows).inertia_ <= peer_wgss:
            break
    print(f"  ratio {peer_milliseconds / time_fit(f'botrys, {epochs} epochs', estimator, rows):.2f}")


def run_default(rows: Any, k: int) -> None:
    time_fit("botrys", botrys.KMeans(k), rows)


def run_predict(rows: Any, k: int) -> None:
    fit = botrys.KMeans(k, init="random", max_iter=5).fit(rows)
    milliseconds, labels = measure_milliseconds(lambda: fit.predict(rows), 7)
    check_labels(rows, fit.cluster_centers_, labels)
    print(f"  botrys: {milliseconds:.2f} ms")
    print_kernel_times(lambda: fit.predict(rows))


# The function, the kind of data, rows, columns, k, and for `run_lloyd` the iterations.
CASES: list[tuple[Any, ...]] = [
    (run_lloyd, "uniform", MILLION, 5, 10, 100),
    (run_lloyd, "blobs", MILLION, 32, 256, 20),
    (run_lloyd, "blobs", MILLION, 64, 64, 20),
    (run_lloyd, "blobs", MILLION, 128, 1024, 20),
    (run_lloyd, "embedding", 10 * MILLION, 128, 4096, 10),
    (run_lloyd, "embedding", 600_000, 256, 2000, 20),
    (run_lloyd, "embedding", MILLION, 768, 1024, 20),
    (run_lloyd, "embedding", MILLION, 768, 16384, 10),
    (run_default, "embedding", MILLION, 768, 1024),
    (run_predict, "embedding", MILLION, 768, 1024),
]
for data_kind in ("embedding", "text") if "TEXT_EMBEDDINGS" in os.environ else ("embedding",):
    CASES += [
        (run_lloyd, data_kind, MILLION, 384, 4096, 20),
        (run_minibatch, data_kind, MILLION, 384, 4096),
        (run_minibatch, data_kind, MILLION, 384, 16384),
        (run_default, data_kind, MILLION, 384, 4096),
    ]


def main() -> int:
    print(torch.cuda.get_device_name())
    failure_count = 0
    for function, kind, row_count, column_count, k, *arguments in CASES:
        name = f"{function.__name__.removeprefix('run_')} {kind} {row_count}x{column_count} k={k}"
        if not re.search(sys.argv[1] if len(sys.argv) > 1 else "", name):
            continue
        print(f"== {name}", flush=True)
        try:
            function(generate_rows(kind, row_count, column_count, k if kind == "blobs" else 0), k, *arguments)
        except Exception as error:
            print(f"  FAILED: {error!r:.300}")
            failure_count += 1
    return min(failure_count, 1)


if __name__ == "__main__":
    sys.exit(main())
