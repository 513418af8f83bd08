"""What the tests of the HTML page share. Each fails on an error or a request of the page."""

import json
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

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
    assert faults == [], faults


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
