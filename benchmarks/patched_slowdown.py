#!/usr/bin/env python3
"""How much slower is a program that gcc built under `roofline run`, and in its traffic run?

Needs Debian's libopenblas-dev. Runs alternate, in both orders, and the figure is the median of the
ratios of neighbouring runs.
"""

import argparse
import os
import shlex
import statistics
import tempfile
from pathlib import Path

from harness import ROOT, machine_without_roofs, roofline, run

Command = list[str | Path]


def built_programs(folder: Path) -> dict[str, Command]:
    loops, gemm = folder / "loops", folder / "gemm"
    run(["gcc", "-O2", ROOT / "benchmarks/tight_loops.c", "-lm", "-o", loops])
    run(["gcc", "-O2", ROOT / "benchmarks/gemm.c", "-lopenblas", "-o", gemm])
    programs: dict[str, Command] = {name: [loops, name] for name in run([loops])[0].split()}
    return programs | {"OpenBLAS": [gemm]}


def measure(command: Command, pairs: int, folder: Path) -> tuple[float, float]:
    options: Command = ["--machine", machine_without_roofs(folder), "-o", folder / "r.json"]
    ratios, alone = [], []
    for pair in range(pairs):
        before = run(command)[1] if pair % 2 == 0 else None
        seconds = roofline("run", *options, "--", *command)[0]["program"]["seconds"]
        alone.append(before or run(command)[1])
        ratios.append(seconds / alone[-1])
    traced = roofline("run", *options, "--traffic", "fast", "--", *command)[0]["program"]
    return statistics.median(ratios), (traced["traffic_seconds"] or 0) / statistics.median(alone)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", help="default: tight_loops.c, and gemm.c")
    parser.add_argument("--pairs", type=int, default=7)
    parser.add_argument("--threads", default="1", help="OpenBLAS's")
    options = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = options.threads
    found = []
    with tempfile.TemporaryDirectory() as folder:
        given: dict[str, Command] = {own: [*shlex.split(own)] for own in options.commands}
        for name, command in (given or built_programs(Path(folder))).items():
            found.append(measure(command, options.pairs, Path(folder)))
            print(f"{name:32} counted {found[-1][0]:.2f}x  traffic {found[-1][1]:.1f}x", flush=True)
    for label, ratios in zip(["counted", "traffic"], zip(*found, strict=True), strict=True):
        print(f"{label}: mean {statistics.mean(ratios):.2f}x, worst {max(ratios):.2f}x")


if __name__ == "__main__":
    main()
