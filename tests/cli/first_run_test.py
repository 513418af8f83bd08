"""What the default `roofline run` finds: traffic, the facts of loops, calls, and parts of a run."""

# ruff: noqa: F811
import json
import re
import sys
from pathlib import Path

import pytest
from patching import STRETCH, named, profile, shell  # noqa: F401

HEAD = """#include <math.h>
#include <stdio.h>
#include <roofline/annotate.h>
#define APART __attribute__((noinline))
#define KEEP __asm__ volatile("" ::: "memory")
enum { big = 1 << 19, small = 1 << 14, rows = 4096, columns = 64 };
double a[big], b[big], c[big], grid[rows][columns + 8];
APART void triad(int n) { for (int i = 0; i < n; ++i) a[i] = b[i] + 3 * c[i]; KEEP; }
APART void scale(int n) { for (int i = 0; i < n; ++i) a[i] = 3 * b[i]; KEEP; }
"""


@pytest.fixture(params=["gcc", "roofline-cc"])
def compiler(request):
    return request.param


@pytest.fixture
def program(build):
    def compile_text(text, compiler="gcc", flags=""):
        Path("a.c").write_text(HEAD + text)
        path = build / "bin" / compiler if compiler != "gcc" else compiler
        shell(f"{path} -O2 -g -I{build}/include a.c -lm {flags}")
        return "./a.out"

    return compile_text


def loop_in(result, name):
    [kernel] = [own for own in result["kernels"] if (own["name"], own["kind"]) == (name, "loop")]
    return kernel


def changes(kernel):
    return [step["change"] for step in kernel["advice"]]


