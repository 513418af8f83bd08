"""Drives the HTML page in headless Chromium. Each test fails on an error or a request."""

import csv
import itertools
import json
import random
import re
import shutil
from pathlib import Path

import pytest
from invented_traces import Trace, model
from playwright.sync_api import expect, sync_playwright

POINTS = "#chart .point"
ROWS = "#kernels tbody tr"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, command):
    page = browser.new_page(viewport={"width": 1300, "height": 900})
    faults = []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("request", lambda own: own.is_navigation_request() or faults.append(own.url))

    def open_page(*words):
        command(*words, "-o", "page.html")
        page.goto(Path("page.html").resolve().as_uri())
        settle(page)
        return page

    yield open_page
    page.close()
    assert faults == []


@pytest.fixture
def dozen(visit, imported, scattered):
    return visit("report", imported(scattered(12)))


def settle(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def names(page):
    return page.locator(f"{ROWS} td:first-child").all_text_contents()


def boxes(page, selector):
    return page.eval_on_selector_all(selector, "all => all.map(own => own.getBoundingClientRect())")


def middles(page):
    page.locator("#chart").scroll_into_view_if_needed()
    settle(page)
    script = "all => all.map(own => own.getScreenCTM()).map(({e, f}) => [e, f])"
    return [tuple(own) for own in page.eval_on_selector_all(POINTS, script)]


def bars(page, selector):
    """The label, the filled share of the track, and the figure of each."""
    script = """all => all.map(({children: [label, track, figure]}) => [label.textContent,
        track.firstChild.getBoundingClientRect().width / track.getBoundingClientRect().width,
        figure.textContent])"""
    found = page.eval_on_selector_all(f"{selector} :is(.bar, .node)", script)
    return [(label, round(share, 2), figure) for label, share, figure in found]


def counted(seconds, flops_by_width, moved):
    """A loop whose work was counted, as a result holds it."""
    operations = [
        {"dtype": "fp32", "op": "fma", "count": count}
        | ({"unit": "vector", "width_bits": bits} if bits else {"unit": "scalar"})
        for bits, count in flops_by_width.items()
    ]
    levels = {"l1": moved, "l2": moved, "dram": moved}
    kernel = {"name": "loop", "kind": "loop", "seconds": seconds, "samples": 1000, "calls": 1}
    return kernel | {"operations": operations, "bytes": levels, "bytes_read": levels}


@pytest.fixture
def changed(visit, imported):
    """Opens a table's result once a function has changed it."""

    def open_page(rows, change, *options):
        result = json.loads(Path(imported(rows)).read_text())
        change(result)
        Path("changed.json").write_text(json.dumps(result))
        return visit("report", "changed.json", *options)

    return open_page


@pytest.fixture
def traced(visit):
    def open_page(trace):
        Path("trace.json").write_text(trace.text())
        return visit("import", "trace.json", "-o", "traced.json")

    return open_page


def test_the_details_can_take_most_of_the_width(dozen):
    def widths():
        settle(dozen)
        return [boxes(dozen, own)[0]["width"] for own in ("#chart", "#details")]

    before = widths()
    dozen.click("#widen")
    chart, details = widths()
    assert (before[1], details) == (400, pytest.approx(1.5 * chart, abs=1))
    dozen.click("#widen")
    assert widths() == before


@pytest.mark.parametrize("width", [400, 1400])
def test_the_table_cuts_no_name_short(visit, imported, width):
    page = visit("report", imported([{"name": "Long" * 12 + ":1176"}]))
    page.set_viewport_size({"width": width, "height": 800})
    [cell], [name] = boxes(page, f"{ROWS} td:first-child"), boxes(page, f"{ROWS} button")
    assert cell["left"] < name["left"] < name["right"] <= cell["right"] < width / 2


def test_a_point_shows_its_source_counts_and_advice(visit, command, root):
    command("analyze", root / "examples/tour.c", "--preset", "quick", "-o", "tour.json")
    kernels = json.loads(Path("tour.json").read_text())["kernels"]
    triad = next(own for own in kernels if own["name"] == "triad" and own["kind"] == "loop")
    page = visit("report", "tour.json")
    page.fill("#name", "triad")
    page.mouse.move(*middles(page)[0])
    for text in (triad["source"][1].strip(), triad["advice"][0]["evidence"], "960 MB"):
        expect(page.locator("#details")).to_contain_text(text)
    # One to each other level, drawn with the point and again with its highlight.
    other_levels = len(triad["terms"].keys() - {"compute"}) - 1
    assert page.locator("#chart .link").count() == 2 * other_levels


def test_hovering_ties_the_chart_to_the_table_and_a_click_keeps_it(dozen):
    dozen.mouse.move(*middles(dozen)[0])
    name = dozen.locator("#details h2").text_content()
    expect(dozen.locator("#kernels tr.shown td").first).to_have_text(name)
    dozen.mouse.move(0, 0)
    expect(dozen.locator("#details h2")).to_have_text("What would help")
    dozen.locator(ROWS).nth(2).click()
    dozen.mouse.move(0, 0)
    expect(dozen.locator("#details h2")).to_have_text(names(dozen)[2])
    expect(dozen.locator("#chart .ring")).to_have_count(1)


def test_the_chosen_kernel_shows_its_limiter_and_the_rate_that_it_allows(visit, imported):
    rows = [{"name": "held", "seconds": 10}, {"name": "as fast as its limiter", "seconds": 8}]
    result = json.loads(Path(imported(rows)).read_text())
    result["kernels"][0]["causes"] = {"seconds": {"chain": 8}}
    Path("held.json").write_text(json.dumps(result))
    page = visit("report", "held.json")
    expect(page.locator(ROWS).first).to_contain_text("chain 80%")
    expect(page.locator("#chart .limiter")).to_have_count(0)
    page.locator(ROWS).first.click()
    expect(page.locator("#details")).to_contain_text("a dependency chain (80% of its time)")
    expect(page.locator("#chart .cause")).to_have_text("chain")
    level = boxes(page, "#chart .limiter")[0]
    assert (level["top"] + level["bottom"]) / 2 == pytest.approx(middles(page)[1][1], abs=0.3)


def test_filters_narrow_the_chart_the_table_and_the_download(dozen):
    dozen.select_option("#dtype", "fp64")
    assert {*names(dozen)} == {f"kernel_{number}" for number in range(1, 12, 2)}
    expect(dozen.locator("#chart")).not_to_contain_text("fp32")
    dozen.select_option("#level", "L2")
    assert {*names(dozen)} == {"kernel_5", "kernel_11"}
    dozen.fill("#name", "L_11")
    expect(dozen.locator(POINTS)).to_have_count(1)
    with dozen.expect_download() as download:
        dozen.click("#download")
    rows = csv.DictReader(Path(download.value.path()).read_text().splitlines())
    assert [row["name"] for row in rows] == ["kernel_11"]
    dozen.fill("#name", "nothing")
    expect(dozen.locator(POINTS)).to_have_count(0)


def test_columns_sort_by_value(dozen, scattered):
    rows = sorted(scattered(12), key=lambda row: row["flops"] / row["seconds"])
    for order in (rows[::-1], rows):
        dozen.get_by_role("button", name=re.compile("^rate")).click()
        assert names(dozen) == [row["name"] for row in order]
    dozen.get_by_role("button", name="kernel", exact=True).click()
    assert names(dozen) == [f"kernel_{number}" for number in range(12)]


def test_points_stand_on_logarithmic_axes_and_zoom_parts_them(visit, imported):
    page = visit("report", imported([{"bytes": 1e9 / 2**i, "flops": 1e9 * 2**i} for i in range(3)]))
    (x0, y0), (x1, y1), (x2, y2) = sorted(middles(page))
    assert (x2 - x1, y2 - y1) == pytest.approx((x1 - x0, y1 - y0), abs=0.3)
    assert y1 < y0
    page.mouse.click(x1, y1)
    for zoom, factor in [
        (lambda: page.mouse.wheel(0, -100), 1.25),
        (lambda: page.click("#zoom-in"), 1.5),
    ]:
        zoom()
        settle(page)
        zoomed = [x - x1 for x, _ in sorted(middles(page))]
        assert zoomed == pytest.approx([factor * (x - x1) for x in (x0, x1, x2)], abs=1)
        page.click("#zoom-reset")
        assert sorted(middles(page)) == [(x0, y0), (x1, y1), (x2, y2)]


def test_the_keyboard_does_it_all(dozen):
    while not dozen.evaluate("document.activeElement.id === 'chart'"):
        dozen.keyboard.press("Tab")
    before = middles(dozen)
    dozen.keyboard.press("ArrowLeft")
    assert middles(dozen)[0][0] == pytest.approx(before[0][0] + 40, abs=0.2)
    dozen.keyboard.press("n")
    expect(dozen.locator("#chart .ring")).to_have_count(1)
    dozen.keyboard.press("Escape")
    expect(dozen.locator("#chart .ring")).to_have_count(0)
    dozen.locator(f"{ROWS} button").first.focus()
    dozen.keyboard.press("Tab")
    expect(dozen.locator("#details h2")).to_have_text(names(dozen)[1])


def test_it_follows_a_dark_system_and_its_button(dozen):
    body = dozen.locator("body")
    dozen.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", "rgb(20, 23, 28)")
    dozen.click("#theme")
    expect(body).to_have_css("background-color", "rgb(255, 255, 255)")


@pytest.mark.parametrize("count", [1, 12, 500])
@pytest.mark.parametrize("format", ["html", "svg"])
def test_labels_do_not_collide(visit, imported, scattered, count, format):
    page = visit("report", imported(scattered(count)), "-o", "chart.svg")
    if format == "svg":
        page.goto(Path("chart.svg").resolve().as_uri())
    labels = boxes(page, "svg text:not([transform], [aria-hidden])")
    assert min(count, 12) < len(labels) < count + 60
    for one, other in itertools.combinations(labels, 2):
        across = min(one["right"], other["right"]) - max(one["left"], other["left"])
        down = min(one["bottom"], other["bottom"]) - max(one["top"], other["top"])
        assert min(across, down) < 1


def test_names_stay_text_and_a_long_one_breaks_nothing(visit, imported, machine, hostile):
    long = "f<" + "std::pair<int,float>," * 95 + "x>"
    rows = [{"name": name, "seconds": 2} for name in hostile] + [{"name": long, "seconds": 3}]
    page = visit("report", imported(rows, on=machine("</title><b>")), "--sort=time")
    assert names(page)[1:] == [re.sub("[\0-\x1f]", "?", name) for name in hostile]
    assert page.title() == "Roofline of </title><b>"
    for row in page.locator(ROWS).all()[::-1]:
        row.click()
        assert page.locator("b, img").count() == 0
    expect(page.locator("#details h2")).to_have_text(long)
    for width in (1300, 420):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_ten_thousand_kernels_make_few_elements_and_each_can_be_found(visit, imported, scattered):
    page = visit("report", imported(scattered(10_000)))
    assert page.locator("*").count() < 6000
    page.fill("#name", "kernel_9876")
    assert names(page) == ["kernel_9876"]
    expect(page.locator(POINTS)).to_have_count(1)


def test_a_comparison_has_arrows_and_a_machine_its_figures(visit, imported):
    page = visit("diff", imported([{"seconds": 4}], "old.json"), imported([{}], "new.json"))
    expect(page.locator("#chart .arrow")).to_have_count(1)
    expect(page.locator("#changes")).to_contain_text("faster")
    page = visit("peaks", "--machine", "h100-sxm")
    expect(page.locator("#chart")).to_contain_text("DRAM 3.35 TB/s")
    expect(page.locator("#figures")).to_contain_text("datasheet")


def test_one_table_has_all_devices_and_the_chart_follows_a_kernel(visit, imported, machine):
    first = imported([{"name": "here"}], "a.json")
    second = imported([{"name": "there"}, {"name": "too"}], "b.json", machine("Other", speed=2))
    page = visit("report", first, second)
    devices = page.locator(f"{ROWS} td:nth-child(3)").all_text_contents()
    assert devices == ["Paper", "Other", "Other"]
    expect(page.locator("#legend")).to_contain_text("DRAM 10.0 GB/s")
    page.locator(ROWS).nth(1).click()
    expect(page.locator("#device")).to_have_value("Other")
    expect(page.locator("#legend")).to_contain_text("DRAM 20.0 GB/s")
    page.select_option("#device", "Paper")
    expect(page.locator("#caption")).to_contain_text("2 ran on another device")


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


def test_the_page_and_the_svg_have_the_same_labels_and_first_view(visit, imported):
    long = {"name": "cupy_multiply__float32_float_float32", "seconds": 9}
    rows = [long, {"flops": 1e11, "seconds": 2}]
    page = visit("report", imported(rows), "-o", "chart.svg")
    texts = page.locator("#chart text").all_text_contents()
    assert "cupy_multiply__f..at_float32" in texts
    page.goto(Path("chart.svg").resolve().as_uri())
    assert {*texts} <= {*page.locator("text").all_text_contents()}


def test_a_line_is_the_same_for_declared_bytes_and_names_its_pattern_if_others_lack(changed):
    def declared(result):
        copy = {"pattern": "copy", "bytes_per_second": 12e9, "traffic_bytes_per_second": 18e9}
        result["machine"]["memory"][-1] |= copy | {"origin": "measured"}

    def simulated(result):
        declared(result)
        result["kernels"][0] = counted(10, {256: 1e9}, 1e10)

    for change in (declared, simulated):
        expect(changed([{}], change).locator("#legend")).to_contain_text("DRAM 18.0 GB/s (copy)")


def test_the_chart_says_why_a_point_is_above_its_line(visit, imported):
    page = visit("report", imported([{"name": "<b>", "seconds": 1e-3}, {"seconds": 100}]))
    expect(page.locator("#caption")).to_contain_text("<b> is above the line: it declares more work")
