"""The wide comparison as a picture."""

from collections.abc import Sequence
from pathlib import Path

INTERFACES = ("Command (a new process)", "C++", "Python")
MARKERS = "osD^v<>PX"


def draw_chart(path: Path, cells: Sequence[tuple[str, float, Sequence[float]]]) -> None:
    """A cell is its task, the fastest peer's seconds, and the ratio through each interface."""
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    figure = Figure((10, 3.9), layout="constrained")
    tasks = sorted({task for task, _, _ in cells})
    for i, axes in enumerate(figure.subplots(1, len(INTERFACES), sharex=True, sharey=True)):
        for task, marker in zip(tasks, MARKERS, strict=False):
            points = [(1e3 * seconds, ratios[i]) for name, seconds, ratios in cells if name == task]
            axes.scatter(*zip(*points, strict=True), 12, marker=marker, label=task if i == 0 else None, linewidths=0)
        axes.axhline(2, color="black", linewidth=0.8)
        axes.set(xscale="log", yscale="log", title=INTERFACES[i], xlabel="The fastest peer's time, ms")
        axes.set_ylabel("Times as fast as that peer; the line is at 2" if i == 0 else "")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    figure.legend(loc="outside lower center", ncols=len(tasks), frameon=False, markerscale=1.8)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
