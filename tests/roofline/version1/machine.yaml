format: "roofline-machine"
version: 1
target: "x86"
device:
  name: "AMD EPYC"
  threads: 2
  caches:
    - level: "l1"
      bytes: 32768
      line_bytes: 64
      ways: 8
      instances: 2
    - level: "l2"
      bytes: 1048576
      line_bytes: 64
      ways: 8
      instances: 2
    - level: "l3"
      bytes: 33554432
      line_bytes: 64
      ways: 16
      instances: 1
  capabilities:
    - "sse4.1"
    - "avx"
    - "avx2"
    - "fma"
    - "f16c"
    - "avx512"
    - "avx512-vnni"
    - "avx512-bf16"
compute:
  - dtype: "fp64"
    unit: "vector"
    op: "fma"
    width_bits: 512
    threads: 1
    instruction: "vfmadd231pd"
    pipe: "float"
    emulated: false
    ops_per_second: 50241859208.21525
    ops_per_cycle: 15.968438683713424
    sustained_ops_per_second: 46497626690.83509
    clock_hz: 3146322580.6451616
    spread: 0.026388846575695513
    samples: 400
    disturbed: false
    origin: "measured"
  - dtype: "fp64"
    unit: "scalar"
    op: "add_chain"
    width_bits: 64
    threads: 1
    instruction: "vaddsd"
    pipe: "float"
    emulated: false
    ops_per_second: 1057140938.696387
    ops_per_cycle: 0.33523232207183085
    sustained_ops_per_second: 946310142.2677363
    clock_hz: 3153457674.2569337
    spread: 0.019576589960923596
    samples: 400
    disturbed: false
    origin: "measured"
  - dtype: "fp16"
    unit: "vector"
    op: "fma"
    width_bits: 256
    threads: 1
    instruction: "vcvtph2ps+vfmadd231ps"
    pipe: "float"
    emulated: true
    note: "computes in fp32, and converts one input of each multiply-add"
    ops_per_second: 50647228716.7984
    ops_per_cycle: 16.154753199559877
    sustained_ops_per_second: 47893710430.19171
    clock_hz: 3135128595.9712615
    spread: 0.0394599778363135
    samples: 400
    disturbed: false
    origin: "measured"
memory:
  - level: "l1"
    pattern: "read"
    threads: 2
    method: "256-bit, 1 stream, huge pages"
    working_set_bytes: 49152
    bytes_per_second: 408036955212.0907
    traffic_bytes_per_second: 408036955212.0907
    sustained_bytes_per_second: 285508411755.891
    spread: 0.27933378079499027
    samples: 375
    disturbed: false
    origin: "measured"
  - level: "dram"
    pattern: "triad"
    threads: 2
    method: "256-bit, 1 stream, huge pages"
    working_set_bytes: 218103808
    bytes_per_second: 60824074107.60512
    traffic_bytes_per_second: 81098765476.80682
    sustained_bytes_per_second: 31907116596.639874
    spread: 0.47645703308854603
    samples: 534
    disturbed: false
    origin: "measured"
  - level: "dram"
    pattern: "copy_nt"
    threads: 2
    method: "512-bit, 1 stream, prefetched, huge pages"
    working_set_bytes: 218103808
    bytes_per_second: 79147144710.53252
    traffic_bytes_per_second: 79147144710.53252
    sustained_bytes_per_second: 56881133522.22191
    spread: 0.16243885477762088
    samples: 43
    disturbed: false
    origin: "measured"
overheads:
  - name: "thread_start"
    threads: 1
    seconds: 2.3083999999999605e-05
    sustained_seconds: 3.163694144000006e-05
    spread: 0.22024050803953377
    samples: 3125
    disturbed: false
    origin: "measured"
  - name: "thread_start"
    threads: 2
    seconds: 4.7931000000001056e-05
    sustained_seconds: 8.876385339885322e-05
    spread: 0.3605875055028632
    samples: 1221
    disturbed: false
    origin: "measured"
capacities:
  - level: "l1"
    bytes: 32768
    resolved: true
    disturbed: false
    origin: "measured"
  - level: "l2"
    bytes: 1048576
    resolved: false
    disturbed: false
    origin: "measured"
  - level: "l3"
    bytes: 23068672
    resolved: true
    disturbed: false
    origin: "measured"
