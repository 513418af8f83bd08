#!/usr/bin/env python3
"""Do time and memory grow linearly with each input?

Each is read at a usual size, and at 10 and 100 times that. The time is the least of three runs.
"""

import json
import multiprocessing
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from harness import ROOFLINE, ROOT, machine_without_roofs, run

H100 = ["--machine", "h100-sxm"]
PTX_HEADER = ".version 8.0\n.target sm_80\n.address_size 64\n"
PTX_SPEC = "source: k.ptx\nkernel: k0\nlaunch: {grid: 1, block: 32}\n"


def result(count: int) -> None:
    stored = json.loads((ROOT / "tests/roofline/version1/result.json").read_text())
    kernel = stored["kernels"][0]
    stored["kernels"] = [kernel | {"name": f"k{i}", "line": i + 1} for i in range(count)]
    Path("in").write_text(json.dumps(stored))


def machine(count: int) -> None:
    rows = (
        f"- {{dtype: fp32, unit: scalar, op: fma, threads: {i + 1}, ops_per_second: 1e9}}\n"
        for i in range(count)
    )
    start = "format: roofline-machine\nversion: 1\ntarget: x86\ndevice: {name: m}\ncompute:\n"
    Path("in").write_text(start + "".join(rows))


def table(count: int) -> None:
    rows = (f"k{i},fp32,2 GFLOP,1 GiB,1.5 ms\n" for i in range(count))
    Path("in").write_text("name,dtype,flops,bytes,seconds\n" + "".join(rows))


def nsight(count: int) -> None:
    lines = (ROOT / "tests/targets/cuda/h100/ncu-roofline.csv").read_text().splitlines()
    after_id = lines[-1].split(",", 1)[1]
    Path("in").write_text("\n".join(lines[:2] + [f'"{i}",{after_id}' for i in range(count)]))


def google_benchmark(count: int) -> None:
    row = {"real_time": 900.0, "cpu_time": 900.0, "fp32_ops": 1e9, "bytes_per_second": 4e9}
    rows = [{"name": f"k/{i}"} | row for i in range(count)]
    Path("in").write_text(json.dumps({"benchmarks": rows}, indent=2))


def ptx(count: int, more_spec: str = "args: [{name: x, type: fp32, shape: [1]}]") -> None:
    body = "".join(f"  fma.rn.f32 %f{i + 1}, %f{i}, %f{i}, %f0;\n" for i in range(500))
    start = ".reg .f32 %f<501>; .reg .b64 %rd; ld.param.u64 %rd, [x]; ld.global.f32 %f0, [%rd];\n"
    kernels = (f".entry k{i}(.param .u64 x) {{\n{start}{body}}}\n" for i in range(count))
    Path("k.ptx").write_text(PTX_HEADER + "".join(kernels))
    Path("in.yaml").write_text(PTX_SPEC + more_spec)


def sweep(count: int) -> None:
    sizes = list(range(1, count + 1))
    ptx(1, f"sizes: {{n: {sizes}}}\nargs: [{{name: x, type: fp32, shape: [2 * n + 1]}}]")


def npy(megabytes: int) -> None:
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({250_000 * megabytes},)}}\n"
    start = b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode()
    Path("x.npy").write_bytes(start + bytes(10**6 * megabytes))
    ptx(1, "args: [{name: x, type: fp32, file: x.npy}]")


def program(count: int) -> None:
    loops = (
        f"void k{i}(int n) {{ for (int i = 0; i < n; ++i) x += {i}; }}\n" for i in range(count)
    )
    calls = "".join(f"k{i}(count);" for i in range(count))
    main = f"int main(int count, char** words) {{ {calls} }}"
    Path("a.c").write_text("volatile float x;\n" + "".join(loops) + main)
    run([ROOFLINE, "cc", "-O1", "-fno-inline", "a.c"])
    machine_without_roofs(Path())


CASES: list[tuple[str, int, Callable[[int], None], list[str]]] = [
    ("kernels in a result", 500, result, ["report", "in"]),
    ("kernels in a comparison", 500, result, ["diff", "in", "in"]),
    ("figures in a YAML machine", 100, machine, ["peaks", "--machine", "in", "--format=json"]),
    ("rows of a CSV table", 500, table, ["import", "in", *H100]),
    ("launches from Nsight", 100, nsight, ["import", "in"]),
    ("Google Benchmark rows", 500, google_benchmark, ["import", "in", *H100]),
    ("PTX kernels of 500 lines", 10, ptx, ["analyze", "in.yaml", *H100]),
    ("points in a sweep", 10, sweep, ["analyze", "in.yaml", *H100]),
    ("MB of `.npy`", 4, npy, ["analyze", "in.yaml", *H100]),
    ("loops in a profile", 50, program, ["run", "--machine", "machine.yaml", "--", "./a.out"]),
]


def seconds_and_bytes(words: list[str]) -> tuple[float, int]:
    with Path("errors").open("w") as errors:
        start = time.perf_counter()
        child = subprocess.Popen([str(ROOFLINE), *words], stdout=subprocess.DEVNULL, stderr=errors)
        _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode != 0:
        raise SystemExit(f"roofline {' '.join(words)} failed:\n{Path('errors').read_text()}")
    return time.perf_counter() - start, 1024 * usage.ru_maxrss


def main() -> None:
    print("| usual input | at that size | 10 times | 100 times |\n| --- | --- | --- | --- |")
    for label, usual, write, words in CASES:
        cells = []
        for factor in (1, 10, 100):
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                # A child's peak memory starts from ours, so ours stays small.
                writer = multiprocessing.Process(target=write, args=(usual * factor,))
                writer.start()
                writer.join()
                seconds, peak = min(seconds_and_bytes(words) for _ in range(3))
                os.chdir(ROOT)
            cells.append(f"{seconds:.3f} s, {peak / 1e6:.0f} MB")
        print(f"| {usual} {label} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
