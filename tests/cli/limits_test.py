"""Input past a limit is refused by name within 1 GB, and so is a newer version of a format."""

import json
import os
import re
import resource
import subprocess
from pathlib import Path

import pytest

MIB = 2**20
SPEC = "source: k.c\nkernel: k\n"
PTX = ".version 8.0\n.target sm_80\n.address_size 64\n.entry k() {\n"
NSIGHT = "ID,Process ID,Kernel Name"
MACHINE = {"format": "roofline-machine", "version": 1, "target": "x86", "device": {"name": "m"}}


def cap_memory():
    # ASan reserves terabytes of addresses.
    if "ROOFLINE_ASAN_RUNTIME" not in os.environ:
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))


@pytest.fixture
def refusal(build):
    """Gives the content to the command that reads its kind, and returns the error."""

    def run(kind, content):
        name, *words = {
            "result": ["in.json", "report", "in.json"],
            "machine": ["in.yaml", "peaks", "--machine", "in.yaml"],
            "import": ["in.csv", "import", "in.csv", "--machine", "h100-sxm"],
            "spec": ["in.yaml", "analyze", "in.yaml"],
            "npy": ["in.npy", "analyze", "npy.yaml"],
            "ptx": ["in.ptx", "analyze", "ptx.yaml", "--machine", "h100-sxm"],
        }[kind]
        Path("k.c").touch()
        Path("npy.yaml").write_text(SPEC + "args: [{name: x, type: fp32, file: in.npy}]")
        Path("ptx.yaml").write_text("source: in.ptx\nkernel: k\nlaunch: {grid: 1, block: 1}")
        if isinstance(content, Path):
            Path(name).symlink_to(content)
        else:
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        done = subprocess.run(
            [build / "bin/roofline", *words], capture_output=True, text=True, preexec_fn=cap_memory
        )
        Path(name).unlink()
        assert (done.returncode, done.stdout) == (1, ""), done.stderr
        assert name in done.stderr
        assert len(done.stderr) < 600
        return done.stderr

    return run


def sparse_file():
    with Path("sparse").open("wb") as file:
        file.truncate(4 * 2**30)
    return Path("sparse")


def aliases(first, times, width):
    lines = (f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * width}]" for i in range(times))
    return "\n".join([f"a0: &a0 {first}", *lines])


def npy(shape, version=1):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    length = len(header).to_bytes(2 if version == 1 else 4, "little")
    return b"\x93NUMPY" + bytes([version, 0]) + length + header


def spec(**keys):
    return json.dumps({"source": "k.c", "kernel": "k"} | keys)


def array(shape):
    return {"name": "x", "type": "fp32", "shape": shape}


PAST_A_LIMIT = [
    ("256 MiB in a file", "result", sparse_file),
    ("256 MiB in a file", "ptx", sparse_file),
    ("256 MiB in a file", "import", lambda: Path("/dev/zero")),
    ("64 levels of nesting", "result", lambda: '{"a":' * MIB),
    ("64 levels of nesting", "spec", lambda: "[" * (2 * MIB)),
    ("64 levels of nesting", "spec", lambda: "- " * MIB),
    ("64 levels of nesting", "machine", lambda: aliases("x", 70, 1)),
    ("16000000 values in JSON", "result", lambda: "[" + "[]," * 8_000_000 + "0]"),
    ("2 MiB of YAML", "machine", lambda: "- a\n" * MIB),
    ("1000000 values with the aliases written out", "machine", lambda: aliases("x", 9, 9)),
    ("1000000 values with the aliases written out", "spec", lambda: aliases("x", 9, 9)),
    ("1000000 values with the aliases written out", "import", lambda: aliases("x", 9, 9)),
    ("64 MiB with the aliases written out", "machine", lambda: aliases("x" * MIB, 4, 9)),
    ("64 MiB with the aliases written out", "spec", lambda: f"? {'x' * MIB}\n: {[1] * 9999}"),
    ("100000 kernels", "result", lambda: json.dumps({"format": "", "kernels": [0] * MIB})),
    ("100000 kernels", "import", lambda: "name,seconds\n" + "k,1\n" * MIB),
    ("100000 kernels", "import", lambda: json.dumps([{}] * 100_001)),
    (
        "10000 figures in a list",
        "machine",
        lambda: json.dumps(MACHINE | {"capacities": [{"level": "l1", "bytes": 1}] * 10_001}),
    ),
    ("65536 columns", "import", lambda: "name,seconds\n" + "," * (8 * MIB)),
    ("2000000 rows", "import", lambda: NSIGHT + "\n1" * 2_000_001),
    ("16000000 cells", "import", lambda: NSIGHT + "\n1,,,,,,,,,,,,,,," * MIB),
    ("8 MiB up to the end of the header", "import", lambda: "output\n" * 2 * MIB + NSIGHT),
    ("64 sizes", "spec", lambda: spec(sizes={f"n{i}": 1 for i in range(65)})),
    ("1000 points in a sweep", "spec", lambda: spec(sizes={"m": [1] * 999, "n": [1] * 99_999})),
    (
        "50000 arguments over all points",
        "spec",
        lambda: spec(sizes={"n": [1] * 1000}, args=[array(1)] * 51),
    ),
    ("1000 letters in a formula", "spec", lambda: spec(sizes={"n": "1+" * 500_000 + "1"})),
    ("32 levels in a formula", "spec", lambda: spec(sizes={"n": "(" * 33 + "1" + ")" * 33})),
    ("64 dimensions", "spec", lambda: spec(args=[array([1] * 65)])),
    ("64 dimensions", "npy", lambda: npy((1,) * 65)),
    ("281474976710656 elements in an array", "spec", lambda: spec(args=[array([2**25] * 2)])),
    ("281474976710656 elements in an array", "npy", lambda: npy((2**62, 4, 0))),
    ("64 KiB in the header", "npy", lambda: npy((1,) * 30_000, version=2)),
    ("256 levels of braces", "ptx", lambda: PTX + "{" * (16 * MIB)),
    ("16 levels of brackets in an operand", "ptx", lambda: PTX + "mov " + "(" * MIB),
    (
        "2000000 targets of all indirect branches",
        "ptx",
        lambda: PTX + f"a: b: .branchtargets {'a, ' * 99_999} a; {'brx.idx 0, b;' * 99_999} }}",
    ),
]


