source: swapped.c
kernel: product
sizes: {n: 672}
args:
  - {name: n, type: int64, value: n}
  - {name: a, type: fp32, shape: [n, n]}
  - {name: b, type: fp32, shape: [n, n]}
  - {name: c, type: fp32, shape: [n, n], fill: 0}
