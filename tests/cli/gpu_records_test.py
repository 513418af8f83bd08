"""Replays what the hook and PyTorch's profiler recorded on a real H100 SXM with CUDA 13.0.

The programs are records/libraries.cu, and with_triton.py and with_torch.py of the self-check.
"""

import gzip
import json
import os
import subprocess
from itertools import pairwise

import pytest

N = 4096


@pytest.fixture(scope="module")
def records(root):
    return root / "tests/targets/cuda/h100/records"


@pytest.fixture(scope="module")
def replay(records, build, tmp_path_factory):
    def run(name):
        folder = tmp_path_factory.mktemp(name)
        for path in (records / name).iterdir():
            content = (
                gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            )
            own = path.name.removesuffix(".gz")
            part = folder / ("torch" if own.endswith((".trace", ".capture")) else "gpu")
            part.mkdir(exist_ok=True)
            (part / own).write_bytes(content)
        script = (
            "cp gpu/* $ROOFLINE_GPU_FOLDER; [ ! -d torch ] || cp torch/* $ROOFLINE_TORCH_FOLDER"
        )
        words = [build / "bin/roofline", "run", "--machine", "h100-sxm", "--format", "json"]
        words += ["--count-limit", "600", "--", "sh", "-c", script]
        variables = {"STAND_IN_GPUS": "hopper", "LD_LIBRARY_PATH": str(build / "tests/stand_in")}
        variables["ROOFLINE_CACHE_DIR"] = str(folder)
        done = subprocess.run(
            words, capture_output=True, text=True, cwd=folder, env=os.environ | variables
        )
        assert (done.returncode, done.stderr) == (0, "roofline: saved roofline.json\n")
        return json.loads(done.stdout)

    return run


@pytest.fixture(scope="module")
def libraries(replay):
    return replay("libraries")


def only(result, name, **keys):
    (row,) = (
        own for own in result["kernels"] if own["name"] == name and keys.items() <= own.items()
    )
    return row


@pytest.mark.parametrize(
    ("name", "sizes", "dtype", "ops", "read", "written"),
    [
        # B is transposed, and C is updated.
        ("fp32", (N, 2048, 1024), "fp32", 2**34, 4 * ((N + 2048) * 1024 + N * 2048), 4 * N * 2048),
        # cuBLAS logs a matrix times a vector as its transpose.
        ("fp32", (1, N, N), "fp32", 2 * N * N, 4 * (N * N + N), 4 * N),
        ("fp32", (N, 1, N), "fp32", 2 * N * N, 4 * (N * N + N), 4 * N),
        # A is transposed, and k is split.
        ("fp32", (64, 64, 65536), "fp32", 2**29, 4 * 2 * 64 * 65536, 4 * 64**2),
        ("fp16", (128, 128, 65536), "fp16", 2**31, 2 * 2 * 128 * 65536, 2 * 128**2),
        ("fp64", (2048,) * 3, "fp64", 2 * 2048**3, 8 * 2 * 2048**2, 8 * 2048**2),
        ("complex64", (1024,) * 3, "fp32", 8 * 1024**3, 8 * 3 * 1024**2, 8 * 1024**2),
        # The batch shares B.
        ("fp32", (256, 256, 256, 64), "fp32", 64 * 2 * 256**3, 4 * 65 * 256**2, 4 * 64 * 256**2),
        ("tf32", (N,) * 3, "tf32", 2 * N**3, 4 * 2 * N * N, 4 * N * N),
        ("bf16", (N,) * 3, "bf16", 2 * N**3, 2 * 2 * N * N, 2 * N * N),
        ("rank-k update fp32", (2048, 2048, 1024), "fp32", 2049 * 2**21, 2**23, 2 * 2048 * 2049),
        # A part of the triangular solution.
        ("fp32", (256, 512, 256), "fp32", 2**26, 4 * 256 * (256 + 512 + 512), 4 * 256 * 512),
    ],
)
def test_each_product_of_cublas(libraries, name, sizes, dtype, ops, read, written):
    row = only(libraries, f"cuBLAS {name}", sizes=dict(zip([*"mnk", "batch"], sizes, strict=False)))
    assert (row["calls"], row["work_source"]) == (3, "cublas")
    assert row["ops"] == {dtype: 3 * ops}
    assert (row["bytes_read"]["l1"], row["bytes_written"]["l1"]) == (3 * read, 3 * written)
    assert row["above_roof"] is None


def test_a_split_product_has_the_time_of_both_its_kernels(libraries):
    row = only(libraries, "cuBLAS fp32", sizes={"m": 64, "n": 64, "k": 65536})
    # In the graph they overlap, for 352 ns in all.
    assert row["seconds"] == pytest.approx((29504 + 5696 + 29824 + 5728 + 30272 + 5792 - 352) / 1e9)


