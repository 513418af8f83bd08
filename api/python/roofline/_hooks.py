"""Callbacks before and after each probe and each run."""

import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple, TextIO, get_args

from ._core import Placement
from ._errors import InvalidArgument, RooflineWarning

# In the order of RooflineEventKind.
Kind = Literal[
    "before_probe",
    "after_probe",
    "validation",
    "before_run",
    "after_run",
    "progress",
    "note",
    "warning",
]
_KINDS: tuple[Kind, ...] = get_args(Kind)


class Event(NamedTuple):
    kind: Kind
    text: str
    """The probe, the kernel or timed block, or the message."""
    failure: str | None = None
    value: float | None = None
    """A probe's rate, a run's seconds, or the share that is done."""
    placement: Placement | None = None
    """After a timed block."""
    is_block: bool = False
    """Whether the run is of a timed block, and not of an analysis."""


Hook = Callable[[Event], bool | None]
"""Before a probe or a run it may return False, to leave that out. What it raises ends the call."""

_hooks: list[Hook] = []


def add_hook(hook: Hook) -> Hook:
    """For all threads, after those that were added before. It also serves as a decorator."""
    if not callable(hook):
        raise InvalidArgument(f"a hook must be callable, and {hook!r} is not")
    _hooks.append(hook)
    return hook


def remove_hook(hook: Hook) -> None:
    try:
        _hooks.remove(hook)
    except ValueError:
        raise InvalidArgument(f"the hook {hook!r} was not added") from None


@contextmanager
def hooks(*added: Hook) -> Iterator[None]:
    """Adds hooks for the length of a block."""
    active: list[Hook] = []
    try:
        active.extend(add_hook(hook) for hook in added)
        yield
    finally:
        for hook in active:
            remove_hook(hook)


def fire(event: Event) -> bool:
    """Hooks after one that leaves a step out do not hear of it."""
    may_skip = event.kind in ("before_probe", "before_run")
    for hook in tuple(_hooks):
        if hook(event) is False and may_skip:
            return False
    if event.kind == "warning":
        warn(event.text)
    return True


def warn(text: str) -> None:
    """At the first frame outside the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(text, RooflineWarning, stacklevel=level)


def dispatch(kind: int, text: str, failure: str | None, value: float | None) -> bool:
    return kind >= len(_KINDS) or fire(Event(_KINDS[kind], text, failure, value))


class Filter:
    """Leaves out the runs and probes in whose names a regular expression finds nothing."""

    def __init__(self, *, runs: str = "", probes: str = "") -> None:
        self._patterns = {"before_run": re.compile(runs), "before_probe": re.compile(probes)}

    def __call__(self, event: Event) -> bool:
        pattern = self._patterns.get(event.kind)
        return pattern is None or pattern.search(event.text) is not None


class WarmUp:
    """The first runs of each timed block execute, and are not timed."""

    def __init__(self, runs: int = 1) -> None:
        self._runs = runs
        self._seen: Counter[str] = Counter()

    def __call__(self, event: Event) -> bool:
        if event.kind != "before_run" or not event.is_block:
            return True
        self._seen[event.text] += 1
        return self._seen[event.text] > self._runs


class ProgressBar:
    """Shows how far a measurement or a sweep has come, on standard error unless given a file."""

    _COLUMNS = 30

    def __init__(self, file: TextIO | None = None) -> None:
        self._file = file

    def __call__(self, event: Event) -> None:
        if event.kind == "progress" and event.value is not None:
            bar = "#" * round(event.value * self._COLUMNS)
            line = f"roofline [{bar:<{self._COLUMNS}}] {event.value:4.0%}"
            text = f"\r{' ' * len(line)}\r" if event.value > 0.9999 else f"\r{line}"
            print(text, end="", file=self._file or sys.stderr, flush=True)
