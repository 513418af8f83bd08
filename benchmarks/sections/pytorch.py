"""Whole models under `roofline run`, against the same steps under torch.profiler alone."""

import json
import statistics
from pathlib import Path

from harness import ROOFLINE, ROOT, Command, Settings, note, run, torch_python
from markup import fine_percent, table, times

MODELS = ROOT / "benchmarks" / "torch_models.py"
CASES = {
    "Llama inference": ["llama", "infer"],
    "GPT-2 training": ["gpt2", "train"],
    "ResNet-18 training": ["resnet", "train"],
    "ViT inference": ["vit", "infer"],
}


def steps_of(command: Command, environment: dict[str, str]) -> tuple[list[str], float]:
    """The losses that it prints, and the median of the steady steps that a profiler recorded."""
    output, _ = run(command, environment | {"TIMES": "times.json", "LAYERS": "2"})
    steps = json.loads(Path("times.json").read_text())
    recorded = [seconds for seconds, window in steps[10:] if window == "recorded"]
    return output.splitlines()[: len(steps)], statistics.median(recorded)


def measure(settings: Settings) -> list[str]:
    python = torch_python()
    rows = []
    for name, case in settings.cases(CASES.items()):
        command: Command = [python, MODELS, *case]
        alone, their_seconds = steps_of(command, {"PROFILED": "1"})
        output, our_seconds = steps_of([ROOFLINE, "run", "-o", "result.json", "--", *command], {})
        placed = json.loads(Path("result.json").read_text())["coverage"]["placed"]
        sameness = "same" if output == alone else "**differ**"
        rows.append([name, fine_percent(placed), times(our_seconds / their_seconds), sameness])
        note(" ".join(rows[-1]))
    return [table(["model", "time placed", "step over torch.profiler's", "losses"], rows)]
