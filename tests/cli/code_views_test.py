"""Time by line, hot loops, trip counts and strides, in a result and through its reports."""

import ctypes
import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest
from patching import PROGRAMS, shell

SOURCE = PROGRAMS / "hot_lines.c"
# The first four letters of the secret, as an instruction holds them.
HUNT = int.from_bytes(b"hunt", "little")
TRACES_OF_SECRET = ["hunt", f"{HUNT:x}", str(HUNT), str(int.from_bytes(b"hunter2h", "little"))]

PTX = f"""
.version 8.0
.target sm_80
.address_size 64
.file 1 "/hunter2/k.cu"
.visible .entry k(.param .u64 data, .param .u32 passes) {{
  .reg .pred %p<2>; .reg .b32 %r<5>; .reg .b64 %rd<4>; .reg .f32 %f<3>;
  ld.param.u64 %rd1, [data];
  ld.param.u32 %r1, [passes];
  mov.u32 %r2, %tid.x;
  mul.wide.u32 %rd2, %r2, 64;
  add.s64 %rd3, %rd1, %rd2;
  mov.u32 %r3, 0;
AGAIN:
  .loc 1 7 3
  ld.global.v2.f32 {{%f1, %f2}}, /* hunter2 */
      [%rd3+40];  // hunter2
  add.f32 %f1, %f1, 0f3F800000;
  lop3.b32 %r4, %r3, {HUNT}, %r2, 234;
  add.s32 %r3, %r3, 1;
  setp.lt.u32 %p1, %r3, %r1;
  @%p1 bra AGAIN;
  ret;
}}
"""


def line_with(text):
    [number] = [i + 1 for i, own in enumerate(SOURCE.read_text().split("\n")) if text in own]
    return number


def loop_in(path, name):
    kernels = json.loads(Path(path).read_text())["kernels"]
    return next(own for own in kernels if own["name"] == name and own["kind"] == "loop")


def shares(kernel):
    return {own["line"]: own["share"] for own in kernel["lines"]}


def has_secret(path):
    return any(trace in Path(path).read_text() for trace in TRACES_OF_SECRET)


def disassembled(program):
    """The mnemonic, as Zydis spells it, and the operands at each address."""
    words = ["objdump", "-d", "-Mintel", "--no-show-raw-insn", program]
    text = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    synonyms = {"jne": "jnz", "je": "jz", "jg": "jnle", "jge": "jnl", "movabs": "mov"}
    found = re.findall(r"^ +([0-9a-f]+):\t(\w+) *(.*)", text, re.MULTILINE)
    return {int(at, 16): (synonyms.get(name, name), rest) for at, name, rest in found}


def stall(process, seconds):
    """Stops its main thread without a signal, as when other programs take the CPUs."""
    seize, interrupt, detach = 0x4206, 0x4207, 17
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(seize, process.pid, None, None) == ptrace(interrupt, process.pid, None, None) == 0
    os.waitpid(process.pid, 0)
    time.sleep(seconds)
    assert ptrace(detach, process.pid, None, None) == 0


def expect_shares_of_divisions(kernel):
    first, second = line_with("by), by), by);"), line_with("0 * sizeof")
    assert 20 <= kernel["line_samples"] <= 500
    # Four standard errors.
    doubt = 4 * (0.75 * 0.25 / kernel["line_samples"]) ** 0.5
    assert shares(kernel)[first] == pytest.approx(0.75, abs=doubt)
    assert shares(kernel)[second] == pytest.approx(0.25, abs=doubt)
    assert 0.9 <= shares(kernel)[first] + shares(kernel)[second] <= 1.00001
    return first, second


@pytest.fixture(params=["gcc -g", "roofline-cc -g"])
def run(request, command, build, machine):
    compiler = request.param if "gcc" in request.param else build / "bin" / request.param
    shell(f"{compiler} -O2 -fopenmp {SOURCE} -lm")

    def loop_of(name, *options):
        outputs = ["-o", "r.json", "-o", "r.html", "--machine", machine(has_caches=True)]
        command("run", *outputs, "--traffic", "off", *options, "--", "./a.out", name)
        return loop_in("r.json", name)

    return loop_of


