"""Our roofs over the rates of likwid-bench and OpenBLAS, at the same working sets.

likwid's kernels run between two fresh measurements of our roofs, and the better of those counts.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from harness import Settings, note, openblas_program, require, roofline, run
from markup import span, table, times

# Our pattern, and likwid's kernel for it with the instruction set left open. likwid-bench takes a
# second to start, so only these patterns are compared.
PATTERNS = {"read": "load_{}", "write": "store_{}", "triad": "stream_{}_fma"}
GROUPS = {"FMA": ["--dtype", "fp64,fp32"]} | {
    level.upper(): ["--level", level] for level in ("l1", "l2", "l3", "dram")
}
# Long enough for a fair average. Left to itself, likwid-bench would run each point for a second.
SECONDS_A_POINT = 0.2


@dataclass(frozen=True)
class Point:
    kernel: str
    threads: int
    size_bytes: int
    rate: float


def points(group: list[str]) -> dict[tuple[str, int], Point]:
    """Measures the roofs, and pairs each with likwid's kernel of the widest vectors."""
    machine: Any = roofline("peaks", "--refresh", *group)[0]
    name, bits = ("avx512", 512) if "avx512" in machine["device"]["capabilities"] else ("avx", 256)
    found = []
    for roof in (own for own in machine["memory"] if own["pattern"] in PATTERNS):
        kernel = PATTERNS[roof["pattern"]].format(name)
        size = roof["working_set_bytes"]
        found.append(Point(kernel, roof["threads"], size, roof["bytes_per_second"]))
    for roof in machine["compute"]:
        if roof["op"] == "fma" and roof["width_bits"] == bits:
            kernel = f"peakflops{'_sp' if roof['dtype'] == 'fp32' else ''}_{name}_fma"
            size = 16000 * roof["threads"]
            found.append(Point(kernel, roof["threads"], size, roof["ops_per_second"]))
    return {(point.kernel, point.threads): point for point in found}


def likwid_rate(point: Point) -> float:
    computes = point.kernel.startswith("peakflops")
    work_a_pass = point.size_bytes * (4 if computes else 1)
    passes = max(3, round(SECONDS_A_POINT * point.rate / work_a_pass))
    group = f"N:{point.size_bytes // 1000}kB:{point.threads}"
    output, _ = run(["likwid-bench", "-t", point.kernel, "-W", group, "-i", str(passes)])
    match = re.search(rf"^{'MFlops' if computes else 'MByte'}/s:\s*(\S+)", output, re.MULTILINE)
    if match is None:
        raise RuntimeError(f"likwid-bench printed no rate:\n{output}")
    return float(match[1]) * 1e6


def measure(settings: Settings) -> list[str]:
    require("likwid-bench")
    gemm = openblas_program()
    ratios: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for name, group in settings.cases(GROUPS.items()):
        before = points(group)
        theirs = {key: likwid_rate(point) for key, point in before.items()}
        after = points(group)
        for key, point in before.items():
            ours = max(point.rate, after[key].rate)
            ratios[f"{name} over likwid-bench"][point.threads].append(ours / theirs[key])
            note(f"{name} {point.kernel}, {point.threads} threads: {times(ours / theirs[key])}")
            if name == "FMA":
                output, _ = run([gemm], {"OPENBLAS_NUM_THREADS": str(point.threads)})
                rates = dict(map(str.split, output.splitlines()))
                rate = float(rates["fp32" if "_sp_" in point.kernel else "fp64"])
                ratios["FMA over OpenBLAS"][point.threads].append(ours / rate)
    teams = sorted(ratios["FMA over OpenBLAS"])
    rows = ([name, *(span(own[team], times) for team in teams)] for name, own in ratios.items())
    return [table(["roofs", *(f"{team} thread{'s' * (team > 1)}" for team in teams)], rows)]
