"""benchmarks/figures.py rewrites the page of figures from scripted measurements."""

import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "benchmarks"))
from figures import SECTIONS, fill
from figures_page import Origin
from harness import Missing
from markup import mean_and_worst, percent, span, table, times
from sections.programs import agreement, read_programs

HERE = Origin("a desktop", "aaaa", "2030-01-02", "c1")
THERE = Origin("a server", "bbbb", "2030-01-03", "c2")
UNMEASURED = "Not measured on this machine."
BLOCK = re.compile(r"<!--\S+-->\n(.*?)<!--end-->", re.S)
FIGURES = {"one": ["1a", r"1b \g<0>"], "two": ["2"]}


@pytest.fixture
def page():
    names = ["machine", "one", "two", "one"]
    blocks = (f"About {name}.\n\n<!--{name}-->\n{UNMEASURED}\n<!--end-->\n" for name in names)
    Path("page.md").write_text("\n".join(blocks))
    return Path("page.md")


def write(page, origin, outcomes):
    def measure(name):
        if isinstance(outcomes[name], BaseException):
            raise outcomes[name]
        return outcomes[name]

    return fill(page, origin, list(outcomes), measure)


def bodies(page):
    return [body.strip() for body in BLOCK.findall(page.read_text())]


def test_blocks_are_filled_in_order_and_the_prose_stays(page):
    prose = BLOCK.sub("", page.read_text())
    assert write(page, HERE, FIGURES) == []
    header = "The machine: a desktop. Measured on 2030-01-02 at commit c1."
    assert bodies(page) == [header, "1a", "2", r"1b \g<0>"]
    assert BLOCK.sub("", page.read_text()) == prose


def test_a_single_section_keeps_the_others_and_names_its_own_commit(page):
    write(page, HERE, FIGURES)
    write(page, replace(HERE, commit="c3"), {"two": ["new"]})
    header, *rest = bodies(page)
    assert header.endswith("on 2030-01-02 at commit c1; `two` on 2030-01-02 at commit c3.")
    assert rest == ["1a", "new", r"1b \g<0>"]


def test_machines_are_never_mixed(page):
    write(page, HERE, FIGURES)
    write(page, THERE, {"two": ["new"]})
    header = "The machine: a server. Measured on 2030-01-03 at commit c2."
    assert bodies(page) == [header, UNMEASURED, "new", UNMEASURED]


def test_an_interruption_keeps_the_finished_sections(page):
    with pytest.raises(KeyboardInterrupt):
        write(page, HERE, {"two": ["2"], "one": KeyboardInterrupt()})
    assert bodies(page)[1:] == [UNMEASURED, "2", UNMEASURED]


@pytest.mark.parametrize(
    ("outcome", "failed", "reason"),
    [
        (Missing("a tool"), [], "it needs a tool"),
        (RuntimeError("/a/private/path"), ["one"], "its benchmark failed"),
        (["too few blocks"], ["one"], "its benchmark failed"),
    ],
)
def test_a_section_says_why_it_has_no_figures(page, outcome, failed, reason):
    write(page, HERE, FIGURES)
    assert write(page, THERE, {"one": outcome, "two": ["new"]}) == failed
    said = f"Not measured on this machine: {reason}."
    assert bodies(page)[1:] == [said, "new", said]


@pytest.mark.parametrize("origin", [HERE, THERE])
def test_a_run_that_measures_nothing_loses_nothing(page, origin):
    write(page, HERE, FIGURES)
    before = page.read_text()
    write(page, origin, {"one": Missing("a tool"), "two": RuntimeError()})
    assert page.read_text() == before


def test_the_real_page_has_a_place_for_each_section(root):
    names = re.findall(r"^<!--(\w+)", (root / "docs/figures.md").read_text(), re.M)
    modules = {file.stem for file in root.glob("benchmarks/sections/[a-z]*.py")}
    assert set(names) - {"machine", "end"} == set(SECTIONS) == modules
    assert set(names[1::2]) == {"end"}


def test_summaries():
    assert mean_and_worst({"a": 1.0, "b": 1.5}, times) == "1.25x (1.50x, b)"
    assert mean_and_worst({"a": 0.5, "b": 1.0}, percent, min) == "75% (50%, a)"
    assert (span([12, 2.5], times), span([1, 1.001], times)) == ("2.5x to 12x", "1.00x")
    assert table(["a"], [["b | c"]]) == "| a |\n| --- |\n| b \\| c |"


def test_agreement_weighs_kernels_by_time():
    def result(*kernels):
        place = {"file": "a.c", "name": "f"}
        return {
            "kernels": [
                place | {"line": line, "seconds": seconds, "bound": bound, "bytes": moved}
                for line, (seconds, bound, moved) in enumerate(kernels)
            ]
        }

    truth = (9, "dram", {"l1": 200, "dram": 100})
    estimate = result(
        (1, "dram", {"l1": 100, "dram": 57}),
        (2, "dram", {"l1": 100, "dram": 58}),
        (5, "l1", {"l1": 100}),
        (7, None, {"l1": 100}),
    )
    assert agreement(estimate, result(*[truth] * 4)) == (3 / 8, 1 / 8)


@pytest.mark.parametrize("text", ["", "./a.out\n", "program,size,build,flags,threads,command\na,b"])
def test_a_wrong_file_of_commands_is_refused(text):
    Path("programs.csv").write_text(text)
    with pytest.raises(ValueError, match="programs.csv needs the header program,size"):
        read_programs(Path("programs.csv"))
