"""The FMA roofs a cycle over several runs, and the time to measure the whole machine."""

import os
import statistics
import subprocess
import sys
from collections import defaultdict
from typing import Any

from harness import Settings, roofline
from markup import fine_percent, paragraph, span, table

RUNS = 5


def fma_roofs(runs: int, threads: str) -> list[Any]:
    options = ["--refresh", "--dtype", "fp64,fp32", "--threads", threads]
    return [
        roof
        for _ in range(runs)
        for roof in roofline("peaks", *options)[0]["compute"]
        if roof["op"] == "fma" and roof["unit"] == "vector" and roof["width_bits"] >= 256
    ]


def fmas_per_cycle(roof: Any) -> float:
    """For each thread. A core's limit is the number of its FMA pipes of that width."""
    lanes = roof["width_bits"] / {"fp64": 64, "fp32": 32}[roof["dtype"]]
    return float(roof["ops_per_cycle"] / (2 * lanes * roof["threads"]))


def row(name: str, roofs: list[Any]) -> list[str]:
    by_roof = defaultdict(list)
    for roof in roofs:
        by_roof[roof["dtype"], roof["width_bits"]].append(fmas_per_cycle(roof))
    return [
        name,
        span(map(fmas_per_cycle, roofs), "{:.3f}".format),
        fine_percent(max(max(own) / min(own) - 1 for own in by_roof.values())),
        f"{sum(roof['disturbed'] for roof in roofs)} of {len(roofs)}",
    ]


def measure(settings: Settings) -> list[str]:
    # Disturbed roofs must not serve the later sections.
    os.environ["ROOFLINE_CACHE_DIR"] = "cache"
    runs = settings.rounds(RUNS)
    rows = [row("one thread", fma_roofs(runs, "1")), row("all threads", fma_roofs(runs, "all"))]
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            os.sched_setaffinity(busy.pid, {max(os.sched_getaffinity(0))})
            rows.append(row("one, beside a busy CPU", fma_roofs(runs, "1")))
        finally:
            busy.kill()
    wholes = [roofline("peaks", "--refresh") for _ in range(settings.rounds(3))]
    count = len(wholes[0][0]["compute"]) + len(wholes[0][0]["memory"])
    seconds = statistics.median(seconds for _, seconds in wholes)
    return [
        table(["threads", "FMAs a cycle", "widest range", "marked disturbed"], rows)
        + "\n\n"
        + paragraph(f"Measuring the whole machine, {count} roofs, takes {seconds:.1f} s.")
    ]
