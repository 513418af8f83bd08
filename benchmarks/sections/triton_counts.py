"""The time to count a Triton product of 4096^3 that is already compiled, and to look that up."""

import importlib
import itertools
import statistics
import sys
import time
from typing import Any

import roofline
import triton
import triton.language as tl
from harness import ROOT, Settings
from markup import paragraph, span

SIZE = 4096
MACHINES = ["a100", "h100-sxm"]
TILES = [(128, 128, 32, 4), (128, 256, 64, 8), (64, 64, 32, 4), (32, 32, 32, 2)]


def measure(settings: Settings) -> list[str]:
    sys.path.insert(0, str(ROOT / "examples/clients"))
    example = importlib.import_module("prune_triton")
    kernel = triton.jit(example.product_kernel)

    def timed(machine: str, tile: tuple[int, ...]) -> tuple[float, Any]:
        tensors = [triton.MockTensor(tl.float16) for _ in range(3)]
        arguments = [*tensors, SIZE, SIZE, SIZE, *tile[:3]]
        start = time.perf_counter()
        call = roofline.triton.analyze(
            kernel, example.grid, *arguments, num_warps=tile[3], machine=machine
        )
        return time.perf_counter() - start, call

    counted, kept, ratios = [], [], []
    for case in settings.cases(itertools.product(MACHINES, TILES)):
        roofline.configure(refresh=True)
        _, call = timed(*case)
        counted.append(statistics.median(timed(*case)[0] for _ in range(settings.rounds(3))))
        roofline.configure(refresh=False)
        kept.append(statistics.median(timed(*case)[0] for _ in range(21)))
        ratios += [call.ops["fp16"] / (2 * SIZE**3), call.footprint / (6 * SIZE**2)]
    return [
        paragraph(
            f"Triton {triton.__version__}: counting takes {span(counted, '{:.2f}'.format)} s, and "
            f"an answer from the disk {1e3 * statistics.median(kept):.1f} ms. Operations and "
            f"footprint are {span(ratios, '{:.3f}'.format)} of their closed forms."
        )
    ]
