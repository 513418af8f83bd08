#!/usr/bin/env python3
"""The counts of `roofline run` over what OpenBLAS must do, and over what likwid-bench reports.

Needs Debian's likwid and libopenblas-dev, and a Python that has NumPy.
"""

import json
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import ROOFLINE, ROOT, roofline, run

GEMM_OPS = 8 * 2 * 1536**3
LIKWID_KERNELS = (
    "ddot sum_sse triad_sse daxpy_avx_fma daxpy_sp_avx stream_avx_fma copy_avx divide "
    "peakflops_avx_fma peakflops_sp_sse"
)


def products(label: str, ops: float, threads: int, *command: str | Path) -> None:
    options = ["--traffic", "fast", "--threads", str(threads), "-o", "r.json"]
    for kernel in roofline("run", *options, "--", *command)[0]["kernels"]:
        if "gemm_kernel" in kernel["name"]:
            dtype = max(kernel["ops"], key=kernel["ops"].get)
            print(
                f"{label:6} {kernel['name']:24} {kernel['threads']} {dtype} "
                f"{kernel['ops'][dtype] / ops:.4f}  {kernel['bound']} {kernel['efficiency']:.0%}"
            )


def likwid(name: str) -> None:
    words = ["likwid-bench", "-t", name, "-w", "N:24kB:1", "-i", "5000000"]
    text = run([ROOFLINE, "run", "-o", "r.json", "--", *words])[0]
    kernels: list[Any] = json.loads(Path("r.json").read_text())["kernels"]
    kernel = max(kernels, key=lambda own: own["seconds"] or 0)

    def ratio(ours: float, label: str) -> str:
        theirs = float(re.findall(re.escape(label) + r":\s*(\S+)", text)[0])
        return f"{ours / theirs:.4f}" if theirs else f"{ours:.0f} against 0"

    ops = sum(count for dtype, count in kernel["ops"].items() if dtype.startswith("fp"))
    bytes_ratio = ratio(kernel["bytes"]["l1"], "Data volume (Byte)")
    print(f"{kernel['name']:24} ops {ratio(ops, 'Number of Flops')}  bytes {bytes_ratio}")


def main() -> None:
    run(["gcc", "-O2", ROOT / "benchmarks/gemm.c", "-lopenblas", "-o", "gemm"])
    script = "import numpy\nfor t in 'df':\n a = numpy.ones((3000, 3000), t)\n a @ a, a @ a, a @ a"
    for threads in (1, 2):
        products("C", GEMM_OPS, threads, "./gemm")
        products("NumPy", 3 * 2 * 3000**3, threads, sys.executable, "-c", script)
    for name in LIKWID_KERNELS.split():
        likwid(name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
