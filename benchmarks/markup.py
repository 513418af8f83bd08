"""Figures as Markdown."""

import statistics
import textwrap
from collections.abc import Callable, Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    escaped = ([cell.replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in escaped)


def paragraph(text: str) -> str:
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False)


def times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 2 else 1 if ratio < 10 else 0}f}x"


def percent(share: float) -> str:
    return f"{share:.0%}"


def fine_percent(share: float) -> str:
    return f"{share:.1%}"


def span(values: Iterable[float], show: Callable[[float], str]) -> str:
    ordered = sorted(values)
    low, high = show(ordered[0]), show(ordered[-1])
    return low if low == high else f"{low} to {high}"


def mean_and_worst(
    by_case: dict[str, float], show: Callable[[float], str], worst: Callable[..., str] = max
) -> str:
    """As in `1.17x (1.33x, HPCG)`. `worst` is `max` or `min`."""
    case = worst(by_case, key=by_case.get)
    return f"{show(statistics.mean(by_case.values()))} ({show(by_case[case])}, {case})"
