"""For each pair in examples/pairs: does the first step name the change, and is its gain real?

The real gain is that of a build without the plugin, whose two versions take turns.
"""

import re
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import ROOT, Settings, note, roofline, run
from markup import table, times

ROUNDS = 1
PAIRS = ROOT / "examples" / "pairs"


@dataclass
class Round:
    first_change: str
    expected_gain: float | None  # Of the pair's own change. None if that was not advised.
    max_gain: float | None
    gain: float


def try_pair(source: Path) -> Round:
    result, _ = roofline("analyze", source, "-o", "result.json")
    loops = [own for own in result["kernels"] if own["name"] == "before" and own["advice"]]
    loops.sort(key=lambda own: own["seconds"] or 0, reverse=True)
    steps = [step for own in loops for step in own["advice"] if step["max_gain"]]
    made: dict[str, Any] = next((step for step in steps if step["change"] == source.stem), {})
    program = result["program"]
    run([program["compiler"], source, *program["flags"], "-lm", "-o", "native"])
    before, after = map(float, re.findall(r"[0-9.]+(?= s)", run(["./native"])[0]))
    first = steps[0]["change"] if steps else "nothing"
    return Round(first, made.get("expected_gain"), made.get("max_gain"), before / after)


def median_of(gains: list[float | None]) -> str:
    known = [gain for gain in gains if gain]
    return times(statistics.median(known)) if known else "not advised"


def measure(settings: Settings) -> list[str]:
    rows = []
    for source in settings.cases(sorted(PAIRS.glob("*.c"))):
        rounds = [try_pair(source) for _ in range(settings.rounds(ROUNDS))]
        rows.append(
            [
                f"`{source.stem}`",
                f"`{statistics.mode(own.first_change for own in rounds)}`",
                median_of([own.expected_gain for own in rounds]),
                median_of([own.max_gain for own in rounds]),
                median_of([own.gain for own in rounds]),
            ]
        )
        note(" ".join(rows[-1]))
    return [table(["change", "first advice", "expected", "at most", "real"], rows)]
