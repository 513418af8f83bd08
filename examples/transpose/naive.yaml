source: naive.cu
kernel: transpose
sizes: {n: 4096}
launch: {grid: [n / 32, n / 8], block: [32, 8]}
args:
  - {name: n, type: int32, value: n}
  - {name: in, type: fp32, shape: [n, n]}
  - {name: out, type: fp32, shape: [n, n], fill: 0}
