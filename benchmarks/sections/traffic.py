"""What the counted run and `--traffic fast` cost, and how near `fast` comes to `exact`.

Plain and profiled runs alternate. A slowdown is the median of the ratios of neighbouring runs.
"""

import os
import statistics
from pathlib import Path
from typing import Any

from harness import BUILD, ROOFLINE, ROOT, Command, Settings, note, roofline, run
from markup import fine_percent, mean_and_worst, table, times

PAIRS = 2
SOURCE = ROOT / "benchmarks" / "access_patterns.c"
# The kernel, its size and its passes.
CASES = {
    "triad in DRAM": "triad 8000000 40",
    "triad in L1": "triad 1500 2000000",
    "narrow stencil": "stencil 1000 100",
    "wide stencil": "stencil 100000 60",
    "transposition 3000": "transpose 3000 10",
    "transposition 2048": "transpose 2048 10",
    "naive product": "naive 1000 1",
    "blocked product": "blocked 1536 1",
    "sparse product": "sparse 1000000 12",
}
LEVELS = ["l2", "l3", "dram"]


def profile(traffic: str, command: Command) -> Any:
    """Saved roofs keep probes from running between the timed programs."""
    options = ["--traffic", traffic, "--machine", "machine.json", "-o", "result.json"]
    return roofline("run", *options, "--", *command)[0]


def build(source: Path, *more_flags: str) -> None:
    """Makes ./counted with roofline's compiler, and ./plain with the clang behind it."""
    flags: Command = [source, "-O3", "-march=native", "-g", *more_flags]
    run([ROOFLINE, "cc", *flags, "-o", "counted"])
    clang = run([ROOFLINE, "cc", "-print-prog-name=clang"])[0].strip()
    run([clang, *flags, "-L", BUILD / "lib/roofline/borrowed-openmp", "-o", "plain"])


def slowdowns(arguments: list[str], pairs: int, traffic: str = "fast") -> tuple[float, float, Any]:
    """Of the counted run and of the traffic run, with the last result."""
    counted, traced = [], []
    for _ in range(pairs):
        plain = run(["./plain", *arguments])[1]
        result = profile(traffic, ["./counted", *arguments])
        counted.append(result["program"]["seconds"] / plain)
        traced.append((result["program"]["traffic_seconds"] or 0) / plain)
    return statistics.median(counted), statistics.median(traced), result


def worst_deviation(fast: Any, exact: Any) -> float:
    """Among the levels that have 1% of the main kernel's bytes, and L1."""
    truth, estimate = (
        max(result["kernels"], key=lambda kernel: kernel["bytes"]["l1"])["bytes"]
        for result in (exact, fast)
    )
    levels = ["l1", *(level for level in LEVELS if truth.get(level, 0) >= 0.01 * truth["l1"])]
    return float(max(abs(estimate.get(level, 0) / truth[level] - 1) for level in levels))


def measure(settings: Settings) -> list[str]:
    run([ROOFLINE, "peaks", "-o", "machine.json"])
    cases = {name: CASES[name].split() for name in settings.cases(CASES)}
    counted, fast, exact, deviation, team = {}, {}, {}, {}, {}
    build(SOURCE)
    for name, arguments in cases.items():
        counted[name], fast[name], estimate = slowdowns(arguments, settings.rounds(PAIRS))
        _, exact[name], truth = slowdowns(arguments, 1, "exact")
        deviation[name] = worst_deviation(estimate, truth)
        costs = " ".join(times(own[name]) for own in (counted, fast, exact))
        note(f"{name}: {costs} {fine_percent(deviation[name])}")
    build(SOURCE, "-fopenmp")
    os.environ["OMP_NUM_THREADS"] = "2"
    # In L1, a team would spend minutes in starting and joining.
    for name in (name for name in cases if name != "triad in L1"):
        team[name] = slowdowns(cases[name], 1)[1]
        note(f"{name}, two threads: {times(team[name])}")
    build(SOURCE.with_name("calls.c"))
    calls = slowdowns([], settings.rounds(5), "off")[0]
    rows = [
        ["counted run", mean_and_worst(counted, times)],
        ["the same, a one-line function", times(calls)],
        ["`fast` run", mean_and_worst(fast, times)],
        ["`fast` run, two threads", mean_and_worst(team, times)],
        ["`exact` run", mean_and_worst(exact, times)],
        [
            "`fast`'s bytes against `exact`'s, at the worst level",
            mean_and_worst(deviation, fine_percent),
        ],
    ]
    return [table(["figure", "mean (worst)"], rows)]
