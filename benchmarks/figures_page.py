"""Rewrites the marked blocks of docs/figures.md, which always hold the figures of one machine.

A block lies between `<!--NAME-->` and `<!--end-->`, and a section may have several. The opening
marker of a measured block also holds its stamp, so the page is the only record that is kept.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from markup import paragraph

BLOCK = re.compile(
    r"^<!--(?P<name>\w+)(?::(?P<stamp>\S+))?-->\n(?P<body>.*?)^<!--end-->$", re.M | re.S
)
HEADER = "machine"


@dataclass(frozen=True)
class Origin:
    machine: str
    machine_key: str  # Tells apart machines that have the same description.
    date: str
    commit: str

    @property
    def stamp(self) -> str:
        return f"{self.machine_key}:{self.date}:{self.commit}"


def block(name: str, stamp: str | None, body: str) -> str:
    marker = f"{name}:{stamp}" if stamp else name
    return f"<!--{marker}-->\n\n{body}\n\n<!--end-->"


def unmeasured(name: str, reason: str = "") -> str:
    return block(name, None, f"Not measured on this machine{reason and ': '}{reason}.")


def stamps_of(page: str) -> dict[str, str]:
    return {found["name"]: found["stamp"] for found in BLOCK.finditer(page) if found["stamp"]}


def replace(page: str, name: str, new_block: Callable[[], str]) -> str:
    return BLOCK.sub(lambda found: new_block() if found["name"] == name else found[0], page)


def with_header(page: str, origin: Origin) -> str:
    """Names the machine, and each date and commit that has figures on the page."""
    names = defaultdict(list)
    for name, stamp in stamps_of(page).items():
        _, date, commit = stamp.split(":")
        names[f"on {date} at commit {commit}"].append(f"`{name}`")
    usual, *others = sorted(names, key=lambda when: -len(names[when]))
    exceptions = "".join(f"; {', '.join(names[when])} {when}" for when in others)
    text = paragraph(f"The machine: {origin.machine}. Measured {usual}{exceptions}.")
    return replace(page, HEADER, lambda: block(HEADER, None, text))


def with_figures(page: str, origin: Origin, name: str, bodies: list[str]) -> str:
    """Fills in one section, and takes out all figures of another machine."""
    count = sum(found["name"] == name for found in BLOCK.finditer(page))
    if count != len(bodies):
        raise ValueError(f"the page has {count} blocks of `{name}`, and needs {len(bodies)}")

    def if_own(found: re.Match[str]) -> str:
        is_foreign = found["stamp"] and not found["stamp"].startswith(f"{origin.machine_key}:")
        return unmeasured(found["name"]) if is_foreign else found[0]

    blocks = (block(name, origin.stamp, body) for body in bodies)
    return with_header(replace(BLOCK.sub(if_own, page), name, lambda: next(blocks)), origin)


def with_reason(page: str, origin: Origin, name: str, reason: str) -> str:
    """Says why a section has no figures. It leaves figures, and another machine's page, alone."""
    stamps = stamps_of(page)
    if name in stamps or any(
        not stamp.startswith(f"{origin.machine_key}:") for stamp in stamps.values()
    ):
        return page
    return replace(page, name, lambda: unmeasured(name, reason))