def test_two_lines_deep_in_a_loop_share_its_time_as_their_divisions_do(run, command):
    kernel = run("long_loop")
    first, second = expect_shares_of_divisions(kernel)
    texts = {own["line"]: own["text"].strip() for own in kernel["lines"]}
    assert texts[second] == 'x = divide_four_times(x, by + (0 * sizeof ""));'
    assert texts[first + 1] == "KEEP(x);"
    assert len(kernel["source"]) == 12
    assert kernel["trips"] == pytest.approx(1000, rel=0.01)
    assert not has_secret("r.json")
    assert not has_secret("r.html")

    loop = kernel["hot_loop"]
    assert (loop["language"], loop["is_loop"], loop["left_out"]) == ("assembly", True, 0)
    assert 0.95 <= loop["share"] <= 1
    assert sum(own["share"] for own in loop["instructions"]) == pytest.approx(loop["share"], 1e-3)
    listed = {int(own["label"], 16): own["text"] for own in loop["instructions"]}
    theirs = disassembled("a.out")
    # Its last instruction leads back to the first, and no other lies between them.
    assert int(theirs[max(listed)][1].split()[0], 16) == min(listed)
    between = {at: own for at, own in theirs.items() if min(listed) <= at <= max(listed)}
    assert {at: text.split()[0] for at, text in listed.items()} == {
        at: name for at, (name, _) in between.items()
    }
    divisions = [own for own in loop["instructions"] if own["text"].startswith("divsd")]
    assert [own["line"] for own in divisions] == 12 * [first] + 4 * [second]
    for own in divisions:
        operands = theirs[int(own["label"], 16)][1]
        assert own["text"] == "divsd " + operands.replace(",", ", ")

    again = json.loads(command("report", "r.json", "--format", "json").stdout)
    assert kernel in again["kernels"]
    grouped = json.loads(command("report", "r.json", "--by", "file", "--format", "json").stdout)
    assert not any(own.keys() & {"lines", "hot_loop"} for own in grouped["kernels"])


def test_the_sample_after_a_stall_of_roofline_does_not_outweigh_the_others(build, machine):
    shell(f"{build}/bin/roofline-cc -g -O2 {SOURCE} -lm")
    words = [build / "bin/roofline", "run", "--machine", machine(), "--traffic", "off", "--"]
    words += ["sh", "-c", "echo; exec ./a.out long_loop long_loop long_loop"]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(0.3)
        stall(process, 0.7)
        process.communicate()
    expect_shares_of_divisions(loop_in("roofline.json", "long_loop"))


def test_the_time_in_the_math_library_goes_to_the_line_that_calls_it(run):
    kernel = run("calls")
    assert 0.9 <= shares(kernel)[line_with("exp(sin(")] <= 1
    calls = [own for own in kernel["hot_loop"]["instructions"] if own["text"].startswith("call")]
    assert [own["text"].split()[-1] for own in calls] == ["<sin>", "<exp>"]
    assert 0.8 <= sum(own["share"] for own in calls) <= 1.00001


def test_an_inlined_function_counts_for_its_call_in_a_parallel_loop_too(run):
    kernel = run("parallel")
    assert 0.8 <= shares(kernel)[line_with("(x, 3), 5)")] <= 1
    assert min(shares(kernel)) >= kernel["line"]


def test_page_faults_count_for_the_line_that_touches_the_page(run):
    assert 0.9 <= shares(run("touches"))[line_with("fresh[512 * i]")] <= 1


def test_strides_are_those_of_the_source_however_the_loop_is_unrolled(run):
    kernel = run("walks")
    found = {(own["bytes"], own["access_bytes"], own["is_store"]) for own in kernel["strides"]}
    assert found == {(8 * 520, 8, False), (4, 4, False), (None, 8, False), (-8, 8, True)}
    assert [own["share"] for own in kernel["strides"]] == pytest.approx(4 * [0.25], abs=0.02)
    assert kernel["trips"] == pytest.approx(300 / 4, abs=1.01)


def test_a_string_in_immediates_is_saved_only_when_that_is_asked_for(run, command):
    kernel = run("writes_text", "--save-text")
    [hidden, *_] = [
        own
        for own in kernel["hot_loop"]["instructions"]
        if f"{HUNT:x}" in own.get("whole_text", "")
    ]
    assert hidden["text"].endswith(", <hidden>")
    assert has_secret("r.html")
    command("report", "r.json", "-o", "safe.json", "-o", "safe.html")
    assert not has_secret("safe.json")
    assert not has_secret("safe.html")

    kernel = run("writes_text")
    assert hidden["text"] in [own["text"] for own in kernel["hot_loop"]["instructions"]]
    assert not has_secret("r.json")
    assert not has_secret("r.html")


def test_analyze_has_lines_with_no_flag_for_them(command, machine):
    options = ["--machine", machine(), "--traffic", "off", "-o", "r.json"]
    command("analyze", SOURCE, *options, "--args", "long_loop")
    found = shares(loop_in("r.json", "long_loop"))
    assert max(found, key=found.get) == line_with("by), by), by);")


def test_code_without_lines_has_its_assembly_and_no_time_by_line(command, machine):
    shell(f"gcc -O2 {SOURCE} -lm")
    command("run", "--machine", machine(), "--traffic", "off", "--", "./a.out", "long_loop")
    kernel = json.loads(Path("roofline.json").read_text())["kernels"][0]
    listed = kernel["hot_loop"]["instructions"]
    assert "lines" not in kernel
    assert {own["line"] for own in listed} == {None}
    assert sum(own["text"].startswith("divsd") for own in listed) == 16