def test_idle_time_is_the_span_less_the_union_of_the_recorded_work(libraries, records):
    lines = [own.split() for own in (records / "libraries/activity-0").read_text().splitlines()]
    spans = sorted((int(own[2]), int(own[3])) for own in lines if own[0] in ("kernel", "copy"))
    edges = sorted({edge for span in spans for edge in span})
    idle = sum(b - a for a, b in pairwise(edges) if not any(s <= a < e for s, e in spans))
    activity = libraries["activity"]
    assert libraries["idle_seconds"] == pytest.approx(idle / 1e9, abs=1e-12)
    assert activity["active_span_seconds"] == pytest.approx((edges[-1] - edges[0]) / 1e9, abs=1e-12)
    # The program launches its work once, and then replays it twice as a graph.
    assert activity["timeline_of"] == {"steps": 2, "found_by": "graph"}
    # The second replay is the shorter, and holds all of its own records.
    last_replay = [own[1] for own in lines if own[0] == "replay"][-1]
    replayed = [own for own in lines if own[0] in ("kernel", "copy") and own[1] == last_replay]
    assert sum(burst["launches"] for burst in activity["timeline"]) == len(replayed)


def test_other_kernels_of_cublas_take_no_products_work(libraries):
    unknown = [own["name"].split("<")[0] for own in libraries["kernels"] if own["ops"] is None]
    assert unknown == [
        "axpy_kernel_val",
        "kernel_trsm_l_mul32",
        "dot_kernel",
        "reduce_1Block_kernel",
    ]


def test_a_kernel_is_one_row_by_itself_and_in_a_graph(libraries):
    row, n = only(libraries, "saxpy"), 4 * N * N
    assert (row["calls"], row["work_source"], row["ops"]) == (3, "ptx", {"fp32": 3 * 2 * n})
    assert row["bytes"]["l1"] == row["bytes"]["dram"] == 3 * 12 * n
    assert row["launch"]["grid"] == [n // 256, 1, 1]
    assert row["seconds"] == pytest.approx((294786 + 296354 + 295234) / 1e9)
    # Its launch took 53 us, and the replays of 19 kernels 355 and 38: this is the middle one.
    assert row["dispatch_seconds"] == pytest.approx(355051e-9 / 19)


def test_copies_and_ranges(libraries, records):
    for name, level, size in [("HtoD", "link", 4), ("DtoH", "link", 4), ("DtoD", "dram", 32)]:
        row = only(libraries, f"memcpy {name}")
        assert (row["bound"], row["bytes"][level]) == (level, size * N * N)
    assert only(libraries, "memcpy DtoH (pageable)")["bytes"] == {"link": 4}

    lines = [own.split() for own in (records / "libraries/activity-0").read_text().splitlines()]
    nanoseconds = sum(int(own[3]) - int(own[2]) for own in lines if own[0] in ("kernel", "copy"))
    seconds = sum(own["thread_seconds"] for own in libraries["kernels"])
    assert seconds == pytest.approx(nanoseconds / 1e9)

    # The second call of "work" was captured, and the replays are outside it.
    whole, work = libraries["regions"]
    assert [(own["name"], own["calls"]) for own in (whole, work)] == [("all", 1), ("work", 1)]
    assert (whole["ops"]["bf16"], work["ops"]["bf16"]) == (3 * 2 * N**3, 2 * N**3)


def test_tritons_kernels_are_counted_while_pytorchs_profiler_times_them(replay):
    result, calls = replay("triton"), 14
    for tile, row in [
        (128, only(result, "product", sizes={"blocks": 1024, "threads": 256})),
        (64, only(result, "product", sizes={"blocks": 4096, "threads": 128})),
        (128, only(result, "copied_product")),
    ]:
        assert (row["calls"], row["work_source"]) == (calls, "ptx")
        assert row["ops"] == {"fp16": calls * 2 * N**3}
        assert row["bytes_read"]["l1"] == calls * 2 * 2 * N**3 / tile
        assert row["bytes_written"]["l1"] == calls * 2 * N * N
        assert row["bytes"]["footprint"] == 3 * 2 * N * N
        assert row["launch"]["grid"] == [N // tile, N // tile, 1]
    softmax, elements = only(result, "softmax"), calls * 4 * N * N
    assert (softmax["bytes"]["dram"], softmax["math_calls"]) == (8 * elements, {"ex2": elements})
    added = only(result, "aten::add")
    assert (added["work_source"], added["ops"]) == ("pytorch", {"fp32": elements})


def test_a_replayed_graph_has_the_operators_of_its_capture(replay):
    result, tokens, width = replay("graph"), 32 * 1024, 1024
    assert result["steps"]["count"] == 10
    assert result["coverage"]["placed"] == pytest.approx(1)
    rows = result["kernels"]
    assert {own["work_source"] for own in rows} == {"pytorch", "copy"}
    # The weights are 12 squares of the width. Each is in one product forward and in two backward.
    products = sum(own["ops"]["bf16"] for own in rows if own["name"] in ("aten::mm", "aten::addmm"))
    assert products == 10 * 3 * 2 * tokens * 12 * width**2
    attention = only(result, "aten::_scaled_dot_product_cudnn_attention")
    assert (attention["calls"], attention["ops"]) == (10, {"bf16": 10 * 4 * tokens * 1024 * width})
    assert only(result, "aten::gelu")["bytes"]["dram"] == 10 * 2 * 2 * tokens * 4 * width
