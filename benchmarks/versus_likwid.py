#!/usr/bin/env python3
"""Our roofs against likwid-bench and OpenBLAS, in interleaved runs.

Needs Debian's likwid and libopenblas-dev. In each round, every likwid kernel runs between two
fresh measurements of our matching roofs. Each side keeps its best.
"""

import argparse
import os
import re
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import ROOT, roofline, run

# Our pattern, and likwid's kernels for it with the instruction set left open.
PATTERNS = {
    "read": "load_{}",
    "write": "store_{}",
    "copy": "copy_{}",
    "triad": "stream_{}_fma",
    "update": "update_{}",
    "write_nt": "store_mem_{}",
    "copy_nt": "copy_mem_{}",
    "triad_nt": "stream_mem_{}",
}
# Long enough for a fair average. Left to itself, likwid-bench would run each point for a second.
SECONDS_A_POINT = 0.2


@dataclass(frozen=True)
class Point:
    roof: str
    threads: int
    kernel: str
    size_bytes: int
    rate: float


def points(machine: Any) -> list[Point]:
    capabilities = machine["device"]["capabilities"]
    sets = [name for name in ("avx", "avx512") if name in capabilities]
    found = []
    for roof in machine["memory"]:
        for name in sets:
            kernel = PATTERNS[roof["pattern"]].format(name)
            label = f"{roof['level']} {roof['pattern']}"
            size = roof["working_set_bytes"]
            found.append(Point(label, roof["threads"], kernel, size, roof["bytes_per_second"]))
    for roof in machine["compute"]:
        if roof["op"] == "fma" and roof["width_bits"] >= 256:
            precision = "_sp" if roof["dtype"] == "fp32" else ""
            kernel = f"peakflops{precision}_{'avx512' if roof['width_bits'] == 512 else 'avx'}_fma"
            label = f"{roof['dtype']} fma{roof['width_bits']}"
            size = 16000 * roof["threads"]
            found.append(Point(label, roof["threads"], kernel, size, roof["ops_per_second"]))
    return found


def likwid(point: Point) -> tuple[float, float]:
    """Returns its rate and its wall time."""
    computes = point.kernel.startswith("peakflops")
    work_a_pass = point.size_bytes * (4 if computes else 1)
    passes = max(3, round(SECONDS_A_POINT * point.rate / work_a_pass))
    group = f"N:{point.size_bytes // 1000}kB:{point.threads}"
    output, seconds = run(["likwid-bench", "-t", point.kernel, "-W", group, "-i", str(passes)])
    match = re.search(rf"^{'MFlops' if computes else 'MByte'}/s:\s*(\S+)", output, re.MULTILINE)
    if match is None:
        raise SystemExit(f"likwid-bench printed no rate:\n{output}")
    return float(match[1]) * 1e6, seconds


def openblas(program: Path, threads: int) -> dict[str, float]:
    env = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS")}
    output, _ = run([program], env | {"OPENBLAS_NUM_THREADS": str(threads)})
    return {dtype: float(rate) for dtype, rate in map(str.split, output.splitlines())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", default="1,all")
    options = parser.parse_args()
    ours: dict[tuple[str, int], float] = defaultdict(float)
    theirs: dict[tuple[str, int], dict[str, float]] = defaultdict(lambda: defaultdict(float))
    groups = [["--dtype", "fp64,fp32"], *(["--level", name] for name in ("l1", "l2", "l3", "dram"))]

    def measure(group: list[str]) -> list[Point]:
        found = points(roofline("peaks", "--refresh", "--threads", options.threads, *group)[0])
        for point in found:
            ours[point.roof, point.threads] = max(ours[point.roof, point.threads], point.rate)
        return found

    with tempfile.TemporaryDirectory() as folder:
        os.environ["ROOFLINE_CACHE_DIR"] = folder
        gemm = Path(folder) / "gemm"
        run(["cc", "-O2", ROOT / "benchmarks" / "gemm.c", "-lopenblas", "-o", gemm])
        for _ in range(options.rounds):
            likwid_seconds: dict[tuple[str, int], float] = {}
            for group in groups:
                for point in measure(group):
                    key = point.roof, point.threads
                    rate, likwid_seconds[key] = likwid(point)
                    theirs[key][point.kernel] = max(theirs[key][point.kernel], rate)
                    if point.roof == "fp64 fma256":
                        for dtype, rate in openblas(gemm, point.threads).items():
                            best = theirs[f"{dtype} fma256", point.threads]
                            best["OpenBLAS"] = max(best["OpenBLAS"], rate)
                measure(group)
        machine, seconds = roofline("peaks", "--refresh", "--threads", options.threads)

    for (roof, threads), rates in theirs.items():
        # OpenBLAS takes whichever width it likes.
        widest = max(ours[roof, threads], ours[roof.replace("256", "512"), threads])
        ratios = [
            f"{(widest if name == 'OpenBLAS' else ours[roof, threads]) / rate:.2f}x {name}"
            for name, rate in rates.items()
        ]
        print(f"{roof:14} t{threads} {ours[roof, threads] / 1e9:7.1f} G/s  {', '.join(ratios)}")
    count = len(machine["compute"]) + len(machine["memory"])
    print(f"roofline: {seconds:.1f} s for the whole machine, {count} points")
    print(f"likwid-bench: {sum(likwid_seconds.values()):.1f} s for {len(likwid_seconds)} of them")


if __name__ == "__main__":
    main()
