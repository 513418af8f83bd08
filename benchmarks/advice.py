#!/usr/bin/env python3
"""For each pair in examples/pairs: does the top advice name the change, and does its bound hold?

The gain is that of a build without the plugin, whose two versions take turns.
"""

import argparse
import re
import statistics
import tempfile
from pathlib import Path

from harness import ROOT, roofline, run


def try_pair(source: Path, folder: Path) -> tuple[str, float, float]:
    """Returns the top advice, its bound, and the real gain."""
    result, _ = roofline("analyze", source, "-o", folder / "result.json")
    steps = [step for own in result["kernels"] if own["name"] == "before" for step in own["advice"]]
    top = max(steps, key=lambda step: step["max_saved_seconds"] or 0)
    program = result["program"]
    run([program["compiler"], source, *program["flags"], "-lm", "-o", folder / "native"])
    before, after = map(float, re.findall(r"[0-9.]+(?= s)", run([folder / "native"])[0]))
    return top["change"], top["max_gain"] or 1, before / after


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    for source in sorted((ROOT / "examples" / "pairs").glob("*.c")):
        with tempfile.TemporaryDirectory() as folder:
            tries = [try_pair(source, Path(folder)) for _ in range(rounds)]
        changes, bounds, gains = zip(*tries, strict=True)
        within = sum(bound / 3 <= gain <= bound for _, bound, gain in tries)
        print(
            f"{source.stem:12} named {changes.count(source.stem)} of {rounds} times; "
            f"bound {statistics.median(bounds):.2f}x, gain {statistics.median(gains):.2f}x; "
            f"from a third of the bound to the bound {within} times",
            flush=True,
        )


if __name__ == "__main__":
    main()
