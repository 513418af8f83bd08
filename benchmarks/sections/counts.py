"""The counts of machine code, over the known work of OpenBLAS, oneDNN and likwid-bench."""

import json
import re
import sys
from pathlib import Path
from typing import Any

from harness import (
    ROOFLINE,
    ROOT,
    Command,
    Settings,
    note,
    openblas_program,
    require,
    run,
    torch_python,
)
from markup import span, table

GEMM_OPS = 8 * 2 * 1536**3
NUMPY_OPS = 3 * 2 * 3000**3
NUMPY_PRODUCTS = (
    "import numpy\nfor t in 'df':\n a = numpy.ones((3000, 3000), t)\n a @ a, a @ a, a @ a"
)
LIKWID_KERNELS = ["ddot", "triad_sse", "daxpy_sp_avx", "stream_avx_fma", "peakflops_avx_fma"]
# With calls that last a second or more on two cores.
ONEDNN_CASES = [
    ("product", "fp32", 2000),
    ("convolution", "fp32", 2000),
    ("convolution", "int8", 6000),
]


def profile(command: Command, *options: str) -> tuple[list[Any], str]:
    """The kernels, and the program's output."""
    output, _ = run([ROOFLINE, "run", *options, "-o", "result.json", "--", *command])
    return json.loads(Path("result.json").read_text())["kernels"], output


def ops_of(kernels: list[Any], dtype: str) -> float:
    return float(sum((kernel["ops"] or {}).get(dtype, 0) for kernel in kernels))


def products(command: Command, ops: float, threads: int) -> list[float]:
    kernels, _ = profile(command, "--threads", str(threads))
    own = [kernel for kernel in kernels if "gemm_kernel" in kernel["name"]]
    return [ops_of(own, dtype) / ops for dtype in ("fp64", "fp32")]


def likwid(name: str) -> list[float]:
    kernels, output = profile(["likwid-bench", "-t", name, "-w", "N:24kB:1", "-i", "5000000"])
    kernel = max(kernels, key=lambda own: own["seconds"] or 0)

    def reported(label: str) -> float:
        return float(re.findall(re.escape(label) + r":\s*(\S+)", output)[0])

    ops = ops_of([kernel], "fp64") + ops_of([kernel], "fp32")
    return [
        ops / reported("Number of Flops"),
        kernel["bytes"]["l1"] / reported("Data volume (Byte)"),
    ]


def onednn(python: Path, kind: str, dtype: str, calls: int) -> float:
    words: Command = [python, ROOT / "benchmarks/onednn_work.py", kind, dtype]
    kernels, output = profile([*words, str(calls)], "--no-operators", "--threads", "2")
    return ops_of(kernels, dtype) / int(output.split()[0])


def measure(settings: Settings) -> list[str]:
    require("likwid-bench")
    gemm, python = openblas_program(), torch_python()
    numpy = [sys.executable, "-c", NUMPY_PRODUCTS]
    teams = settings.cases([1, 2])
    ratios = {
        "OpenBLAS from C, in brief runs": [
            ratio for threads in teams for ratio in products([gemm], GEMM_OPS, threads)
        ],
        "OpenBLAS from NumPy": [
            ratio for threads in teams for ratio in products(numpy, NUMPY_OPS, threads)
        ],
        "oneDNN from PyTorch, fp32 and int8": [
            onednn(python, *case) for case in settings.cases(ONEDNN_CASES)
        ],
        "likwid-bench's operations and bytes": [
            ratio for name in settings.cases(LIKWID_KERNELS) for ratio in likwid(name)
        ],
    }
    for name, own in ratios.items():
        note(f"{name}: {' '.join(f'{ratio:.4f}' for ratio in own)}")
    rows = ([name, span(own, "{:.3f}".format)] for name, own in ratios.items())
    return [table(["code", "count over the true count"], rows)]