@pytest.mark.parametrize("flags", ["", "-fopenmp"])
def test_one_run_gives_every_levels_traffic(profile, program, compiler, flags, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    text = """APART void stream(void) {
          #pragma omp parallel for
          for (int j = 0; j < big; ++j) a[j] = b[j] + 3 * c[j];
        }
        int main() {
        for (int i = 0; i < STRETCH * 2000; ++i) { stream(); KEEP; }
        for (int i = 0; i < 150000; ++i) scale(small); }"""
    result = profile(program(text, compiler, f"{flags} -DSTRETCH={STRETCH}"))
    assert result["program"]["traffic_seconds"] is None
    assert 0 < result["program"]["window_seconds"] < result["program"]["seconds"]
    streams = loop_in(result, "stream")
    fits = loop_in(result, "scale")
    for kernel, l2, dram in [(streams, 4 / 3, 4 / 3), (fits, 3 / 2, 0)]:
        for level, ratio in [("l2", l2), ("dram", dram)]:
            miss = abs(kernel["bytes"][level] - ratio * kernel["bytes"]["l1"])
            assert miss <= min(0.1 * kernel["bytes"]["l1"], 3 * kernel["bytes_error"][level])
            assert kernel["origins"][level] == "estimated"
    assert fits["bytes"]["footprint"] == pytest.approx(16 << 14, rel=0.1)
    assert fits["calls"] == pytest.approx(150000, rel=0.05)
    assert "block" not in changes(streams) + changes(fits)


def test_analyze_runs_a_long_program_once(command, machine, build):
    Path("a.c").write_text(f"""{HEAD} #include <time.h>
        int main() {{ while (clock() < 1.5 * CLOCKS_PER_SEC) triad(big); }}""")
    command("analyze", "a.c", "--machine", machine(has_caches=True), "-o", "r.json")
    result = json.loads(Path("r.json").read_text())
    assert result["program"]["traffic_seconds"] is None
    kernel = loop_in(result, "triad")
    assert kernel["bytes"]["dram"] / kernel["bytes"]["l1"] == pytest.approx(4 / 3, rel=0.1)


def test_traffic_off_has_no_windows(profile, program):
    text = "int main() { for (int i = 0; i < 1000; ++i) triad(big); }"
    result = profile(program(text), options=["--traffic", "off"])
    assert result["program"]["window_seconds"] is None
    assert "dram" not in loop_in(result, "triad")["bytes"]


def test_a_column_walk_from_gcc_is_told_to_interchange(profile, program):
    text = """APART void walk(void) {
          for (int j = 0; j < columns; ++j)
            for (int i = 0; i < rows; ++i) grid[i][j] += 1;
        }
        int main() { for (int i = 0; i < 3000; ++i) { walk(); KEEP; } }"""
    kernel = loop_in(profile(program(text, flags="-fno-tree-vectorize")), "walk")
    assert (kernel["line"], kernel["interchange_helps"]) == (HEAD.count("\n") + 2, True)
    assert kernel["trips"] == pytest.approx(4096, rel=0.01)
    assert kernel["calls"] == pytest.approx(3000, rel=0.05)
    assert "interchange" in changes(kernel)


def test_a_brief_loop_that_is_hardly_seen_outside_the_math_library_gets_a_window(profile, program):
    text = """APART void waves(void) {
          for (int i = 0; i < small; ++i) a[i] = 2 * sin(b[i] + i) + 1; }
        int main() { for (int i = 0; i < 4000; ++i) { waves(); KEEP; } }"""
    kernel = loop_in(profile(program(text, "roofline-cc")), "waves")
    assert kernel["bytes"]["l2"] == pytest.approx(24 * 4000 << 14, rel=0.1)
    assert 0.7 < kernel["uncounted_seconds_by_symbol"]["sin"] / kernel["seconds"] < 1.01


def test_a_loop_owns_its_calls_of_the_math_library(profile, program, compiler):
    # Some CPUs show no sample the few cycles between two calls, so now and then it takes hundreds.
    text = """#define DIVIDED(x) (1 / (2 + 1 / (3 + 1 / (4 + 1 / (5 + (x))))))
        APART void waves(void) {
          for (int i = 0; i < small; ++i) {
            const double x = sin(b[i] + i);
            a[i] = i % 64 == 0 ? DIVIDED(DIVIDED(DIVIDED(DIVIDED(x)))) : 2 * x + 1;
          } }
        int main() { for (int i = 0; i < 8000; ++i) { waves(); KEEP; } }"""
    result = profile(program(text, compiler))
    kernel = loop_in(result, "waves")
    assert kernel["math_calls"]["sin"] == pytest.approx(8000 << 14, rel=0.1)
    assert 0.5 < kernel["uncounted_seconds_by_symbol"]["sin"] / kernel["seconds"] < 0.99
    assert 0.85 < kernel["seconds"] / result["program"]["seconds"] < 1.01
    assert kernel["bound"] in ["l1", "l2"]
    assert kernel["bytes"]["l2"] == pytest.approx(24 * 8000 << 14, rel=0.1)


def test_a_loop_owns_the_small_functions_that_it_calls(profile, program, compiler):
    text = """APART double cubic(double x) { return ((2 * x + 3) * x + 5) * x + 7; }
        APART void apply(void) { for (int i = 0; i < small; ++i) a[i] = 3 * cubic(b[i]) + c[i]; }
        int main() { for (int i = 0; i < 15000; ++i) { apply(); KEEP; } }"""
    result = profile(program(text, compiler))
    assert "cubic" not in [kernel["name"] for kernel in result["kernels"]]
    assert not [node for node in result["call_tree"] if "roofline" in node["name"]]
    assert loop_in(result, "apply")["ops"]["fp64"] == pytest.approx(8 * 15000 << 14, rel=0.1)


def test_the_call_tree_has_inclusive_time_and_work(profile, program, compiler):
    text = """APART void thrice(void) { for (int i = 0; i < 300; ++i) triad(small); KEEP; }
        APART void once(void) { for (int i = 0; i < 100; ++i) triad(small); KEEP; }
        APART void both(void) { thrice(); once(); KEEP; }
        int main() { for (int i = 0; i < 500; ++i) both(); }"""
    result = profile(program(text, compiler))
    nodes = {node["name"]: node for node in result["call_tree"]}
    assert [nodes[name]["depth"] for name in ["main", "both", "thrice", "once"]] == [0, 1, 2, 2]
    assert nodes["main"]["ops"] == pytest.approx(2 * 200_000 << 14, rel=0.05)
    assert nodes["main"]["seconds"] == pytest.approx(result["program"]["seconds"], rel=0.1)
    for key in ["seconds", "ops"]:
        assert nodes["thrice"][key] / nodes["main"][key] == pytest.approx(0.75, abs=0.15)
    assert ". both" in result["text"]


def test_waiting_in_openmp_is_no_kernel(profile, program, monkeypatch):
    monkeypatch.setenv("OMP_WAIT_POLICY", "active")
    text = """int main() {
        #pragma omp parallel num_threads(2)
        for (int i = 0; i < 20000; ++i) {
          #pragma omp master
          triad(small);
          #pragma omp barrier
        } }"""
    result = profile(program(text, flags="-fopenmp"))
    assert not [kernel for kernel in result["kernels"] if "gomp" in (kernel["file"] or "")]
    assert 0.5 < result["program"]["waiting_seconds"] / result["program"]["seconds"] <= 2


def test_an_interpreter_is_one_row(profile):
    script = "d = {}\nfor i in range(4_000_000): d[str(i % 5000)] = [i, i * 0.5]"
    result = profile(sys.executable, "-c", script)
    assert not [kernel for kernel in result["kernels"] if "Py" in kernel["name"]]
    share = named(result, "[python interpreter]")["seconds"] / result["program"]["seconds"]
    assert 0.7 < share <= 1.01


def test_the_program_marks_the_part_that_matters(profile, program, compiler):
    text = """int main() {
        for (int i = 0; i < 30000; ++i) { scale(small); triad(small); }
        roofline_start();
        for (int i = 0; i < 50000; ++i) triad(small);
        roofline_stop();
        for (int i = 0; i < 30000; ++i) { scale(small); triad(small); }
        puts("done"); }"""
    result = profile(program(text, compiler))
    assert not result["partial"]
    assert "scale" not in [kernel["name"] for kernel in result["kernels"]]
    kernel = loop_in(result, "triad")
    assert kernel["ops"]["fp64"] == pytest.approx(2 * 50000 << 14, rel=0.02 * (compiler == "gcc"))
    assert kernel["seconds"] == pytest.approx(result["program"]["seconds"], rel=0.1)


def test_the_clock_marks_the_part_that_matters(profile, program, compiler):
    text = """#include <time.h>
        double now(void) {
          struct timespec t; timespec_get(&t, TIME_UTC); return t.tv_sec + t.tv_nsec / 1e9; }
        int main() {
        const double start = now();
        while (now() < start + 0.3) scale(big);
        while (now() < start + 1.6) triad(big);
        while (now() < start + 1.8) scale(big); }"""
    binary = program(text, compiler)
    result = profile(binary, options=["--after", "0.6", "--for", "0.5"])
    assert "scale" not in [kernel["name"] for kernel in result["kernels"]]
    assert loop_in(result, "triad")["ops"]["fp64"] / loop_in(result, "triad")[
        "calls"
    ] == pytest.approx(2 << 19, rel=0.05)
    [warning] = profile(binary, options=["--after", "60"], compares=False)["warnings"]
    assert "over before the time of --after" in warning


def test_threads_that_wait_for_a_cpu_are_reported(profile, program, compiler):
    text = """#include <pthread.h>
        void* work(void* none) { for (int i = 0; i < 20000; ++i) triad(small); return none; }
        int main() {
        pthread_t threads[4];
        for (int i = 0; i < 4; ++i) pthread_create(threads + i, 0, work, 0);
        for (int i = 0; i < 4; ++i) pthread_join(threads[i], 0); }"""
    binary = program(text, compiler, "-pthread")
    warnings = profile(binary, options=["--threads=1", "--traffic=off"])["warnings"]
    [percent] = re.findall(r"waited for a CPU for (\d+)%", " ".join(warnings))
    # Three of the four wait at any moment, and other programs can only add to that.
    assert 70 <= int(percent) < 95


def test_sampling_goes_on_after_signals_have_used_up_its_stops(profile, program):
    text = """#include <signal.h>
        void ignore(int number) {}
        int main() {
        signal(SIGTRAP, ignore);
        for (int i = 0; i < 5000; ++i) { for (volatile int j = 0; j < 20; ++j); __asm__("int3"); }
        for (int i = 0; i < 100000; ++i) triad(small); }"""
    kernel = loop_in(profile(program(text)), "triad")
    assert kernel["ops"]["fp64"] == pytest.approx(2 * 100000 << 14, rel=0.1)
