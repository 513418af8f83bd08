#!/usr/bin/env python3
"""What does `roofline diff --fail-above 10%` say of a program against itself, and 25% slower?"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from harness import ROOFLINE, ROOT, run


def verdict(old: Path, new: Path) -> str:
    words: list[str | Path] = [
        ROOFLINE,
        "diff",
        old,
        new,
        "--fail-above",
        "10%",
        "--format",
        "json",
    ]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    row = next(row for row in json.loads(done.stdout)["rows"] if row["quantity"] == "time")
    return f"{row['verdict']}, exit status {done.returncode}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--repeat", default="10")
    options = parser.parse_args()
    same: Counter[str] = Counter()
    slowed: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as name:
        program = Path(name) / "program"
        source = ROOT / "benchmarks" / "polynomial.c"
        run([ROOFLINE, "cc", "-O3", "-march=native", source, "-o", program])

        def profile(label: str, passes: int) -> Path:
            saved = Path(name) / f"{label}.json"
            run(
                [
                    ROOFLINE,
                    "run",
                    "--repeat",
                    options.repeat,
                    "-o",
                    saved,
                    "--",
                    program,
                    str(passes),
                ]
            )
            return saved

        for _ in range(options.rounds):
            reference = profile("reference", 400_000)
            same[verdict(reference, profile("same", 400_000))] += 1
            slowed[verdict(reference, profile("slowed", 500_000))] += 1
    print("against itself:", dict(same))
    print("25% slower:", dict(slowed))


if __name__ == "__main__":
    main()
