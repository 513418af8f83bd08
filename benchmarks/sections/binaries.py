"""The slowdown of gcc's programs, whose machine code is patched, in the counted and traffic runs.

Runs alone and under roofline alternate. A slowdown is the median of their ratios.
"""

import os
import statistics
from pathlib import Path

from harness import (
    ROOT,
    Command,
    Settings,
    machine_without_roofs,
    note,
    openblas_program,
    roofline,
    run,
)
from markup import mean_and_worst, table, times

PAIRS = 2


def counted_slowdown(command: Command, pairs: int) -> tuple[float, float]:
    """Also returns the time alone."""
    options: Command = ["--machine", machine_without_roofs(Path()), "-o", "result.json"]
    ratios, alone = [], []
    for _ in range(pairs):
        alone.append(run(command)[1])
        result, _ = roofline("run", *options, "--", *command)
        ratios.append(result["program"]["seconds"] / alone[-1])
    return statistics.median(ratios), statistics.median(alone)


def measure(settings: Settings) -> list[str]:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gemm = openblas_program()
    run(["gcc", "-O2", ROOT / "benchmarks/tight_loops.c", "-lm", "-o", "loops"])
    run(["gcc", "-O2", ROOT / "benchmarks/calls.c", "-o", "calls"])
    programs: dict[str, Command] = {
        f"`{name}`": ["./loops", name] for name in run(["./loops"])[0].split()
    }
    programs["OpenBLAS"] = [gemm]
    counted, traced = {}, {}
    for name, command in settings.cases(programs.items()):
        counted[name], alone = counted_slowdown(command, settings.rounds(PAIRS))
        result, _ = roofline("run", "--traffic", "fast", "-o", "result.json", "--", *command)
        traced[name] = result["program"]["traffic_seconds"] / alone
        note(f"{name}, {alone:.1f} s: {times(counted[name])} {times(traced[name])}")
    calls, _ = counted_slowdown(["./calls"], settings.rounds(3))
    rows = [
        ["counted run", mean_and_worst(counted, times)],
        ["the same, a one-line function", times(calls)],
        ["`fast` run", mean_and_worst(traced, times)],
    ]
    return [table(["over the run alone", "mean (worst)"], rows)]
