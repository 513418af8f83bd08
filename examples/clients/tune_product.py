"""Kernel Tuner tunes a matrix product in C, and stops once it is near the roof."""

import argparse
import random
from typing import Any

import kernel_tuner
import numpy as np
import roofline

N = 192
SOURCE = """
#include <time.h>

extern "C" float product(float* __restrict c, const float* a, const float* b) {
  timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  typedef float Lanes __attribute__((vector_size(4 * LANES), aligned(4)));
  for (int j = 0; j < N; j += LANES * VECTORS) {
    for (int i = 0; i < N; i += ROWS) {
      Lanes sums[ROWS][VECTORS] = {};
      for (int k = 0; k < N; ++k)
        for (int row = 0; row < ROWS; ++row)
          for (int v = 0; v < VECTORS; ++v)
            sums[row][v] += a[(i + row) * N + k] * ((const Lanes*)&b[k * N + j])[v];
      for (int row = 0; row < ROWS; ++row)
        for (int v = 0; v < VECTORS; ++v) ((Lanes*)&c[(i + row) * N + j])[v] = sums[row][v];
    }
  }
  clock_gettime(CLOCK_MONOTONIC, &end);
  return (end.tv_sec - start.tv_sec) * 1e3 + (end.tv_nsec - start.tv_nsec) / 1e6;
}
"""


class UntilNearRoof:
    """A strategy: configurations in random order, until one leaves little to gain."""

    def __init__(self, percent: float) -> None:
        self.percent = percent

    def tune(self, space: Any, runner: Any, options: Any) -> list[dict[str, Any]]:
        results: list[dict[str, Any]] = []
        for configuration in random.Random(0).sample(space.sorted_list(), space.size):
            results += runner.run([configuration], options)
            if results[-1].get("% of roof", 0) >= self.percent:
                break
        print(f"tried {len(results)} of {space.size} configurations")
        return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--enough", type=float, default=75, help="percent of the roof")
    parser.add_argument("--machine", help="a machine file, in place of measuring")
    options = parser.parse_args()

    a, b = np.random.default_rng(0).random((2, N, N), np.float32)
    c = np.zeros_like(a)
    ops, moved = {a.dtype: 2 * N**3}, {"l2": a.nbytes + b.nbytes + c.nbytes}

    def percent_of_roof(result: dict[str, Any]) -> float:
        seconds = result["time"] / 1e3
        placed = roofline.place(ops, moved, seconds, threads=1, machine=options.machine)
        return 100 * placed.efficiency

    kernel_tuner.tune_kernel(
        "product",
        SOURCE,
        1,
        [c, a, b],
        {"LANES": [4, 8, 16], "VECTORS": [1, 2], "ROWS": [1, 2, 4, 6]},
        lang="C",
        compiler_options=["-O3", "-march=native", f"-DN={N}"],
        answer=[a @ b, None, None],
        atol=1e-3,
        metrics={"% of roof": percent_of_roof},
        strategy=UntilNearRoof(options.enough),
    )


if __name__ == "__main__":
    main()
