"""The queries of the Python package."""

import gc
import json
import math
import multiprocessing
import os
import pickle
import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import numpy as np
import pytest
import roofline

H100 = {"machine": "h100-sxm"}


def test_a_datasheet_answers_with_no_device():
    assert roofline.peak("bf16", target="cuda", unit="matrix", **H100) == 989.4e12
    assert roofline.peak(dtype="bf16", **{"UNIT".lower(): "vector"}, **H100) == 133.8e12
    assert roofline.bandwidth("dram", threads=np.int64(1), **H100) == 3.35e12
    assert roofline.ridge_point("fp32", **H100) == 66.9e12 / 3.35e12
    assert roofline.min_time({"fp32": 669 * 10**11}, {"dram": 1}, **H100) == 1
    assert roofline.min_time(bytes=MappingProxyType({"dram": np.int64(67e11)}), **H100) == 2
    roof = roofline.compute_roof("half", **H100)
    assert (roof.name, roof.origin, roof.spread) == ("fp16", "datasheet", None)
    assert roofline.device(**H100).multiprocessors == 132


def test_dtypes_of_other_libraries():
    import triton.language as tl

    # As PyTorch's print; it is too large to install for this.
    torch_dtype = type("dtype", (), {"__module__": "torch", "__str__": lambda self: self.text})
    torch_dtypes = {}
    for name, text in [("bf16", "bfloat16"), ("fp8", "float8_e4m3fn"), ("int8", "uint8")]:
        torch_dtypes[name] = torch_dtype()
        torch_dtypes[name].text = f"torch.{text}"
    for name, dtype in [
        ("fp32", np.float32),
        ("fp16", np.dtype(">f2")),
        ("int8", np.zeros(1, np.uint8).dtype),
        ("fp64", float),
        ("bf16", tl.bfloat16),
        ("fp8", tl.float8e4nv),
        *torch_dtypes.items(),
    ]:
        assert roofline.compute_roof(dtype, **H100).name == name
    pairs = torch_dtype()
    pairs.text = "torch.float4_e2m1fn_x2"
    assert roofline.peak(pairs, machine="b200") == 9e15


@pytest.mark.parametrize(
    "question",
    [
        lambda: roofline.peak("fp31"),
        lambda: roofline.peak("fp32\0"),
        lambda: roofline.peak(None),
        lambda: roofline.peak(np.complex64),
        lambda: roofline.peak(np.zeros(3)),
        lambda: roofline.peak([]),
        lambda: roofline.peak("fp32", threads=0),
        lambda: roofline.peak("fp32", threads=1.5),
        lambda: roofline.peak("fp32", threads=2**70),
        lambda: roofline.peak("fp32", unit="tensor"),
        lambda: roofline.peak("fp32", target=3),
        lambda: roofline.peak("fp32", device=-1),
        lambda: roofline.peak("fp32", machine="no such file"),
        lambda: roofline.bandwidth("l7"),
        lambda: roofline.min_time({}, {}),
        lambda: roofline.min_time(5, 6),
        lambda: roofline.min_time({"fp32": -1}),
        lambda: roofline.min_time({"fp32": "many"}),
        lambda: roofline.min_time({"fp32": 10**400}),
        lambda: roofline.min_time({"fp32": 1}, {"dram": math.nan}),
        lambda: roofline.place({"fp32": 1}, {"dram": 1}, 0),
        lambda: roofline.place({"fp32": 1}, {"dram": 1}),
    ],
)
def test_a_bad_argument_is_refused_before_anything_is_measured(question, events):
    with pytest.raises(roofline.InvalidArgument):
        question()
    assert events == []


def test_other_errors_have_their_types():
    with pytest.raises(roofline.NoDevice, match="no GPU"):
        roofline.peak("fp32", device=99)
    with pytest.raises(roofline.Unsupported, match="choose from fp64"):
        roofline.peak("int4", **H100)
    with pytest.raises(roofline.NotMeasured):
        roofline.peak("fp32", measure=False)
    roofline.configure(measure=False)
    with pytest.raises(roofline.NotMeasured):
        roofline.peak("fp32")
    for words in [{"thread": 1}, {"pattern": "read"}, {"dtype": "fp32"}]:
        with pytest.raises(TypeError, match="unexpected or repeated"):
            roofline.peak("fp32", **words)


