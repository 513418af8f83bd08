"""What the benchmarks share: running programs, the built roofline, and the settings of a run."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("ROOFLINE_BUILD", ROOT / "build")).resolve()
ROOFLINE = BUILD / "bin" / "roofline"

Case = TypeVar("Case")
Command = Sequence[str | Path]


class Missing(Exception):
    """A benchmark cannot run here. The message names what it needs."""


@dataclass(frozen=True)
class Settings:
    commands: Path | None = None
    trace: Path | None = None
    is_trial: bool = False

    def rounds(self, usual: int) -> int:
        return 1 if self.is_trial else usual

    def cases(self, usual: Iterable[Case]) -> list[Case]:
        return list(usual)[: 1 if self.is_trial else None]


def note(line: str) -> None:
    """Shows progress, and the single figures behind a summary."""
    print(f"  {line}", file=sys.stderr, flush=True)


def run(words: Command, env: dict[str, str] | None = None) -> tuple[str, float]:
    """Returns the standard output and the wall time. `env` adds to the environment."""
    start = time.perf_counter()
    done = subprocess.run(
        words,
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        env=os.environ | (env or {}),
    )
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, words))} failed:\n{done.stderr}")
    return done.stdout, seconds


def roofline(command: str, *words: str | Path) -> tuple[Any, float]:
    """Returns the command's JSON and its wall time."""
    output, seconds = run([ROOFLINE, command, "--format", "json", *words])
    return json.loads(output), seconds


def seconds_and_peak_bytes(*words: str | Path) -> tuple[float, int]:
    """Of a command of roofline. A child's peak memory starts from that of this process."""
    with tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen([ROOFLINE, *words], stdout=subprocess.DEVNULL, stderr=errors)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if child.returncode != 0:
            errors.seek(0)
            raise RuntimeError(f"roofline {' '.join(map(str, words))} failed:\n{errors.read()}")
    return seconds, 1024 * usage.ru_maxrss


def machine_without_roofs(folder: Path) -> Path:
    """With it, no probes run between the timed programs."""
    machine = folder / "machine.yaml"
    machine.write_text("{format: roofline-machine, version: 1, target: x86, device: {name: none}}")
    return machine


def require(*programs: str) -> None:
    for program in programs:
        if shutil.which(program) is None:
            raise Missing(f"`{program}`")


def openblas_program() -> Path:
    """Builds gemm.c in the working folder."""
    require("gcc")
    if not Path(run(["gcc", "-print-file-name=libopenblas.so"])[0].strip()).is_absolute():
        raise Missing("OpenBLAS")
    run(["gcc", "-O2", ROOT / "benchmarks/gemm.c", "-lopenblas", "-o", "gemm"])
    return Path("gemm").resolve()


def torch_python() -> Path:
    """The Python that has PyTorch. Its bytecode is kept, or imports would take most of the time."""
    python = BUILD / "torch-tools/bin/python"
    if not python.exists():
        raise Missing("the PyTorch that `scripts/test` installs")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(BUILD / "bytecode")
    return python
