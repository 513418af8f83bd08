"""What the benchmark scripts share: running programs, and the built roofline."""

import json
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
ROOFLINE = ROOT / "build" / "bin" / "roofline"


def run(words: Sequence[str | Path], env: dict[str, str] | None = None) -> tuple[str, float]:
    """Returns the standard output and the wall time. A failure ends the script."""
    start = time.perf_counter()
    done = subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL, env=env)
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(map(str, words))} failed:\n{done.stderr}")
    return done.stdout, seconds


def roofline(command: str, *words: str | Path) -> tuple[Any, float]:
    """Returns the command's JSON and its wall time."""
    output, seconds = run([ROOFLINE, command, "--format", "json", *words])
    return json.loads(output), seconds


def machine_without_roofs(folder: Path) -> Path:
    """With it, no probes run between the timed programs."""
    machine = folder / "machine.yaml"
    machine.write_text("{format: roofline-machine, version: 1, target: x86, device: {name: none}}")
    return machine
