"""The time to analyse a new C kernel from Python, and the fit of a spec's planted fixed cost."""

import statistics
import sys

from harness import ROOT, Settings, note, roofline, run
from markup import paragraph, span

ROUNDS = 3
CANDIDATES = {
    "scale": (
        "void kernel(int n, float* x) { for (int i = 0; i < n; ++i) x[i] = 0.5f * x[i] + TILE; }",
        "[np.int32(1 << 16), np.ones(1 << 16, np.float32)]",
    ),
    "product": (
        """void kernel(int n, const float* a, const float* b, float* restrict c) {
          for (int t = 0; t < n; t += TILE)
            for (int i = 0; i < n; ++i)
              for (int k = t; k < t + TILE; ++k)
                for (int j = 0; j < n; ++j) c[i * n + j] += a[i * n + k] * b[k * n + j];
        }""",
        "[np.int32(256), *(np.ones((256, 256), np.float32) for _ in range(3))]",
    ),
    "sum": (
        """double kernel(int n, const double* x) {
          double sum = TILE;
          for (int i = 0; i < n; ++i) sum += x[i];
          return sum;
        }""",
        "[np.int32(1 << 12), np.ones(1 << 12)]",
    ),
}
ANALYSIS = """
import sys, time
import numpy as np, roofline
spec = {{"source": "candidate.c", "kernel": "kernel", "args": {arguments}}}
start = time.perf_counter()
roofline.analyze(spec, code=sys.argv[1], defines={{"TILE": 8}})
print(time.perf_counter() - start)
"""


def analysis_seconds(code: str, arguments: str) -> float:
    """In a new process, which has seen no candidate."""
    return float(run([sys.executable, "-c", ANALYSIS.format(arguments=arguments), code])[0])


def measure(settings: Settings) -> list[str]:
    medians = []
    for name, candidate in settings.cases(CANDIDATES.items()):
        # The first round measures the kernel's own roofs.
        _, *rounds = (analysis_seconds(*candidate) for _ in range(settings.rounds(ROUNDS) + 1))
        medians.append(statistics.median(rounds))
        note(f"{name}: {medians[-1]:.2f} s")
    sweep, _ = roofline("analyze", ROOT / "benchmarks/fixed_cost.yaml", "-o", "result.json")
    return [
        paragraph(
            f"Compiling, counting and timing a small C kernel takes "
            f"{span(medians, '{:.2f}'.format)} s. A sweep fits a planted fixed cost of 5 µs as "
            f"{1e6 * sweep['fit']['fixed_seconds']:.2f} µs."
        )
    ]
