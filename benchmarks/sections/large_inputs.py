"""Whether the time and memory of a command grow linearly with each kind of input."""

import json
import multiprocessing
from collections.abc import Callable
from pathlib import Path

from harness import (
    ROOFLINE,
    ROOT,
    Settings,
    machine_without_roofs,
    note,
    run,
    seconds_and_peak_bytes,
)
from markup import paragraph, times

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


def cost_of(write: Callable[[int], None], count: int, words: list[str]) -> tuple[float, int]:
    # A child's peak memory starts from ours, so another process writes the input.
    writer = multiprocessing.Process(target=write, args=(count,))
    writer.start()
    writer.join()
    if writer.exitcode != 0:
        raise RuntimeError(f"the input for `{words[0]}` could not be written")
    return seconds_and_peak_bytes(*words)


def measure(settings: Settings) -> list[str]:
    costs, growths = {}, []
    for label, usual, write, words in settings.cases(CASES):
        smaller_seconds, _ = cost_of(write, 10 * usual, words)
        name = f"{100 * usual:,} {label}"
        seconds, peak = costs[name] = cost_of(write, 100 * usual, words)
        growths.append(seconds / smaller_seconds)
        note(f"{name}: {seconds:.2f} s, {peak / 1e6:.0f} MB")
    slowest = max(costs, key=lambda name: costs[name][0])
    largest = max(costs, key=lambda name: costs[name][1])
    return [
        paragraph(
            f"The slowest takes {costs[slowest][0]:.1f} s, for {slowest}. The largest takes "
            f"{costs[largest][1] / 1e6:.0f} MB, for {largest}. Ten times the input takes at most "
            f"{times(max(growths))} the time."
        )
    ]
