"""How long a result with 10,000 kernels takes to report, and its page to open and to answer.

The kernels are those of the tour, repeated under other names and times.
"""

import json
import random
import shutil
import statistics
import time
from pathlib import Path

from harness import ROOFLINE, ROOT, Settings, note, require, roofline, run
from markup import paragraph, span
from playwright.sync_api import sync_playwright

KERNELS = 10_000
ACTIONS = {
    "hover": "show(chart.nearest(chart.placed[0]))",
    "zoom": "find('#zoom-in').click()",
    "sort": "find('#kernels th button').click()",
    "filter": "find('#name').value = '_'; find('#name').oninput()",
}
UNTIL_DRAWN = """async () => {{ const start = performance.now(); {};
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start; }}"""


def write_result(path: Path, count: int) -> None:
    result, _ = roofline("analyze", ROOT / "examples" / "tour.c", "-o", path)
    loops = [own for own in result["kernels"] if own["ops_per_second"]]
    seeded = random.Random(1)
    result["kernels"] = [
        own | {"name": f"{own['name']}_{i}", "seconds": own["seconds"] * seeded.uniform(1, 9)}
        for i, own in enumerate(seeded.choices(loops, k=count))
    ]
    path.write_text(json.dumps(result, indent=1))


def page_times(file: Path, rounds: int) -> tuple[float, dict[str, float]]:
    """The seconds until the page is drawn, and the milliseconds of each action."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        openings = []
        for _ in range(rounds):
            page = browser.new_page()
            start = time.perf_counter()
            page.goto(file.resolve().as_uri())
            page.evaluate(UNTIL_DRAWN.format(""))
            openings.append(time.perf_counter() - start)
        actions = {name: page.evaluate(UNTIL_DRAWN.format(own)) for name, own in ACTIONS.items()}
    return statistics.median(openings), actions


def measure(settings: Settings) -> list[str]:
    require("chromium")
    result = Path("result.json")
    write_result(result, KERNELS)
    reports = [
        run([ROOFLINE, "report", result, "--format", form])[1]
        for form in settings.cases(["text", "json", "csv", "md", "svg", "html"])
    ]
    run([ROOFLINE, "report", result, "-o", "page.html"])
    opening, actions = page_times(Path("page.html"), settings.rounds(3))
    note(", ".join(f"{name} {milliseconds:.0f} ms" for name, milliseconds in actions.items()))
    return [
        paragraph(
            f"Reports of {KERNELS:,} kernels take {span(reports, '{:.1f}'.format)} s. "
            f"The page opens in {opening:.1f} s, and answers a hover, zoom, sort or filter in "
            f"{span(actions.values(), '{:.0f}'.format)} ms."
        )
    ]
