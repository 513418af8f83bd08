"""`roofline run` on programs that our compilers did not build."""

# ruff: noqa: F811
import json
import os
import sys
from pathlib import Path

import pytest
from patching import KNOWN_OPS, PROGRAMS, STRETCH, counted, named, profile, shell  # noqa: F401


@pytest.fixture(scope="module")
def hazards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hazards")
    build = f"gcc -O2 -D_GNU_SOURCE -pthread {PROGRAMS}/hazards.c -o {folder}"
    shell(f"{build}/usual && {build}/lines -g && {build}/static -static -s 2>/dev/null")
    shell(f"gcc -O2 -D_GNU_SOURCE -pthread {PROGRAMS}/rewriting.c -o {folder}/rewriting")
    shell(f"gcc {PROGRAMS}/forbid.c -o {folder}/forbid")
    return folder


@pytest.mark.parametrize(
    ("case", "ops"),
    [("plain", KNOWN_OPS), ("threads", KNOWN_OPS), ("processes", 2 * KNOWN_OPS)],
)
def test_what_runs_in_the_copy_is_counted_exactly(profile, hazards, case, ops):
    result = profile(hazards / "usual", case)
    kernel = named(result, "work")
    assert counted(kernel) == ops
    assert kernel["origins"]["ops"] == "estimated"
    assert kernel["file"].endswith("usual")
    assert not result["partial"]
    assert "estimated from its machine code" in result["text"]


def test_a_static_and_stripped_program_is_named_by_offset(profile, hazards):
    kernel = profile(hazards / "static", "plain")["kernels"][0]
    assert kernel["name"].startswith("static+0x4")
    assert counted(kernel) == KNOWN_OPS


def test_lines_tell_the_loops_of_a_function_apart(profile, hazards):
    result = profile(hazards / "lines", "plain", options=["--traffic", "fast"])
    [kernel] = [own for own in result["kernels"] if (own["ops"] or {}).get("fp64")]
    assert (kernel["name"], kernel["kind"]) == ("work", "loop")
    assert "wide != NULL" in kernel["source"][0]
    assert list(kernel["ops"]) == ["fp64"]
    assert kernel["bytes"]["l1"] == pytest.approx(4 * kernel["ops"]["fp64"])
    assert kernel["chained_steps"][0]["count"] == pytest.approx(kernel["ops"]["fp64"] / 2)


