#!/usr/bin/env python3
"""How long does a result with 10,000 kernels take to report, and its page to answer?

The kernels are those of the tour, repeated under other names and times. It needs Playwright.
"""

import json
import random
import shutil
import tempfile
import time
from pathlib import Path

from harness import ROOFLINE, ROOT, roofline, run
from playwright.sync_api import sync_playwright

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


def main() -> None:
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        result, page_file = Path(name) / "result.json", Path(name) / "page.html"
        write_result(result, 10_000)
        print(f"the result has {result.stat().st_size / 1e6:.0f} MB")
        for form in ("text", "json", "csv", "md", "svg", "html"):
            times = [run([ROOFLINE, "report", result, "--format", form])[1] for _ in range(5)]
            print(f"{form:6} {min(times):.2f} to {max(times):.2f} s")
        run([ROOFLINE, "report", result, "-o", page_file])
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        page.goto(page_file.as_uri())
        print(f"the page opens in {time.perf_counter() - start:.2f} s")
        for action, script in ACTIONS.items():
            print(f"{action:6} {page.evaluate(UNTIL_DRAWN.format(script)):.0f} ms")


if __name__ == "__main__":
    main()
