"""The cost of a cached query in Python, over that of a call of an empty function."""

import statistics
import subprocess
import sys
import timeit

import numpy as np
import roofline

QUERIES = [
    "peak('fp32')",
    "peak(dtype, threads=1)",
    "peak('bf16', machine='h100-sxm', target='cuda', unit='matrix')",
    "bandwidth('dram', threads=1)",
    "ridge_point('fp32')",
    "min_time(ops, moved)",
    "place(ops, moved, 0.1)",
]
FIRST_ANSWER = """
import time
start = time.perf_counter()
import roofline
roofline.peak("fp32")
print(time.perf_counter() - start)
"""


def empty() -> None:
    pass


def main() -> None:
    names = {
        **vars(roofline),
        "empty": empty,
        "dtype": np.dtype(np.float32),
        "ops": {"fp32": 2 * 1000**3},
        "moved": {"dram": 12 * 1000**2},
    }
    calls = 100_000
    for query in QUERIES:
        timeit.timeit(query, number=1, globals=names)
        pairs = [
            [timeit.timeit(code, number=calls, globals=names) for code in (query, "empty()")]
            for _ in range(31)
        ]
        ratio = statistics.median(own / base for own, base in pairs)
        nanoseconds = statistics.median(own for own, _ in pairs) / calls * 1e9
        print(f"{query:<66} {nanoseconds:4.0f} ns {ratio:4.1f}x")
    firsts = [
        float(subprocess.check_output([sys.executable, "-c", FIRST_ANSWER])) for _ in range(21)
    ]
    print(f"import and first answer: {statistics.median(firsts) * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
