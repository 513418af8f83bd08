"""The time and memory of importing a GPU's trace, whose events are repeated up to a size."""

import gzip
import json
from pathlib import Path
from typing import Any

from harness import Missing, Settings, seconds_and_peak_bytes
from markup import paragraph

BYTES, TRIAL_BYTES = 0.5e9, 1e7
IDS = ["External id", "correlation"]


def write_repeated(trace: dict[str, Any], size: float, path: Path) -> None:
    events = [own for own in trace["traceEvents"] if own["ph"] == "X"]
    span = max(own["ts"] + own["dur"] for own in events) - min(own["ts"] for own in events)
    with path.open("w") as file:
        file.write(
            f'{{"deviceProperties": {json.dumps(trace["deviceProperties"])}, "traceEvents": ['
        )
        while file.tell() < size:
            file.write(json.dumps(events)[1:-1] + ",")
            for event in events:
                event["ts"] += span + 1
                for key in event.get("args", {}).keys() & IDS:
                    event["args"][key] += 10**7
        file.write("{}]}")


def measure(settings: Settings) -> list[str]:
    if settings.trace is None:
        raise Missing("`--trace`")
    path = Path("trace.json")
    with gzip.open(settings.trace) as file:
        write_repeated(json.load(file), TRIAL_BYTES if settings.is_trial else BYTES, path)
    seconds, peak = seconds_and_peak_bytes("import", path, "--format=json")
    return [
        paragraph(
            f"Importing a PyTorch trace of {path.stat().st_size / 1e6:.0f} MB takes "
            f"{seconds:.1f} s and {peak / 1e6:.0f} MB."
        )
    ]
