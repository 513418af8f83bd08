"""What `roofline diff --fail-above 10%` says of a program against itself, and of 25% more work."""

import json
import subprocess
from collections import Counter

from harness import ROOFLINE, ROOT, Command, Settings, run
from markup import table

ROUNDS = 6
PASSES = 400_000


def profile(saved: str, passes: int) -> str:
    run([ROOFLINE, "run", "--repeat", "10", "-o", saved, "--", "./program", str(passes)])
    return saved


def verdict(old: str, new: str) -> str:
    words: Command = [ROOFLINE, "diff", old, new, "--fail-above", "10%", "--format", "json"]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    row = next(row for row in json.loads(done.stdout)["rows"] if row["quantity"] == "time")
    return f"{row['verdict']} (exit status {done.returncode})"


def measure(settings: Settings) -> list[str]:
    source = ROOT / "benchmarks" / "polynomial.c"
    run([ROOFLINE, "cc", "-O3", "-march=native", source, "-o", "program"])
    cases = {"itself": PASSES, "25% more work": PASSES * 5 // 4}
    verdicts: dict[str, Counter[str]] = {name: Counter() for name in cases}
    for _ in range(settings.rounds(ROUNDS)):
        reference = profile("reference.json", PASSES)
        for name, passes in cases.items():
            verdicts[name][verdict(reference, profile("new.json", passes))] += 1
    rows = (
        [name, ", ".join(f"{count} {word}" for word, count in own.most_common())]
        for name, own in verdicts.items()
    )
    return [table(["against", "verdicts"], rows)]
