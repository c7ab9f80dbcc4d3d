"""One process for each peer, which lasts from case to case, so that thread pools do not meet."""

import atexit
import json
import os
import select
import signal
import subprocess
import sys
from typing import Any

_workers: dict[str, subprocess.Popen[str]] = {}


def ask(job: dict[str, Any], timeout: float) -> dict[str, Any]:
    """The timing, or a `failure`. Between jobs the process is stopped, or its threads would spin."""
    peer = job["peer"]
    if peer not in _workers:
        _workers[peer] = subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.peers"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
        )
    worker = _workers[peer]
    assert worker.stdin and worker.stdout
    worker.send_signal(signal.SIGCONT)
    print(json.dumps(job), file=worker.stdin, flush=True)
    ready = select.select([worker.stdout], [], [], timeout)[0]
    line = worker.stdout.readline() if ready else ""
    if line:
        worker.send_signal(signal.SIGSTOP)
        return dict(json.loads(line))
    end(peer)
    return {"failure": "it crashed" if ready else f"stopped after {timeout:g} s"}


def end(peer: str) -> None:
    worker = _workers.pop(peer)
    os.killpg(worker.pid, signal.SIGKILL)
    worker.wait()


@atexit.register
def end_all() -> None:
    for peer in list(_workers):
        end(peer)
