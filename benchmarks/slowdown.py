#!/usr/bin/env python3
"""How much slower is the counted run than the same program built without the plugin?

Runs alternate, in both orders. The figure is the median of the ratios of neighbouring runs.
"""

import argparse
import statistics
import tempfile
from pathlib import Path
from typing import Any

from harness import ROOT, machine_without_roofs, roofline, run

FLAGS = ["-I/usr/include/eigen3", f"-I{ROOT}/features/runtime/include"]
CALLS = ROOT / "benchmarks" / "calls.c"


def example_programs() -> list[Path]:
    """The other sources there are the kernels of specs."""
    sources = [*(ROOT / "examples").glob("*.c"), *(ROOT / "examples").glob("*.cpp")]
    return sorted(source for source in sources if "int main(" in source.read_text())


def counted(source: Path, folder: Path) -> Any:
    machine = machine_without_roofs(folder)
    options: list[str | Path] = ["--traffic", "off", "--machine", machine, "-o", folder / "r.json"]
    return roofline("analyze", source, *options, "--", *FLAGS)[0]["program"]


def ratios(source: Path, pairs: int, folder: Path) -> list[float]:
    program = counted(source, folder)
    native = folder / "native"
    driver = ["--driver-mode=g++"] if source.suffix != ".c" else []
    build = [program["compiler"], *driver, source, *program["flags"], "-lm", "-o", native]

    def plain() -> float:
        # Each counted run is of a program that was just compiled, so each native one is too.
        run(build)
        return run([native])[1]

    found = []
    for pair in range(pairs):
        before = plain() if pair % 2 == 0 else None
        seconds = counted(source, folder)["seconds"]
        found.append(seconds / (before or plain()))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", type=Path, help="default: the examples, and calls.c")
    parser.add_argument("--pairs", type=int, default=15)
    options = parser.parse_args()
    sources = options.sources or [*example_programs(), CALLS]
    medians = []
    with tempfile.TemporaryDirectory() as folder:
        for source in sources:
            low, median, high = statistics.quantiles(ratios(source, options.pairs, Path(folder)))
            print(
                f"{source.name:24} {median:.3f}x  (quartiles {low:.2f} to {high:.2f})", flush=True
            )
            if source.resolve() != CALLS:
                medians.append(median)
    if medians:
        print(
            f"apart from calls.c: mean {statistics.mean(medians):.3f}x, worst {max(medians):.3f}x"
        )


if __name__ == "__main__":
    main()
