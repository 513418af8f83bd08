#!/usr/bin/env python3
"""How much do the FMA roofs' operations per cycle vary between runs, and how long does one take?"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from harness import roofline


def report(title: str, runs: int, threads: str) -> None:
    per_cycle = defaultdict(list)
    for _ in range(runs):
        machine, _ = roofline("peaks", "--refresh", "--dtype", "fp64,fp32", "--threads", threads)
        for roof in machine["compute"]:
            if roof["op"] == "fma" and roof["unit"] == "vector" and roof["width_bits"] >= 256:
                label = f"{roof['dtype']} {roof['width_bits']}-bit t{roof['threads']}"
                per_cycle[label].append((roof["ops_per_cycle"], roof["disturbed"]))
    print(title)
    for label, found in per_cycle.items():
        low, high = min(found)[0], max(found)[0]
        marked = sum(disturbed for _, disturbed in found)
        print(
            f"  {label}: {low:.2f} to {high:.2f} ({high / low - 1:.1%}), {marked} marked disturbed"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ROOFLINE_CACHE_DIR"] = cache
        report("alone", runs, "1,all")
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                os.sched_setaffinity(busy.pid, {max(os.sched_getaffinity(0))})
                report("beside a busy process on the last CPU", runs, "1")
            finally:
                busy.kill()
        times = []
        for _ in range(runs):
            min(Path(cache).glob("*-fp64-256-bit-fma-*-t1-*")).unlink()
            times.append(roofline("peaks", "--dtype", "fp64", "--threads", "1")[1])
        print(f"one missing roof: {min(times):.2f} to {max(times):.2f} s")


if __name__ == "__main__":
    main()
