#!/usr/bin/env python3
"""Measures the CPU figures of docs/figures.md on this machine, and writes them into that page.

Run it with build/python-tools/bin/python after scripts/test, on an idle machine. Each section is
written as soon as it is measured. The first one takes out the figures of any other machine.
ROOFLINE_BUILD names another build folder.
"""

import argparse
import datetime
import hashlib
import importlib
import multiprocessing
import os
import platform
import re
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from figures_page import Origin, with_figures, with_reason
from harness import BUILD, ROOFLINE, ROOT, Missing, Settings, note, roofline, run

SECTIONS = [
    "programs",
    "counts",
    "pytorch",
    "triton_counts",
    "steadiness",
    "likwid",
    "queries",
    "large_result",
    "traffic",
    "advice",
    "gate",
    "binaries",
    "candidates",
    "large_inputs",
    "large_trace",
]


def this_origin() -> Origin:
    """Measures the roofs too, so that no benchmark pays for them."""
    device = roofline("peaks")[0]["device"]
    cpu = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M))
    last_cache = device["caches"][-1]
    compilers = [
        f"{name} {run([*words, '-dumpversion'])[0].strip()}"
        for name, words in {"gcc": ["gcc"], "clang": [str(ROOFLINE), "cc"]}.items()
    ]
    machine = (
        f"{device['threads']} {'virtual ' if 'hypervisor' in cpu['flags'].split() else ''}CPUs, "
        f"{device['name']} (family {cpu['cpu family']}, model {cpu['model']}, "
        f"{last_cache['bytes'] / 2**20:g} MiB of {last_cache['level'].upper()}), "
        f"{platform.freedesktop_os_release()['PRETTY_NAME']}, {' and '.join(compilers)}"
    )
    git: list[str | Path] = ["git", "-C", ROOT]
    commit = run([*git, "rev-parse", "--short", "HEAD"])[0].strip()
    is_changed = bool(run([*git, "diff", "--name-only", "HEAD", "--", ".", ":!*.md"])[0])
    return Origin(
        machine,
        hashlib.sha256(f"{platform.node()} {machine}".encode()).hexdigest()[:8],
        datetime.date.today().isoformat(),
        f"{commit}+changes" if is_changed else commit,
    )


def measure_in(folder: str, name: str, settings: Settings) -> list[str]:
    os.chdir(folder)
    sys.path.insert(0, str(BUILD / "python"))
    os.environ["PYTHONPATH"] = str(BUILD / "python")
    try:
        section = importlib.import_module(f"sections.{name}")
    except ModuleNotFoundError as error:
        raise Missing(f"the Python package `{error.name}`") from error
    bodies: list[str] = section.measure(settings)
    return bodies


def measure_apart(name: str, settings: Settings) -> list[str]:
    """In a new process and folder, so that no section changes what the next one finds."""
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
    ):
        return process.submit(measure_in, folder, name, settings).result()


def save(page: Path, text: str) -> None:
    """An interruption leaves the old page or the new one."""
    draft = page.with_name(f"{page.name}.new")
    draft.write_text(text)
    draft.replace(page)


def fill(
    page: Path, origin: Origin, names: list[str], measure: Callable[[str], list[str]]
) -> list[str]:
    """Writes each section into the page when it is measured. Returns those that failed."""
    failed, reasons = [], {}
    for name in names:
        print(name, file=sys.stderr, flush=True)
        start = time.perf_counter()
        try:
            bodies = measure(name)
            save(page, with_figures(page.read_text(), origin, name, bodies))
            note(f"took {time.perf_counter() - start:.0f} s")
        except Missing as missing:
            reasons[name] = f"it needs {missing}"
            note(f"left out: {reasons[name]}")
        except Exception:
            traceback.print_exc()
            reasons[name] = "its benchmark failed"
            failed.append(name)
        # Earlier reasons too, since they waited if the page was still another machine's.
        for section, reason in reasons.items():
            save(page, with_reason(page.read_text(), origin, section, reason))
    return failed


def existing_file(word: str) -> Path:
    if not Path(word).is_file():
        raise argparse.ArgumentTypeError(f"{word} is not a file")
    return Path(word).resolve()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--commands",
        type=existing_file,
        help="the real programs, as a CSV file with the columns program, size, build, flags, "
        "threads and command. Commands run in an empty folder, so give absolute paths",
    )
    parser.add_argument("--trace", type=existing_file, help="a GPU's torch.profiler trace, gzipped")
    parser.add_argument(
        "--only", nargs="+", choices=SECTIONS, metavar="SECTION", help=", ".join(SECTIONS)
    )
    parser.add_argument("--page", type=existing_file, default=ROOT / "docs/figures.md")
    parser.add_argument(
        "--trial",
        action="store_true",
        help="run each section's first case once, and print the page in place of writing it",
    )
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    if not ROOFLINE.exists():
        raise SystemExit(f"{ROOFLINE} does not exist: run scripts/test first")
    settings = Settings(options.commands, options.trace, options.trial)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ROOFLINE_CACHE_DIR"] = f"{folder}/cache"
        os.environ["ROOFLINE_BUILD"] = str(BUILD)
        page = options.page
        if options.trial:
            page = Path(folder) / "trial.md"
            page.write_text(options.page.read_text())
        names = options.only or SECTIONS
        failed = fill(page, this_origin(), names, lambda name: measure_apart(name, settings))
        if options.trial:
            print(page.read_text(), end="")
    if failed:
        raise SystemExit(f"failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