@pytest.mark.parametrize("folder", [".", ".debug"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_lines_come_from_a_separate_debug_file_of_the_same_build(profile, folder, build_id):
    def build(passes):
        Path("a.c").write_text(
            f'#include "heat.h"\nint main() {{ return known_work({passes}) != 0; }}'
        )
        shell(f"gcc -O2 -g -Wl,--build-id={build_id} -I{PROGRAMS} a.c")

    link = f"objcopy --strip-all --add-gnu-debuglink={folder}/a.debug a.out"
    build(100_000)
    shell(f"mkdir -p {folder} && objcopy --only-keep-debug a.out {folder}/a.debug && {link}")
    kernel = profile("./a.out")["kernels"][0]
    assert (kernel["name"], kernel["kind"], Path(kernel["file"]).name) == ("work", "loop", "heat.h")
    shell(f"mv {folder}/a.debug earlier.debug")
    build(100_001)
    shell(f"objcopy --only-keep-debug a.out {folder}/a.debug && {link}")
    shell(f"mv earlier.debug {folder}/a.debug")
    assert profile("./a.out")["kernels"][0]["name"].startswith("a.out+0x")


def test_signal_handlers_see_the_original_code(profile, hazards):
    kernel = named(profile(hazards / "usual", "signals"), "work")
    # The pass that a signal interrupts may count twice, and 500 come each second.
    assert 0 <= round(kernel["ops"]["fp64"] * kernel["counted_share"]) - KNOWN_OPS - 200 < 20_000


def test_a_crash_keeps_its_signal_and_the_counts(profile, hazards):
    result = profile(hazards / "usual", "crash")
    assert "SIGSEGV" in result["partial_reason"]
    kernel = named(result, "work")
    # It reads on to the end of its variables, which are 36 MiB at most.
    assert KNOWN_OPS <= kernel["ops"]["fp64"] * kernel["counted_share"] <= KNOWN_OPS + 1e7


def test_stops_do_not_cut_system_calls_short(profile, hazards):
    assert profile(hazards / "usual", "calls")["text"].startswith(f"{80 << 22}\n")


@pytest.mark.parametrize("case", ["transfers", "timeouts", "undumpable"])
def test_being_traced_does_not_show(profile, hazards, case):
    # Root could open the memory of any process.
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    assert profile(hazards / "usual", case, under=powerless)["program"]["exit_status"] == 0


def test_a_filter_that_comes_after_the_copy_is_heeded(profile, hazards):
    result = profile(hazards / "usual", "filtered")
    assert result["program"]["exit_status"] == 0
    assert any("filters its own system calls" in warning for warning in result["warnings"])


@pytest.mark.parametrize("case", ["sharing", "unpatched sharing"])
def test_processes_that_share_their_memory_are_left_alone(profile, hazards, case):
    result = profile(hazards / "usual", case)
    assert result["program"]["exit_status"] == 0
    assert any("shares its memory" in warning for warning in result["warnings"])


def test_a_library_can_give_way_to_another(profile, hazards):
    for name, sign in [("adds", "+"), ("subtracts", "-")]:
        Path("l.c").write_text(
            "double in_library(void* unused, float* a, long n) {"
            f"float s = 0; for (long i = 0; i < n; ++i) s {sign}= a[i]; return s; }}"
        )
        shell(f"gcc -O2 -shared -fPIC l.c -o {name}.so")
    assert profile(hazards / "usual", "libraries")["text"].startswith("1000\n-1000\n" * 2)


def test_generated_code_is_named_counted_and_may_be_rewritten(profile, hazards):
    result = profile(hazards / "usual", "generated")
    assert result["text"].startswith("1000\n-1000\n1000\n")
    kernel = named(result, "made at run time")
    # A round's last call or two of heating up may be counted too.
    assert 3e8 <= kernel["ops"]["fp32"] * kernel["counted_share"] <= 3.001e8


@pytest.mark.parametrize("way", ["store", "first", "read", "readv", "thread", "fork", "protect"])
def test_writable_code_is_counted_and_a_rewrite_is_noticed(profile, hazards, way):
    result = profile(hazards / "rewriting", way)
    assert result["text"].startswith("1000\n-1000\n1000\n" if way != "first" else "1000\n")
    kernels = [own for own in result["kernels"] if own["name"].startswith("call_often [JIT]")]
    assert sum(own["ops"]["fp32"] for own in kernels) == pytest.approx(9e8, rel=0.1)


def test_writable_code_is_given_back_while_the_program_sleeps(profile, hazards):
    result = profile(hazards / "rewriting", "sleep", options=["--for", "0.8"])
    assert result["text"].startswith("1000\n-1000\n1000\n")


def test_code_that_could_change_unseen_is_listed_with_its_time(profile, hazards):
    result = profile(hazards / "usual", "shared")
    kernel = named(result, "made at run time")
    assert kernel["ops"] is None
    assert 0 < kernel["seconds"] <= result["program"]["seconds"]
    assert "its memory is shared" in kernel["unknown_because"]


def test_exceptions_pass_through_hot_code(profile):
    Path("a.cpp").write_text("""#include <cstdio>
        #include <vector>
        namespace grid {
        struct Guard { long* n; ~Guard() { ++*n; } };
        [[gnu::noinline]] void check(double x) { if (x > 2500) throw x; }
        template <class T> [[gnu::noinline]] T sum(std::vector<T>& a, long* n) {
          Guard guard{n};
          T s = 0;
          for (;;) { for (T x : a) s += x; check(s); }
        } }
        int main() {
          std::vector<double> a(100, 0.01); long n = 0; double total = 0;
          for (int i = 0; i < 1500; ++i) try { grid::sum(a, &n); } catch (double x) { total += x; }
          std::printf("%ld %.17g\\n", n, total);
        }""")
    shell("g++ -O2 a.cpp")
    kernel = named(profile("./a.out"), "grid::sum<double>")
    assert kernel["ops"]["fp64"] == pytest.approx(1500 * 2500 * 100, rel=0.2)


def test_a_strict_system_is_told_what_to_allow(profile, hazards, monkeypatch):
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")  # It needs ptrace too.
    program = [hazards / "usual", "unpatched"]
    result = profile(*program, under=[hazards / "forbid", "ptrace"])
    assert "--cap-add=SYS_PTRACE" in result["warnings"][0]
    assert result["kernels"] == []
    kernel = named(profile(*program, under=[hazards / "forbid", "execmem"]), "work")
    assert "refused executable memory" in kernel["unknown_because"]
    kernel = named(profile(hazards / "forbid", "execmem", *program), "work")
    assert "filters its own system calls" in kernel["unknown_because"]


def test_no_patch_leaves_it_alone(profile, hazards):
    result = profile(hazards / "usual", "unpatched", options=["--no-patch"])
    assert (result["kernels"], result["warnings"]) == ([], [])


# The loader runs this before it maps the program's libraries.
SLOW_LOADER = """#include <time.h>
unsigned la_version(unsigned version) {
  struct timespec start, now;
  clock_gettime(CLOCK_MONOTONIC, &start);
  do clock_gettime(CLOCK_MONOTONIC, &now);
  while ((now.tv_sec - start.tv_sec) * 1e9 + now.tv_nsec - start.tv_nsec < 30e6);
  return version;
}"""


@pytest.mark.parametrize("flags", ["", "-Wl,--audit=./slow.so"])
def test_leak_sanitizer_keeps_its_ptrace(profile, flags):
    Path("slow.c").write_text(SLOW_LOADER)
    shell("gcc -O2 -shared -fPIC slow.c -o slow.so")
    shell(f"gcc -O2 -D_GNU_SOURCE -fsanitize=address {flags} {PROGRAMS}/hazards.c")
    assert "LeakSanitizer" in profile("./a.out", "unpatched")["warnings"][0]


def test_our_compilers_code_is_not_counted_twice(profile, build):
    loop = "(float* a) { for (int i = 0; i < 4000; ++i) a[i] = a[i] * 0.5f + 1; }"
    Path("theirs.c").write_text("void theirs" + loop)
    Path("tiny.c").write_text("float tiny(float x) { return x * 0.5f + 1; }")
    Path("main.c").write_text(f"""#include <math.h>
        void theirs(float*); float tiny(float); float a[4000];
        __attribute__((noinline)) void ours{loop}
        int main() {{
          for (int i = 0; i < 300000; ++i) ours(a), theirs(a);
          for (int i = 0; i < 30000000; ++i) a[0] = tiny(a[0]);
          for (int i = 0; i < 10000000; ++i) a[1] = cosf(a[1]);
        }}""")
    shell(f"gcc -O2 -c theirs.c && {build}/bin/roofline cc -O2 main.c tiny.c theirs.o -lm")
    result = profile("./a.out", options=["--traffic", "fast"])
    estimated = [own["name"] for own in result["kernels"] if "counted_share" in own]
    assert estimated == ["theirs"]
    assert named(result, "theirs")["ops"]["fp32"] == pytest.approx(2.4e9, rel=0.05)
    assert named(result, "ours")["ops"]["fp32"] == 2.4e9
    assert named(result, "tiny")["ops"]["fp32"] == 6e7
    assert sum(own["seconds"] or 0 for own in result["kernels"]) <= result["program"]["seconds"]
    assert "cosf" in result["program"]["uncounted_seconds_by_symbol"]


def test_the_traffic_of_a_copy_is_simulated(machine, build):
    machine(has_caches=True).rename("m.json")
    Path("a.c").write_text("""enum { n = 1 << 19 }; double a[n], b[n], c[n];
        __attribute__((noipa)) void triad() { for (int i = 0; i < n; ++i) a[i] = b[i] + 3 * c[i]; }
        int main() { for (int i = 0; i < 1500; ++i) triad(); }""")
    shell(f"gcc -O2 a.c && {build}/bin/roofline run --machine m.json --traffic fast -- ./a.out")
    kernel = named(json.loads(Path("roofline.json").read_text()), "triad")
    assert kernel["bytes"]["dram"] / kernel["bytes"]["l1"] == pytest.approx(4 / 3, rel=0.01)
    assert kernel["bytes"]["footprint"] == pytest.approx(24 << 19, rel=0.01)


@pytest.mark.parametrize(("dtype", "threads"), [("fp64", 1), ("fp32", 2)])
def test_numpys_product_has_its_closed_form(profile, dtype, threads):
    threads = min(threads, len(os.sched_getaffinity(0)))
    products = STRETCH * 6 * threads**2
    script = f"import numpy\na = numpy.ones((2000, 2000), 'float{dtype[2:]}')\n"
    script += f"for _ in range({products}): a @ a"
    result = profile(
        sys.executable, "-c", script, options=["--threads", str(threads)], compares=False
    )
    kernel = max(result["kernels"], key=lambda own: (own["ops"] or {}).get(dtype, 0))
    assert "gemm" in kernel["name"]
    assert kernel["threads"] == threads
    assert kernel["ops"][dtype] == pytest.approx(products * 2 * 2000**3, rel=0.02)


def test_a_numba_kernel_is_placed(profile):
    script = """import numba, numpy
@numba.njit
def damp(a, times):
    for _ in range(times):
        for i in range(a.size):
            a[i] = a[i] * 0.5 + 1
damp(numpy.ones(2048), 4_000_000)"""
    result = profile(sys.executable, "-c", script, compares=False)
    kernel = max(result["kernels"], key=lambda own: (own["ops"] or {}).get("fp64", 0))
    assert kernel["name"].startswith("[JIT]+0x")
    assert kernel["ops"]["fp64"] == pytest.approx(2 * 2048 * 4e6, rel=0.05)
    assert kernel["min_seconds"] == max(kernel["terms"].values())
