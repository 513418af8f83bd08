"""One product or convolution, again and again, through oneDNN. It prints its operations.

python benchmarks/onednn_work.py product|convolution fp32|bf16|int8 CALLS
"""

import sys
from collections.abc import Callable
from typing import Any

SIDE = 512
CHANNELS, PIXELS, FILTER = 128, 34, 3
OPS = {
    "product": 2 * SIDE**3,
    "convolution": 2 * (CHANNELS * FILTER * (PIXELS - FILTER + 1)) ** 2,
}
SHAPES = {
    "product": ([SIDE, SIDE], [SIDE, SIDE]),
    "convolution": ([1, CHANNELS, PIXELS, PIXELS], [CHANNELS, CHANNELS, FILTER, FILTER]),
}


def through_torch(kind: str, dtype: str) -> Callable[[], Any]:
    import torch

    data, weights = (torch.rand(shape) for shape in SHAPES[kind])
    if dtype == "int8":
        torch.backends.quantized.engine = "onednn"
        data = torch.quantize_per_tensor(data, 0.01, 0, torch.quint8)
        weights = torch.quantize_per_tensor(weights, 0.01, 0, torch.qint8)
        operators = torch.ops.quantized
        if kind == "product":
            packed = operators.linear_prepack(weights, None)
            return lambda: operators.linear(data, packed, 1.0, 0)
        packed = operators.conv2d_prepack(weights, None, [1, 1], [0, 0], [1, 1], 1)
        return lambda: operators.conv2d(data, packed, 1.0, 0)
    if dtype == "bf16":
        data, weights = data.bfloat16(), weights.bfloat16()
    # A dense fp32 product would go to MKL.
    data, weights = data.to_mkldnn(), weights.to_mkldnn()
    function = torch.nn.functional.linear if kind == "product" else torch.nn.functional.conv2d
    return lambda: function(data, weights)


def main(kind: str, dtype: str, calls: str) -> None:
    call = through_torch(kind, dtype)
    for _ in range(int(calls)):
        call()
    print(OPS[kind] * int(calls))


if __name__ == "__main__":
    main(*sys.argv[1:])
