"""Drives the page's summary, details, call tree and timeline in headless Chromium."""

# ruff: noqa: F811
import json
import random
import re
from pathlib import Path

import pytest
from browsing import POINTS, ROWS, boxes, browser, changed, counted, names, settle, visit  # noqa: F401
from invented_traces import Trace, model
from playwright.sync_api import expect


def bars(page, selector):
    """The label, the filled share of the track, and the figure of each."""
    script = """all => all.map(({children: [label, track, figure]}) => [label.textContent,
        track.firstChild.getBoundingClientRect().width / track.getBoundingClientRect().width,
        figure.textContent])"""
    found = page.eval_on_selector_all(f"{selector} :is(.bar, .node)", script)
    return [(label, round(share, 2), figure) for label, share, figure in found]


@pytest.fixture
def traced(visit):
    def open_page(trace):
        Path("trace.json").write_text(trace.text())
        return visit("import", "trace.json", "-o", "traced.json")

    return open_page


@pytest.mark.parametrize("options", [[], ["--top=1"]])
def test_the_summary_divides_all_the_time_by_limiter(changed, options):
    def chain(result):
        result["kernels"][0]["causes"] = {"seconds": {"chain": 4}}

    rows = [{"name": "held", "seconds": 5}, {"name": "slow", "seconds": 3}, {"name": "a"}, {}]
    page = changed(rows, chain, *options)
    assert bars(page, ".limiters") == [
        ("a dependency chain", 0.5, "5.00 s, 50%"),
        ("DRAM bandwidth", 0.2, "2.00 s, 20%"),
        ("no limiter explains it", 0.3, "3.00 s, 30%"),
    ]
    expect(page.locator("#summary")).to_contain_text("has a bound, and a limiter explains 70%")
    page.get_by_role("button", name="a dependency chain", exact=True).click()
    assert names(page) == ["held"]
    page.click("#narrowed")
    assert len(names(page)) == (1 if options else 4)


def test_the_summary_has_the_first_three_steps_of_the_text_report(visit, command, root):
    saved = root / "tests/roofline/version1/result.json"
    page = visit("report", saved)
    text = " ".join(command("report", saved).stdout.split())
    steps = re.findall(r"[A-Z]: ([a-z ]*, for [^:]*): .*?\. (Saves .*? run\.)", text)
    assert len(steps) == 3
    shown = page.locator(".steps li").all_text_contents()
    assert [own.split(" ", 1)[1] for own in shown] == [". ".join(own) for own in steps]
    page.locator(".steps button").first.click()
    expect(page.locator("#details h2")).to_have_text(shown[0].split()[0])


def test_a_kernel_has_bars_on_one_scale_and_the_facts_of_its_loop(changed):
    def measure(result):
        causes = {"seconds": {"chain": 8, "access": 0.3}, "pattern": "strided"}
        result["kernels"][0] = counted(10, {256: 7.5e10, 0: 2.5e10}, 4e10)
        result["kernels"][0] |= {"causes": causes, "trips": 30}

    page = changed([{}], measure)
    page.locator(ROWS).click()
    assert bars(page, ".times") == [
        ("measured", 1, "10.0 s"),
        ("compute", 0.05, "500 ms"),
        ("L1", 0.02, "200 ms"),
        ("L2", 0.08, "800 ms"),
        ("DRAM", 0.4, "4.00 s"),
        ("chain", 0.8, "8.00 s"),
        ("compute", 0.05, "500 ms"),
        ("access", 0.03, "300 ms"),
        ("L1", 0.02, "200 ms"),
    ]
    for text in ("30.0 passes", "256 bits (75%), scalar (25%)", "strided"):
        expect(page.locator(".execution")).to_contain_text(text)


def code_rows(page, view):
    script = "all => all.map(row => [...row.cells].map(cell => cell.textContent))"
    return page.eval_on_selector_all(f".code.{view} tr", script)


