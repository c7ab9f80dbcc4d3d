"""Checks that each layer includes only what docs/architecture.md allows."""

import re
import sys
from pathlib import Path

# A standard or system header is one that no pattern of LAYERED matches.
LAYERED = r"kernels/|host/|cli/|python/|tests/|botrys/|hwy/|cuda|cub/|thrust/|CLI/|nanobind/|\.\./"
SHARED = r"kernels/((common|interface|math)/)?[\w-]+\.h$|botrys/(view|error)\.h$"
PLAIN_CPU = r"kernels/cpu/(kmeans/)?\w+\.h$"

# The first row that matches a file's path gives what it may include.
RULES = (
    (r"kernels/include/", r"botrys/(view|error)\.h$"),
    (r"kernels/cuda/", rf"{SHARED}|kernels/cuda/|cuda|cub/|thrust/"),
    (PLAIN_CPU, rf"{SHARED}|{PLAIN_CPU}"),  # The host includes these, and must not see Highway.
    (r"kernels/cpu/", rf"{SHARED}|kernels/cpu/|hwy/"),
    (r"kernels/", SHARED),
    (r"host/include/", r"botrys/"),
    (r"host/", rf"{SHARED}|{PLAIN_CPU}|host/|botrys/"),
    (r"cli/", r"cli/|botrys/|CLI/"),
    (r"python/", r"python/|botrys/|nanobind/"),
    (r"examples/", r"botrys/"),
)


def faults(root: Path) -> list[str]:
    found = []
    for folder in ("kernels", "host", "cli", "python", "examples"):
        for path in sorted((root / folder).rglob("*")):
            if path.suffix not in (".h", ".c", ".cpp", ".cu", ".cuh"):
                continue
            name = path.relative_to(root).as_posix()
            allowed = next(allowed for pattern, allowed in RULES if re.match(pattern, name))
            for header in re.findall(r'^\s*#\s*include\s*[<"]([^>"]+)', path.read_text(), re.MULTILINE):
                if re.match(LAYERED, header) and not re.match(allowed, header):
                    found.append(f"{name} may not include {header}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parent.parent)) or 0)
