"""The command line of the comparison. It prints a Markdown table, and fails if a result disagrees."""

import argparse
import dataclasses
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from .cases import CPU_CASES, GPU_CASES, Case
from .embedding import huge_line, python_lines, spread_lines
from .footprint import memory_lines, picture_lines, scale_lines, start_line
from .grid import draw_cells, run_grid
from .measure import APPROXIMATE, Outcome, Settings, measure


def table_row(outcome: Outcome) -> str:
    ours, notes = outcome.ours, []
    for peer, timing in outcome.peers.items():
        note = f"{peer} {timing.seconds:.3g} s"
        if peer in APPROXIMATE:
            note += f" (approximate, WGSS {timing.check / ours.check - 1:+.2%})"
        notes.append(note if outcome.agrees(peer) else f"{note} DISAGREES ({timing.check} against {ours.check})")
    notes += [f"{peer} did not run ({reason})" for peer, reason in outcome.failures.items()]
    fastest = min((timing.seconds for timing in outcome.peers.values()), default=0)
    ratio = f"{fastest / ours.seconds:.1f}" if fastest else ""
    bare = min((timing.without_output for timing in outcome.peers.values()), default=0)
    if bare and ours.without_output:
        ratio += f" ({bare / ours.without_output:.1f} before output)"
    target = f"{outcome.case.target:g}" if outcome.case.target else ""
    return f"| {outcome.case} | {ours.seconds:.3g} s | {'; '.join(notes)} | {ratio} | {target} |"


def shrunk(case: Case) -> Case:
    data = dataclasses.replace(case.data, rows=2000, groups=min(case.data.groups, 16))
    return dataclasses.replace(case, data=data, k=min(case.k, 16), iterations=3, target=0)


def choose_instructions(avx2: bool) -> None:
    """An inherited setting that pins OpenBLAS to an older processor would slow only the peers."""
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    if avx2:
        os.environ.update(BOTRYS_SIMD="avx2", OPENBLAS_CORETYPE="Haswell", MKL_ENABLE_INSTRUCTIONS="AVX2")
        os.environ.update(FAISS_OPT_LEVEL="avx2", FAISS_SIMD_LEVEL="AVX2")


def main() -> int:
    parser = argparse.ArgumentParser(prog="side_by_side", description=__doc__)
    parser.add_argument("--botrys", type=Path, required=True)
    parser.add_argument("--folder", type=Path, required=True, help="where the inputs are kept")
    parser.add_argument("--device", default="cpu", help="cpu or cuda")
    parser.add_argument("--only", default="", help="a regular expression for the cases to run")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--avx2", action="store_true", help="keep botrys and the peers to AVX2")
    parser.add_argument("--tiny", action="store_true", help="rehearse on small inputs; the times mean nothing")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--peer-timeout", type=float, default=600)
    parser.add_argument("--json", type=Path, help="also write the figures here")
    parser.add_argument("--grid", type=int, default=0, metavar="CELLS", help="run the wide comparison instead")
    parser.add_argument("--seed", type=int, default=0, help="of the grid's shapes")
    parser.add_argument("--reach", type=float, default=4, help="about the most seconds for a peer in a cell")
    parser.add_argument("--chart", type=Path, help="draw the grid here")
    arguments = parser.parse_args()
    choose_instructions(arguments.avx2)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    settings = Settings(arguments.botrys, arguments.folder, arguments.device, arguments.repeats, arguments.peer_timeout)

    print(subprocess.check_output([settings.botrys, "devices"], text=True))
    if arguments.grid:
        cells = draw_cells(arguments.grid, arguments.seed, arguments.reach)
        wanted = (case for case in cells if re.search(arguments.only, str(case)))
        return 0 if run_grid(wanted, settings, arguments.reach, arguments.chart) else 1
    print("| Work | botrys | Peers | Ratio to the fastest | Target |\n|---|---|---|---|---|", flush=True)
    outcomes = []
    for case in CPU_CASES if settings.device == "cpu" else GPU_CASES:
        if not re.search(arguments.only, str(case)):
            continue
        chosen = dataclasses.replace(case, peers=()) if arguments.no_peers else case
        outcomes.append(measure(shrunk(chosen) if arguments.tiny else chosen, settings))
        print(table_row(outcomes[-1]), flush=True)
        if arguments.json:
            arguments.json.write_text(json.dumps([dataclasses.asdict(o) for o in outcomes], indent=1))
    if settings.device == "cpu" and not arguments.tiny and re.search(arguments.only, "footprint"):
        print("", *memory_lines(settings), *scale_lines(settings), start_line(settings), sep="\n")
    if settings.device == "cpu" and not arguments.tiny and re.search(arguments.only, "pictures"):
        print("", *picture_lines(settings), sep="\n")
    if settings.device == "cpu" and not arguments.tiny and re.search(arguments.only, "embedding"):
        print("", *python_lines(settings), *spread_lines(settings), huge_line(settings), sep="\n")
    return 0 if all(o.agrees(peer) for o in outcomes for peer in o.peers) else 1


if __name__ == "__main__":
    sys.exit(main())
