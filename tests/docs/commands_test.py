"""Runs the commands of the README and the tutorials, taken from the Markdown itself.

A block marked `sh` or `python` is run, except for a line whose comment says "needs ...". One marked
`c`, `cuda` or `yaml` must quote the tutorials' sources. `text` is output, and `bash` installs
something, so it is not run.
"""

import ctypes
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy
import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
TUTORIAL = ROOT / "examples/tutorial"
TRANSPOSE = ROOT / "examples/transpose"
PAGES = ["README.md", "docs/tutorial.md", "docs/gpu-tutorial.md"]
STEPS = ["naive", "swapped", "blocked", "tiled"]
NEEDS = re.compile("#.*(needs .*)")


def blocks_of(page):
    tokens = MarkdownIt().parse((ROOT / page).read_text())
    return [(own.info, own.content) for own in tokens if own.type in ("fence", "code_block")]


def single_spaced(text):
    return " ".join(text.split())


def commands_of(page):
    blocks = [text.replace("\\\n", "") for kind, text in blocks_of(page) if kind == "sh"]
    return [line for text in blocks for line in text.splitlines() if line]


@pytest.fixture(scope="module")
def peak_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("peaks")


@pytest.fixture
def follow(build, peak_cache, monkeypatch):
    """Runs a page in one shell, in a folder that looks like a built checkout. Gives its output."""
    monkeypatch.setenv("PATH", f"{build / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setenv("ROOFLINE_CACHE_DIR", str(peak_cache))
    Path("examples").symlink_to(ROOT / "examples")
    Path("build").symlink_to(build)
    Path("scripts").mkdir()
    Path("scripts/roofline").symlink_to(build / "bin/roofline")
    # It is what runs this test.
    Path("scripts/test").symlink_to("/bin/true")

    def run(page):
        lines = [line for line in commands_of(page) if not NEEDS.search(line)]
        script = "".join(f"{{ {line}\n}} || exit\n" for line in lines)
        output = subprocess.check_output(["bash", "-xuo", "pipefail", "-c", script], text=True)
        for kind, text in blocks_of(page):
            if kind == "python":
                subprocess.run([sys.executable, "-c", text], check=True)
        for name in re.findall(r" -o (\S+)", script):
            assert Path(name).stat().st_size > 0
        return output

    return run


@pytest.mark.parametrize("page", PAGES)
def test_no_block_goes_unchecked(page):
    sources = [
        single_spaced(path.read_text()) for path in [*TUTORIAL.iterdir(), *TRANSPOSE.iterdir()]
    ]
    for kind, text in blocks_of(page):
        assert kind in ("sh", "bash", "python", "c", "cuda", "yaml", "text"), text
        if kind in ("c", "cuda", "yaml"):
            assert any(single_spaced(text) in source for source in sources), text


def test_the_readme(follow):
    follow("README.md")
    assert "blocked_product" in Path("tour.html").read_text()


def test_the_tutorial(follow):
    follow("docs/tutorial.md")
    for step in [*STEPS, "wide"]:
        [kernel] = json.loads(Path(f"{step}.json").read_text())["kernels"]
        n = kernel["sizes"]["n"]
        # The tiles add their sums to c once for each 96 of k.
        sums = n**3 / 96 if step in ("tiled", "wide") else 0
        assert kernel["ops"] == {"fp32": 2 * n**3 + sums}
        assert kernel["advice"]
        assert f"{step}: product" in Path("steps.svg").read_text()


def test_the_tuner(peak_cache, monkeypatch):
    monkeypatch.setenv("ROOFLINE_CACHE_DIR", str(peak_cache))
    tuner = next(text for kind, text in blocks_of("docs/library.md") if kind == "python")
    work = "print([call.ops for call in timed.values()])"
    *ranked, pruned, ops = subprocess.check_output(
        [sys.executable, "-c", tuner + work], text=True
    ).splitlines()
    assert len(ranked) + pruned.count("(") == 8
    assert ops == str([{"fp32": 2.0 * 192**3}] * len(ranked))
    assert ranked[0].endswith(" roof")


def test_the_gpu_tutorial(follow):
    page = "docs/gpu-tutorial.md"
    reports = follow(page).split("One call of")[1:]
    shown = [text for kind, text in blocks_of(page) if kind == "text"]
    assert len(shown) == 3
    for report, text in zip(reports, shown, strict=True):
        for paragraph in text.split("\n\n"):
            assert single_spaced(paragraph) in single_spaced(report)

    kernels = [
        json.loads(Path(f"{step}.json").read_text())["kernels"][0]
        for step in ("naive", "tiled", "padded")
    ]
    naive, tiled, padded = kernels
    elements = 4096**2
    # Of the H100's datasheet. Each multiprocessor reads 128 bytes of shared memory in a cycle.
    dram_seconds = 8 * elements / 3.35e12
    wavefront_seconds = 1 / (132 * 1.98e9)
    for kernel, l2_bytes_each in zip(kernels, (4 + 32, 4 + 4, 4 + 4), strict=True):
        assert kernel["bytes"]["footprint"] == kernel["bytes"]["dram"] == 8 * elements
        assert kernel["bytes"]["l2"] == l2_bytes_each * elements
    assert [kernel["bound"] for kernel in kernels] == ["l2", "dram", "dram"]
    assert [kernel["expected"]["cause"] for kernel in kernels] == ["l2", "banks", "dram"]
    assert [[step["change"] for step in kernel["advice"]] for kernel in kernels] == [
        ["coalesce"],
        ["avoid_conflicts"],
        [],
    ]
    assert naive["min_seconds"] == pytest.approx(36 * elements / 6.89e12)
    wavefronts = (1 + 32) * elements / 32
    assert tiled["expected"]["seconds"] == pytest.approx(wavefronts * wavefront_seconds, rel=1e-3)
    assert tiled["min_seconds"] == padded["expected"]["seconds"] == pytest.approx(dram_seconds)

    gate = ["roofline", "diff", "padded.json", "tiled.json", "--fail-above=10%", "--format=json"]
    done = subprocess.run(gate, capture_output=True)
    [row] = json.loads(done.stdout)["rows"]
    assert (done.returncode, row["quantity"], row["verdict"]) == (1, "expected time", "slower")
    assert row["ratio"] == pytest.approx(wavefronts * wavefront_seconds / dram_seconds, rel=1e-3)

    # More bandwidth of DRAM does nothing for bank conflicts, and the kernel is not blamed for that.
    result = json.loads(Path("tiled.json").read_text())
    for roof in result["machine"]["memory"]:
        if roof["level"] == "dram":
            roof["bytes_per_second"] *= 2
            roof["traffic_bytes_per_second"] *= 2
    Path("wider.json").write_text(json.dumps(result))
    gate[2:4] = "tiled.json", "wider.json"
    [row] = json.loads(subprocess.check_output(gate))["rows"]
    assert (row["verdict"], row["ratio"], row["machine_ratio"]) == ("unchanged", 1, 1)

    for words in ("padded.json tiled.json -o both.json", "both.json"):
        both = subprocess.check_output(f"roofline report {words}", shell=True, text=True)
        assert "without running them" in both and "too short" not in both

    times = (ROOT / "tests/targets/cuda/h100/bounds/times.txt").read_text().splitlines()
    recorded = {label: float(seconds) for label, _, seconds in map(str.split, times)}
    labels = ["transpose-4096", "transpose_tiled-4096-32", "transpose_tiled-4096-33"]
    for kernel, label in zip(kernels, labels, strict=True):
        ours, measured = 1e6 * kernel["expected"]["seconds"], 1e6 * recorded[label]
        assert f"| {ours:.3g} us | {measured:.3g} us |" in (ROOT / page).read_text()


@pytest.mark.parametrize(
    "line", [line for page in PAGES for line in commands_of(page) if NEEDS.search(line)]
)
def test_a_command_that_cannot_run_here_has_known_options(build, line):
    _, command, *words = shlex.split(line, comments=True)
    known = subprocess.check_output([build / "bin/roofline", command, "--help"], text=True)
    assert {word for word in words if re.match(r"--\w", word)} <= set(
        re.findall(r"--[\w-]+", known)
    )
    pytest.skip(f"it {NEEDS.search(line)[1]}")


@pytest.mark.parametrize("step", STEPS)
def test_each_step_of_the_tutorial_computes_the_product(step):
    source, library = TUTORIAL / f"{step}.c", Path(f"{step}.so").absolute()
    subprocess.check_call(["cc", "-O2", "-march=native", "-shared", source, "-o", library])
    n = 192
    a, b, c = numpy.random.default_rng(0).integers(-9, 9, (3, n, n)).astype(numpy.float32)
    expected = c + a @ b
    ctypes.CDLL(library).product(ctypes.c_long(n), a.ctypes, b.ctypes, c.ctypes)
    assert (c == expected).all()


def test_the_manual_names_every_command_and_option(build):
    def help_of(*command):
        return subprocess.check_output([build / "bin/roofline", *command, "--help"], text=True)

    manual = " ".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    commands = set(re.findall(r"^  ([a-z+]+)  ", help_of(), re.MULTILINE))
    assert {"analyze", "peaks", "diff"} <= commands
    assert [command for command in commands if f"roofline {command}" not in manual] == []
    for command in commands - {"cc", "c++", "fc", "nvcc"}:
        options = set(re.findall(r"--[a-z][a-z-]*", help_of(command)))
        assert options - set(re.findall(r"--[a-z][a-z-]*", manual)) == set()
