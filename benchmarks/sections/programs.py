"""The default run on real programs: its cost, its coverage, its limiters and its traffic.

A program runs alone between two runs under roofline, and its figures are the mean of those two.
"""

import csv
import json
import os
import shlex
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import ROOFLINE, Command, Missing, Settings, note
from markup import mean_and_worst, paragraph, percent, table, times

BYTES_TOLERANCE = 0.15
LEAST_SHARE, MOST_SHARE = 0.6, 1.2
COLUMNS = ["program", "size", "build", "flags", "threads", "command"]
# Each figure, with its format and the function that picks the worst case.
FIGURES: dict[str, tuple[Callable[[float], str], Callable[..., str]]] = {
    "whole run over the run alone": (times, max),
    "reported time over the run alone": (times, max),
    "time with a bound": (percent, min),
    "time that a limiter explains": (percent, min),
    "time whose limiter claims over 120%": (percent, max),
}


@dataclass
class Program:
    name: str
    size: str
    build: str
    flags: str
    threads: int
    command: list[str]
    figures: dict[str, float] = field(default_factory=dict)
    results: list[Any] = field(default_factory=list)


def read_programs(file: Path) -> list[Program]:
    header, *rows = [row for row in csv.reader(file.read_text().splitlines()) if row] or [[]]
    if header != COLUMNS or not rows or any(len(row) != len(COLUMNS) for row in rows):
        raise ValueError(f"{file} needs the header {','.join(COLUMNS)}, and rows with those cells")
    return [
        Program(name, size, build, flags, int(threads), shlex.split(command))
        for name, size, build, flags, threads, command in rows
    ]


def wall_seconds(words: Command, threads: int) -> float:
    """Some of the usual benchmark programs exit with a status of their own."""
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    start = time.perf_counter()
    subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, env=environment)
    return time.perf_counter() - start


def profile(program: Program, *options: str) -> tuple[Any, float]:
    file = Path("result.json")
    file.unlink(missing_ok=True)
    words: Command = [ROOFLINE, "run", *options, "-o", file, "--", *program.command]
    seconds = wall_seconds(words, program.threads)
    result = json.loads(file.read_text())
    if result["partial"]:
        raise RuntimeError(f"{shlex.join(program.command)}: {result['partial_reason']}")
    return result, seconds


def limiters_of(result: Any) -> list[tuple[Any, float]]:
    """Each limiter, with its kernel's share of the kernels' time."""
    kernels = [kernel for kernel in result["kernels"] if kernel["seconds"]]
    whole = sum(kernel["seconds"] for kernel in kernels)
    return [(own["limiter"], own["seconds"] / whole) for own in kernels if own["limiter"]]


def run_program(program: Program, is_trial: bool) -> None:
    rows = []
    before = profile(program)
    alone = wall_seconds(program.command, program.threads)
    for result, seconds in [before, *([] if is_trial else [profile(program)])]:
        program.results.append(result)
        too_large = sum(share for own, share in limiters_of(result) if own["share"] > MOST_SHARE)
        costs = [seconds / alone, result["program"]["seconds"] / alone]
        coverage = result["coverage"]
        rows.append([*costs, coverage["placed"], coverage["explained"], too_large])
    means = map(statistics.mean, zip(*rows, strict=True))
    program.figures = dict(zip(FIGURES, means, strict=True))
    shown = " ".join(FIGURES[name][0](value) for name, value in program.figures.items())
    note(f"{program.name}, {program.build}, {program.threads} threads, {alone:.1f} s: {shown}")


