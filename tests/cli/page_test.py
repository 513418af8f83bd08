"""Drives the chart and the table of the HTML page in headless Chromium."""

# ruff: noqa: F811
import csv
import itertools
import json
import re
from pathlib import Path

import pytest
from browsing import (  # noqa: F401
    POINTS,
    ROWS,
    boxes,
    browser,
    changed,
    counted,
    dozen,
    middles,
    names,
    settle,
    visit,
)
from playwright.sync_api import expect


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