@pytest.mark.parametrize(("limit", "kind", "content"), PAST_A_LIMIT)
def test_past_a_limit(refusal, limit, kind, content):
    assert f"more than {limit}, which is the limit" in refusal(kind, content())


def test_the_manual_has_each_limit(root):
    code = (root / "roofline/model/limits.hpp").read_text().replace("'", "")
    manual = (root / "docs/limits.md").read_text().replace(",", "")
    rows = re.findall(r'constexpr Limit k\w+\{(.*?), "(.*?)"', code)
    assert len(rows) == code.count("constexpr Limit")
    for most, what in rows:
        assert re.sub(r".*<< (\d+)U", r"2^\1", most) + " " + what.replace(",", "") in manual


def test_a_large_result_that_is_cut_short_is_no_yaml(refusal):
    assert "it is not JSON: parse error at line 2" in refusal("result", '[\n"' + "x" * 3 * MIB)


def test_many_keys_are_below_the_limits(command):
    keys = {f"key{i}": i for i in range(100_000)}
    Path("m.json").write_text(json.dumps(MACHINE | keys))
    Path("m.yaml").write_text("---\n" + json.dumps(MACHINE | keys))
    for name in ("m.json", "m.yaml"):
        machine = json.loads(command("peaks", "--machine", name, "--format=json").stdout)
        assert machine["device"]["name"] == "m"


@pytest.mark.parametrize(
    ("kind", "stored", "format"),
    [
        ("machine", "machine.yaml", "roofline-machine"),
        ("result", "result.json", "roofline-result"),
        ("spec", "kernel.yaml", "roofline-kernel"),
    ],
)
def test_a_newer_version_is_refused_by_name(refusal, root, kind, stored, format):
    text = (root / "tests/roofline/version1" / stored).read_text()
    error = refusal(kind, re.sub(r'(version"?): 1', r"\1: 2", text, count=1))
    assert format in error
    assert "version 2" in error


def test_a_newer_npy_is_refused_by_name(refusal):
    assert ".npy version 4" in refusal("npy", npy((0,), version=4))


@pytest.mark.parametrize("table", ["table.csv", "table.yaml"])
def test_a_table_of_version_1_opens_whole(command, root, machine, table):
    done = command(
        "import", root / "tests/roofline/version1" / table, "--machine", machine(), "--format=json"
    )
    rows = [
        (own["name"], own["ops"], own["bytes"], own["seconds"], own["declared"].get("unit"))
        for own in json.loads(done.stdout)["kernels"]
    ]
    assert rows == [
        ("gemm", {"fp64": 4e9}, {"dram": 2**30}, 0.5, "vector"),
        ("scale, in place", {"fp32": 1e6}, {"l2": 8e6}, 0.002, None),
    ]


def test_a_comparison_keeps_all_that_version_1_had(command, root):
    stored = root / "tests/roofline/version1"
    result = stored / "result.json"
    then = json.loads((stored / "comparison.json").read_text())
    now = json.loads(command("diff", result, result, "--format=json").stdout)
    assert then["rows"]
    for old, new in zip(then.pop("rows"), now["rows"], strict=True):
        for side in ["old", "new"]:
            assert (old.pop(side) or {}).items() <= (new[side] or {}).items()
        assert old.items() <= new.items()
    assert then.items() <= now.items()