def test_generated_code_is_listed_though_its_process_has_ended(command, machine):
    # divsd xmm0, xmm1; dec rdi; jnz back; ret
    Path("jit.c").write_text(r"""
        #include <string.h>
        #include <sys/mman.h>
        #include <time.h>
        int main(void) {
          char* code = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          memcpy(code, "\xf2\x0f\x5e\xc1\x48\xff\xcf\x75\xf7\xc3", 10);
          mprotect(code, 4096, PROT_READ | PROT_EXEC);
          while (clock() < CLOCKS_PER_SEC / 2) ((double (*)(long, double, double))code)(9999, 3, 1);
        }""")
    shell("gcc -O2 jit.c")
    command("run", "--machine", machine(), "--traffic", "off", "--", "./a.out")
    listed = json.loads(Path("roofline.json").read_text())["kernels"][0]["hot_loop"]["instructions"]
    back = f"jnz {listed[0]['label']}"
    assert [own["text"] for own in listed] == ["divsd xmm0, xmm1", "dec rdi", back]


def test_a_spec_has_its_hot_loop_with_no_shares(command):
    Path("k.c").write_text("double k(long n, double x) { while (n--) x = 3 / x; return x; }")
    args = [
        {"name": "n", "type": "int64", "value": 8000},
        {"name": "x", "type": "fp64", "value": 2},
    ]
    Path("k.yaml").write_text(json.dumps({"source": "k.c", "kernel": "k", "args": args}))
    command("analyze", "k.yaml", "--preset", "quick")
    [kernel] = json.loads(Path("roofline.json").read_text())["kernels"]
    listed = kernel["hot_loop"]["instructions"]
    assert sum("divsd" in own["text"] for own in listed) * kernel["trips"] == 8000
    assert listed[-1]["text"].endswith(listed[0]["label"])
    assert kernel["hot_loop"]["samples"] == 0


def test_a_gpu_kernel_lists_its_hottest_loop_without_comments_and_strings(command):
    Path("k.ptx").write_text(PTX)
    spec = {"source": "k.ptx", "kernel": "k", "launch": {"grid": [2], "block": [32]}}
    spec["args"] = [
        {"name": "data", "type": "fp32", "shape": [512]},
        {"name": "passes", "type": "int32", "value": 50},
    ]
    Path("k.yaml").write_text(json.dumps(spec))
    command("analyze", "k.yaml", "--static", "-o", "r.json", "-o", "r.html")
    [kernel] = json.loads(Path("r.json").read_text())["kernels"]
    loop = kernel["hot_loop"]
    assert [(own["label"], own["text"]) for own in loop["instructions"]] == [
        ("AGAIN", "ld.global.v2.f32 {%f1, %f2}, [%rd3+40]"),
        ("", "add.f32 %f1, %f1, 0f3F800000"),
        ("", "lop3.b32 %r4, %r3, <hidden>, %r2, 234"),
        ("", "add.s32 %r3, %r3, 1"),
        ("", "setp.lt.u32 %p1, %r3, %r1"),
        ("", "@%p1 bra AGAIN"),
    ]
    assert (loop["language"], loop["trips"]) == ("ptx", 50)
    assert {own["line"] for own in loop["instructions"]} == {7}
    # The last branch is not taken.
    assert loop["share"] == pytest.approx((6 * 50 - 1) / (6 * 50 - 1 + 7), abs=1e-6)
    assert kernel["interpreted"]["access_bytes"] == 8
    assert "hunt" not in json.dumps(loop)
    assert str(HUNT) not in Path("r.html").read_text()
    for fact in ("50.0 passes of its hot loop", "64 bits in", "uses 25% of the 32-byte sectors"):
        assert fact in Path("r.html").read_text()

    command("analyze", "k.yaml", "--static", "--save-text", "-o", "whole.json")
    [kernel] = json.loads(Path("whole.json").read_text())["kernels"]
    assert kernel["hot_loop"]["instructions"][2]["whole_text"].endswith(f"{HUNT}, %r2, 234")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"lines": [{"line": 1, "share": 1.5}]}, "'share' must be at most 1"),
        ({"lines": 2 * [{"line": 3, "share": 0}]}, "'line' must be larger"),
        ({"lines": [{"line": i + 1, "share": 0} for i in range(1001)]}, "more than 1000 lines"),
        ({"strides": [{"bytes": -1e30, "access_bytes": 8, "share": 1}]}, "'bytes' must be"),
        ({"hot_loop": {"language": "sass", "share": 1}}, "sass"),
    ],
)
def test_wrong_keys_are_refused_by_name(command, imported, keys, message):
    result = json.loads(Path(imported([{}])).read_text())
    result["kernels"][0] |= keys
    Path("wrong.json").write_text(json.dumps(result))
    assert message in " ".join(command("report", "wrong.json", status=1).stderr.split())
