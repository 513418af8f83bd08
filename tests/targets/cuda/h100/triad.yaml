# On a GPU, from the cost of a launch through L2 to DRAM.
source: kernels.cu
kernel: triad
sizes: {n: [2^8, 2^12, 2^15, 2^18, 2^19, 2^20, 5 * 2^18, 2^21, 2^24]}
launch: {grid: [n / 256], block: [256]}
args:
  - {name: n, type: int32, value: n}
  - {name: x, type: fp32, shape: [n, 4]}
  - {name: y, type: fp32, shape: [n, 4]}
  - {name: z, type: fp32, shape: [n, 4]}
