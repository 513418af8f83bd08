"""A `perf_model` for Triton's autotuner, which prunes a product's configurations by least time.

Triton calls it before the first launch. Run as a script, this shows what is kept, with no GPU.
"""

import argparse
from types import SimpleNamespace
from typing import Any

import roofline
import triton
import triton.language as tl

WHERE: dict[str, Any] = {"target": "cuda"}


def least_time(
    a: Any, M: int, N: int, K: int, BLOCK_M: int, BLOCK_N: int, BLOCK_K: int, **_: Any
) -> float:
    """Tiles are computed whole, and run in waves over the SMs. Small ones load more."""
    tiles = triton.cdiv(M, BLOCK_M) * triton.cdiv(N, BLOCK_N)
    multiprocessors = roofline.device(**WHERE).multiprocessors or 1
    slots = triton.cdiv(tiles, multiprocessors) * multiprocessors
    depth = triton.cdiv(K, BLOCK_K) * BLOCK_K
    size = a.dtype.itemsize
    return roofline.min_time(
        {a.dtype: slots * 2 * BLOCK_M * BLOCK_N * depth},
        {
            "dram": size * (M * K + K * N + M * N),
            # Each tile's inputs are written there, and read again.
            "shared": slots * 2 * size * (BLOCK_M + BLOCK_N) * depth,
        },
        **WHERE,
    )


# Triton compiles annotations too, and knows only its own.
def product_kernel(  # type: ignore[no-untyped-def]
    a, b, c, M, N, K, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr
):
    rows = (tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M))[:, None]
    columns = (tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N))[None, :]
    sums = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, K, BLOCK_K):
        k = start + tl.arange(0, BLOCK_K)
        left = tl.load(a + rows * K + k[None, :], (rows < M) & (k[None, :] < K), 0)
        right = tl.load(b + k[:, None] * N + columns, (k[:, None] < K) & (columns < N), 0)
        sums = tl.dot(left, right, sums)
    tl.store(c + rows * N + columns, sums.to(c.dtype.element_ty), (rows < M) & (columns < N))


product = triton.autotune(
    [
        triton.Config({"BLOCK_M": m, "BLOCK_N": n, "BLOCK_K": 32})
        for m in (16, 32, 64, 128)
        for n in (16, 32, 64, 128, 256)
    ],
    key=["M", "N", "K"],
    prune_configs_by={"perf_model": least_time, "top_k": 3},
)(triton.jit(product_kernel))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machine", help="such as h100-sxm, in place of this machine's GPU")
    WHERE["machine"] = parser.parse_args().machine
    for m, n, k in ((4096, 4096, 4096), (16, 4096, 4096), (256, 256, 16384)):
        product.nargs = {"a": SimpleNamespace(dtype=tl.float16), "M": m, "N": n, "K": k}
        kept = [
            f"{own['BLOCK_M']}x{own['BLOCK_N']} ({least_time(**product.nargs, **own) * 1e6:.1f} us)"
            for own in (config.kwargs for config in product.prune_configs({}))
        ]
        print(f"{m} x {n} x {k}: keeps {', '.join(kept)} of {len(product.configs)}")


if __name__ == "__main__":
    main()