def test_a_kernel_has_its_time_by_line_its_hot_loop_and_its_strides(changed, hostile):
    def sample(result):
        lines = [(11, 0.2, "b();"), (40, 0.7, f"  {hostile[0]}"), (41, 0, "  }")]
        listed = [("0x10", "divsd xmm0, xmm1", 40, 0.6), ("0x14", hostile[1], None, 0.001)]
        loop = {"language": "assembly", "share": 0.9, "samples": 100, "left_out": 3}
        keys = ("label", "text", "line", "share")
        loop["instructions"] = [dict(zip(keys, own, strict=True)) for own in listed]
        result["kernels"][0] |= {
            "line": 10,
            "source": ["  for (;;) {", "\tb();"],
            "lines": [{"line": line, "share": share, "text": text} for line, share, text in lines],
            "line_samples": 100,
            "hot_loop": loop,
            "strides": [
                {"bytes": 4096, "access_bytes": 8, "share": 0.5},
                {"bytes": -32, "access_bytes": 32, "is_store": True, "share": 0.3},
                {"bytes": None, "access_bytes": 4, "share": 0.2},
            ],
        }

    page = changed([{}], sample, "--save-text")
    page.locator(ROWS).click()
    assert code_rows(page, "source") == [
        ["", "10", "for (;;) {"],
        ["20%", "11", "b();"],
        ["", "⋮", ""],
        ["70%", "40", hostile[0]],
        ["", "41", "}"],
    ]
    assert code_rows(page, "loop") == [
        ["60%", "40", "0x10", "divsd xmm0, xmm1"],
        ["<1%", "", "0x14", hostile[1]],
    ]
    assert page.locator(".code .hot .share").all_text_contents() == ["70%", "60%"]
    for text in (
        "From 100 samples, so a share has a standard error of up to 5%.",
        "code that has none, take 10%",
        "5 instructions with 90% of the kernel's time. The busiest 2",
        "loads of 8 B, 4096 B apart (50%)",
        "stores of 32 B, contiguous, backwards (30%)",
        "loads of 4 B, irregular (20%)",
    ):
        expect(page.locator("#details")).to_contain_text(text)
    page.set_viewport_size({"width": 360, "height": 700})
    settle(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_too_few_samples_give_no_shares_and_ptx_has_none(changed):
    def sample(result):
        listed = [{"label": "AGAIN", "text": "bra AGAIN", "share": 0.5}]
        result["kernels"][0] |= {
            "line": 10,
            "source": ["for (;;) a();"],
            "lines": [{"line": 10, "share": 1}],
            "line_samples": 5,
            "hot_loop": {"language": "ptx", "share": 0.5, "instructions": listed},
        }

    page = changed([{}], sample, "--save-text")
    page.locator(ROWS).click()
    assert code_rows(page, "source") == [["10", "for (;;) a();"]]
    assert code_rows(page, "loop") == [["AGAIN", "bra AGAIN"]]
    expect(page.locator("#details")).to_contain_text("50% of the instructions that the threads ran")


def test_a_gpu_kernel_has_its_launch_and_the_source_of_its_work(changed):
    def launch(result):
        gpu = {"kind": "gpu", "architecture": "sm_90", "multiprocessors": 132}
        result["machine"]["device"] |= gpu
        shape = {"grid": [4096, 2, 1], "block": [256, 1, 1], "registers": 64}
        result["kernels"][0] |= {"launch": shape, "work_source": "ptx"}

    page = changed([{}], launch)
    page.locator(ROWS).click()
    # 65,536 registers hold 1,024 threads of 64.
    occupancy = "32 of a multiprocessor's 64 warps; its registers"
    for text in ("4096 x 2 x 1 blocks", "256 x 1 x 1 threads", occupancy, "ptx: its PTX"):
        expect(page.locator(".execution")).to_contain_text(text)


def test_the_call_tree_is_tied_to_the_chart_and_the_table(changed):
    def call(result):
        nodes = [
            (0, "main", 10),
            (1, "<b>", 9),
            (2, "a", 6),
            (2, "b", 3),
            (1, "io", 1),
            (2, "c", 1),
        ]
        result["call_tree"] = [
            {"depth": depth, "name": name, "seconds": seconds} for depth, name, seconds in nodes
        ]

    page = changed([{"name": "a", "seconds": 6}, {"name": "b", "seconds": 3}, {"name": "c"}], call)
    assert [own[:2] for own in bars(page, ".tree")] == [
        ("main", 1),
        ("<b>", 0.9),
        ("a", 0.6),
        ("b", 0.3),
        ("io", 0.1),
    ]
    page.locator(ROWS).last.click()
    expect(page.locator(".node.shown .name")).to_have_text("io")
    page.get_by_label("Inside io").click()
    expect(page.locator(".node.shown .name")).to_have_text("c")
    page.get_by_title("<b>").click()
    assert names(page) == ["a", "b"]
    expect(page.locator(POINTS)).to_have_count(2)


def test_a_module_has_the_time_of_those_inside_it(traced):
    trace = Trace()

    def block():
        trace.within("python_function", "nn.Module: Linear_0", lambda: trace.product(8, 8, 8, 600))
        trace.op("aten::relu", [[2**26]], 300)

    trace.within("python_function", "nn.Module: Block_0", block).op("aten::neg", [[2**20]], 100)
    page = traced(trace)
    assert bars(page, ".tree") == [
        ("Block", 0.9, "900 us, 90%"),
        ("Linear", 0.6, "600 us, 60%"),
        ("(no module)", 0.1, "100 us, 10%"),
    ]
    page.get_by_title("Block").click()
    assert sorted(names(page)) == ["aten::mm", "aten::relu"]


def test_a_timeline_shows_a_gap_where_it_is_and_what_the_host_did(traced, visit):
    trace = Trace().op("aten::relu", [[2**26]], 200)
    trace.add("user_annotation", "enumerate(DataLoader)#_Iter.__next__", trace.host, 495)
    trace.host += 495
    traced(trace.product(4096, 4096, 4096, 500))
    page = visit("report", "traced.json")
    (strip,), (gap,) = boxes(page, ".strip"), boxes(page, ".gap")
    place = [(gap[side] - strip["left"]) / strip["width"] for side in ("left", "right")]
    assert place == pytest.approx([0.2, 0.5], abs=0.002)
    expect(page.locator(".timeline")).to_contain_text("idle for 300 us (30%)")
    page.hover(".gap")
    expect(page.locator(".readout")).to_contain_text("waiting for the DataLoader")
    page.locator(".burst").last.hover()
    expect(page.locator(".readout")).to_contain_text("1 launch in 500 us. The longest is aten::mm")


def test_a_timeline_is_of_one_step_and_keeps_the_longest_gaps(traced):
    traced(model(steps=3))
    (burst,) = json.loads(Path("traced.json").read_text())["steps"]["timeline"]
    assert (burst["launches"], burst["seconds"]) == (2, pytest.approx(400e-6))
    trace, seeded = Trace(), random.Random(1)
    pauses = [seeded.randrange(100) for _ in range(499)]
    for pause in [0, *pauses]:
        trace.host += pause
        trace.op("aten::relu", [[64]], 1)
    expect(traced(trace).locator(".burst")).to_have_count(200)
    bursts = json.loads(Path("traced.json").read_text())["steps"]["timeline"]
    gaps = sorted((pause + 4) * 1e-6 for pause in pauses)
    assert sorted(own["gap_seconds"] for own in bursts[1:]) == pytest.approx(gaps[-199:])
    assert sum(own["idle_seconds"] for own in bursts) == pytest.approx(sum(gaps[:-199]))
    assert sum(own["launches"] for own in bursts) == 500


def test_a_trace_without_marked_steps_shows_one_pass_of_what_repeats(traced):
    trace = Trace().op("aten::neg", [[64]], 1)
    for _ in range(5):
        trace.host += 1000
        trace.op("aten::relu", [[2**26]], 200).product(4096, 4096, 4096, 500)
    page = traced(trace)
    steps = json.loads(Path("traced.json").read_text())["steps"]
    assert steps["timeline_of"] == {"steps": 5, "found_by": "launches"}
    (burst,) = steps["timeline"]
    assert (burst["launches"], burst["seconds"]) == (2, pytest.approx(700e-6))
    expect(page.locator(".timeline")).to_contain_text("The median of 5 steps takes 1.01 ms")


def test_a_cuda_program_has_a_timeline_of_one_step(visit, command, build, monkeypatch):
    lines = ["process 1"]
    for step in range(4):
        lines.append(f"push 1 <b>step {step}")
        for call, (name, start, end) in enumerate([("first", 100, 300), ("second", 700, 1000)]):
            times = " ".join(str(1000 * (1000 * step + own)) for own in (start, end))
            lines.append(f"launch {2 * step + call} 1 500 0")
            lines.append(f"kernel {2 * step + call} {times} 0 1 1 1 32 1 1 0 0 8 {name}")
        lines.append("pop 1")
    Path("activity-0").write_text("\n".join([*lines, "end\n"]))
    monkeypatch.setenv("STAND_IN_GPUS", "hopper")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(build / "tests/stand_in"))
    words = ["-o", "run.json", "--", "sh", "-c", "cp activity-0 $ROOFLINE_GPU_FOLDER"]
    command("run", "--machine", "h100-sxm", *words)
    page = visit("report", "run.json")
    (strip,) = boxes(page, ".strip")
    edges = [gap[side] - strip["left"] for gap in boxes(page, ".gap") for side in ("left", "right")]
    assert [own / strip["width"] for own in edges] == pytest.approx([0, 0.1, 0.3, 0.7], abs=0.002)
    expect(page.locator(".timeline")).to_contain_text(
        "'<b>step #'. The median of 4 steps takes 1.00 ms, and the GPU is idle for 500 us (50%)"
    )
    expect(page.locator("#summary")).to_contain_text("The GPU was idle for 1.90 ms, 49%")
    page.locator(".gap").last.hover()
    expect(page.locator(".readout")).to_contain_text("400 us, mostly waiting for second to start")


def test_scaling_is_projected_for_a_kernel_and_for_the_run(changed):
    def cores(result):
        result["machine"]["device"]["threads"] = 6
        result["kernels"][0] = counted(10, {256: 2e12}, 1e6)

    rows = [{"seconds": 10}, {"name": "rest"}]
    page = changed(rows, cores)
    page.locator(ROWS).first.click()
    # Each further core is taken to add 85% of one.
    times = [10 / (1 + 0.85 * (count - 1)) for count in (1, 2, 4, 6)]
    for view, rest in [(".scaling", 1), ("#details > .bars", 0)]:
        labels, shares, _ = zip(*bars(page, view), strict=True)
        assert labels == ("1 core", "2 cores", "4 cores", "6 cores")
        assert shares == pytest.approx([(own + rest) / (10 + rest) for own in times], abs=0.01)