def test_placements_agree_with_the_command(paper, build, tmp_path):
    machine = paper()
    generator = random.Random(7)

    def some(names):
        chosen = generator.sample(names, generator.randrange(len(names) + 1))
        return {name: 10 ** generator.uniform(3, 12) for name in chosen}

    works = [(some(["fp64", "fp32", "int8"]), some(["l1", "l2", "dram"])) for _ in range(200)]
    works = [(ops, moved) for ops, moved in works if ops or moved]
    result = {"format": "roofline-result", "version": 1, "machine": json.loads(machine.read_text())}
    result["kernels"] = [
        {"name": str(i), "seconds": 30, "declared": {"ops": ops, "bytes": moved}}
        for i, (ops, moved) in enumerate(works)
    ]
    (tmp_path / "result.json").write_text(json.dumps(result))
    command = [build / "bin/roofline", "report", "result.json", "--format", "json"]
    kernels = json.loads(subprocess.check_output(command))["kernels"]
    assert len(kernels) == len(works)
    for kernel in kernels:
        placed = roofline.place(*works[int(kernel["name"])], 30, machine=machine)
        for key in ["min_seconds", "efficiency", "bound", "at_least", "explained", "intensity"]:
            assert getattr(placed, key) == pytest.approx(kernel[key]), key


def test_the_command_shares_the_cache_and_threads_measure_once(events):
    with ThreadPoolExecutor(16) as pool:
        (peak,) = set(pool.map(lambda _: roofline.peak("fp32", threads=1), range(16)))
    probes = [event.text for event in events if event.kind == "after_probe"]
    assert probes and len(probes) == len(set(probes))
    assert max(event.value for event in events if event.kind == "after_probe") == peak
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.apply(roofline.peak, ["fp32"], {"threads": 1}) == peak
    command = [
        "-m",
        "roofline",
        "peaks",
        "--preset",
        "quick",
        "--dtype",
        "fp32",
        "--threads",
        "1",
        "--format",
        "json",
    ]
    machine = json.loads(subprocess.check_output([sys.executable, *command]))
    assert peak in [roof["ops_per_second"] for roof in machine["compute"]]


def test_ctrl_c_ends_a_measurement():
    def interrupt(event):
        if event.kind == "before_probe":
            os.kill(os.getpid(), signal.SIGINT)

    with roofline.hooks(interrupt), pytest.raises(KeyboardInterrupt):
        roofline.bandwidth("dram")
    assert 1e7 < roofline.bandwidth("l1", threads=1) < 2e12


def test_answers_and_refusals_neither_keep_nor_drop_references():
    dtype, amount, level = np.dtype("float32"), float("1e9"), "".join(["dr", "am"])
    ops, moved = {dtype: amount}, MappingProxyType({level: amount})

    def ask():
        placed = roofline.place(ops, moved, amount, threads=1, **H100)
        assert (placed.seconds, placed.bound, placed.at_least) == (1e9, "dram", False)
        assert repr(pickle.loads(pickle.dumps(placed))) == repr(placed)
        assert roofline.compute_roof(dtype, **H100).per_second == 66.9e12
        with pytest.raises(roofline.InvalidArgument, match="seconds must be a number"):
            roofline.place(ops, moved, level, **H100)
        with pytest.raises(TypeError, match="unexpected or repeated argument 'level'"):
            roofline.peak(dtype, level=level)

    def references():
        gc.collect()
        owners = (dtype, amount, level, ops, moved, roofline.Placement, roofline.InvalidArgument)
        return [sys.getrefcount(owner) for owner in owners], sys.getallocatedblocks()

    ask()
    counts, blocks = references()
    for _ in range(1000):
        ask()
    later_counts, later_blocks = references()
    assert later_counts == counts
    assert abs(later_blocks - blocks) < 500
    with pytest.raises(TypeError, match="cannot create"):
        roofline.Placement()
