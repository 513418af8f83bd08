"""The cost of a cached query in C, C++ and Python."""

import json
import statistics
import sys
import timeit

import roofline
from harness import BUILD, Settings, run
from markup import paragraph, table

CALLS = 100_000
QUERIES = {
    "peak": "peak('fp32')",
    "bandwidth": "bandwidth('dram', threads=1)",
    "min_time": "min_time(ops, moved)",
    "place": "place(ops, moved, 0.1)",
}
FIRST_ANSWER = """
import time
start = time.perf_counter()
import roofline
roofline.peak("fp32")
print(time.perf_counter() - start)
"""


def python_nanoseconds(query: str, rounds: int) -> float:
    names = {**vars(roofline), "ops": {"fp32": 2 * 1000**3}, "moved": {"dram": 12 * 1000**2}}
    timeit.timeit(query, number=1, globals=names)
    seconds = timeit.repeat(query, number=CALLS, repeat=rounds, globals=names)
    return 1e9 * statistics.median(seconds) / CALLS


def measure(settings: Settings) -> list[str]:
    output, _ = run([BUILD / "bin/roofline-query-benchmark", "--benchmark_format=json"])
    compiled = {own["name"]: own for own in json.loads(output)["benchmarks"]}
    rounds = settings.rounds(21)
    rows = [
        [
            f"`{name}`",
            *(f"{compiled[f'{language}/{name}']['real_time']:.0f}" for language in ("C", "C++")),
            f"{python_nanoseconds(query, rounds):.0f}",
        ]
        for name, query in QUERIES.items()
    ]
    first = statistics.median(
        float(run([sys.executable, "-c", FIRST_ANSWER])[0]) for _ in range(rounds)
    )
    allocating = [
        name for name, own in compiled.items() if own["allocations"] and "hit" not in name
    ]
    hit = compiled["C/static_kernel_hit/2048"]["real_time"]
    text = paragraph(
        f"{', '.join(allocating) or 'No C or C++ query'} allocates. A known kernel with 2 KB of "
        f"code takes {hit / 1e3:.2f} µs. `import roofline` and a first answer take "
        f"{1e3 * first:.0f} ms."
    )
    return [f"{table(['cached query, in ns', 'C', 'C++', 'Python'], rows)}\n\n{text}"]