def agreement(result: Any, reference: Any) -> tuple[float, float] | None:
    """Of the time that both place: the shares with the same bound, and with near bytes there."""
    truths = {(own["name"], own["file"], own["line"]): own for own in reference["kernels"]}
    compared = same = near = 0.0
    for kernel in result["kernels"]:
        truth = truths.get((kernel["name"], kernel["file"], kernel["line"]))
        if not (kernel["bound"] and kernel["seconds"] and truth and truth["bound"]):
            continue
        level = truth["bound"] if truth["bound"] in truth["bytes"] else "l1"
        wanted = truth["bytes"][level] / max(1, truth["bytes"]["l1"]) * kernel["bytes"]["l1"]
        miss = abs(kernel["bytes"].get(level, 0) - wanted)
        compared += kernel["seconds"]
        same += kernel["seconds"] * (kernel["bound"] == truth["bound"])
        near += kernel["seconds"] * (miss <= BYTES_TOLERANCE * wanted)
    return (same / compared, near / compared) if compared else None


def versus_fast(programs: list[Program]) -> str:
    """`exact` would take a minute for each program, so `fast` is the reference."""
    costs, same, near = {}, {}, {}
    for program in programs:
        fast, _ = profile(program, "--traffic", "fast")
        shares = [found for own in program.results if (found := agreement(own, fast))]
        if not shares:
            raise RuntimeError(f"{program.name}: no kernel has a bound in both runs")
        name = program.name
        costs[name] = fast["program"]["traffic_seconds"] / fast["program"]["seconds"]
        same[name], near[name] = map(statistics.mean, zip(*shares, strict=True))
        note(f"{name}, fast: {times(costs[name])} {percent(same[name])} {percent(near[name])}")
    return table(
        ["against `--traffic fast`", f"every second program, {programs[0].build}"],
        [
            ["time with the same bound", mean_and_worst(same, percent, min)],
            ["time with that level's bytes within 15%", mean_and_worst(near, percent, min)],
            ["`fast`'s second run over its first", mean_and_worst(costs, times)],
        ],
    )


def summary(programs: list[Program]) -> str:
    teams = sorted({program.threads for program in programs})

    def cell(figure: str, threads: int) -> str:
        values = {
            f"{own.name}/{own.build}": own.figures[figure]
            for own in programs
            if own.threads == threads
        }
        return mean_and_worst(values, *FIGURES[figure])

    def title(threads: int) -> str:
        count = len({own.name for own in programs if own.threads == threads})
        return f"{threads} thread{'s' * (threads > 1)}, {count} program{'s' * (count > 1)}"

    rows = ([figure, *(cell(figure, threads) for threads in teams)] for figure in FIGURES)
    return table(["mean (worst)", *map(title, teams)], rows)


def main_limiter(programs: list[Program]) -> str:
    shares: Counter[str] = Counter()
    for result in (result for program in programs for result in program.results):
        for limiter, share in limiters_of(result):
            if limiter["share"] >= LEAST_SHARE:
                shares.update({limiter["cause"]: share})
    return f"`{shares.most_common(1)[0][0]}`" if shares else "none"


def limiter_table(programs: list[Program]) -> str:
    builds = list(dict.fromkeys(program.build for program in programs))
    rows = []
    for name, size in dict.fromkeys((program.name, program.size) for program in programs):
        own = [program for program in programs if (program.name, program.size) == (name, size)]
        shares = {one.build: percent(one.figures["time that a limiter explains"]) for one in own}
        rows.append([f"{name}, {size}", *(shares.get(b, "") for b in builds), main_limiter(own)])
    flags = " or ".join(f"`{own}`" for own in dict.fromkeys(one.flags for one in programs))
    found = table(["program, size", *builds, "main limiter"], rows)
    return f"{found}\n\n{paragraph(f'The flags are {flags}.')}"


def measure(settings: Settings) -> list[str]:
    if settings.commands is None:
        raise Missing("`--commands`")
    programs = settings.cases(read_programs(settings.commands))
    alone = [program for program in programs if program.threads == 1]
    if not alone:
        raise ValueError(f"{settings.commands} has no row with one thread")
    for program in programs:
        run_program(program, settings.is_trial)
    # Every second program keeps the section within minutes.
    accuracy = versus_fast([own for own in alone if own.build == alone[-1].build][::2])
    return [f"{summary(programs)}\n\n{accuracy}", limiter_table(alone)]
