"""A patched program behaves as it does alone, whatever it goes on to do."""

# ruff: noqa: F811
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from patching import KNOWN_OPS, PROGRAMS, counted, named, profile, shell  # noqa: F401

HAS_GS_INSTRUCTIONS = "fsgsbase" in Path("/proc/cpuinfo").read_text()


@pytest.fixture(scope="module")
def intrusions(tmp_path_factory):
    path = tmp_path_factory.mktemp("intrusions") / "intrusions"
    shell(f"gcc -O2 -D_GNU_SOURCE -pthread {PROGRAMS}/intrusions.c -o {path}")
    return path


@pytest.mark.parametrize(
    "case",
    [
        "gs",
        "gs unwatched",
        "gs generated",
        "gs generated, then a thread",
        "map over",
        "map beside",
        "map by hint",
        "limit",
        "lock",
        "rewrite",
        "socket",
        "socket unwatched",
        "trace me",
        "trace from a child",
        "trace from a program",
    ],
)
def test_what_it_claims_late_is_its_own(profile, intrusions, case):
    if "generated" in case and not HAS_GS_INSTRUCTIONS:
        pytest.skip("this CPU has no wrgsbase")
    assert profile(intrusions, case)["program"]["exit_status"] == 0


READERS = {
    "all": "extern char __executable_start, etext; SUM(&__executable_start, &etext)",
    "start": "extern char __executable_start[]; return sum_of(__executable_start, 0x1300);",
    "stepped": "char* p = (char*)work; long s = 0; while (size--) s = s * 31 + *p++; return s;",
    "table": "static char* all[] = {(char*)work, 0}; long s = 0; for (int k = 0; all[k]; ++k)"
    " for (int i = 0; i < size; ++i) s = s * 31 + all[k][i]; return s;",
    "function": "SUM((char*)work, (char*)work + 99)",
    "callee": "return sum_of((char*)work, 99);",
    "copy": "char own[99]; memcpy(own, work, size); SUM(own, own + 99)",
    "variable": "static char* volatile start = (char*)work; SUM(start, start + 99)",
    "headers": "dl_iterate_phdr(visit, &size); return size;",
}
CHECKER = """#include <link.h>
#include "heat.h"
#define SUM(from, to) long s = 0; for (char* p = from; p < to; ++p) s = s * 31 + *p; return s;
__attribute__((noipa)) long sum_of(char* from, long size) { SUM(from, from + size) }
int visit(struct dl_phdr_info* file, size_t unused, void* sum) {
  for (const Elf64_Phdr* part = file->dlpi_phdr;; ++part)
    if (part->p_flags & PF_X)
      return *(long*)sum = sum_of((char*)file->dlpi_addr + part->p_vaddr, part->p_memsz), 1;
}
__attribute__((noipa)) long checksum(long size) { READER }
int main() {
  const long before = checksum(99);
  return known_work(100000) != 0 || checksum(99) != before;
}"""


@pytest.mark.parametrize(
    ("reader", "flags"),
    [(reader, "-O2") for reader in READERS]
    + [("function", "-O0"), ("table", "-O0"), ("stepped", "-O0"), ("start", "-O2 -no-pie -fno-pie")]
    + [("callee", "-O2 -static"), ("all", "-O2 -no-pie -fno-pie -s")],
)
def test_code_that_is_read_is_left_as_it_is(profile, reader, flags):
    Path("a.c").write_text(CHECKER.replace("READER", READERS[reader]))
    shell(f"gcc {flags} -fwrapv -D_GNU_SOURCE -I{PROGRAMS} a.c")
    result = profile("./a.out")
    assert result["program"]["exit_status"] == 0
    assert "may read its own code" in result["kernels"][0]["unknown_because"]


def test_a_build_for_gprof_is_counted(profile):
    Path("a.c").write_text('#include "heat.h"\nint main() { return known_work(500000) != 0; }')
    shell(f"gcc -O2 -pg -I{PROGRAMS} a.c")
    assert "its own code" not in (profile("./a.out")["kernels"][0].get("unknown_because") or "")


def test_a_stripped_program_with_leak_sanitizer_linked_in_keeps_its_ptrace(profile):
    Path("a.c").write_text('#include "heat.h"\nint main() { return known_work(30000) != 0; }')
    shell(f"gcc -O2 -fsanitize=address -static-libasan -s -I{PROGRAMS} a.c")
    result = profile("./a.out")
    assert result["program"]["exit_status"] == 0
    assert "LeakSanitizer" in result["warnings"][0]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a privileged program")
@pytest.mark.parametrize(
    ("grant", "shown"),
    [
        ("chmod 4755", "Uid:\t65534\t0\t"),
        ("chmod 4111", "Uid:\t65534\t0\t"),
        ("chmod 2755", "Gid:\t65534\t0\t"),
        ("setcap cap_net_raw+p", "CapPrm:\t0000000000002000"),
    ],
)
def test_a_privileged_program_gets_its_privilege(build, machine, intrusions, grant, shown):
    if not shutil.which(grant.split()[0]):
        pytest.skip("setcap is not installed")
    with tempfile.TemporaryDirectory() as folder:
        for path in [shutil.which("cat"), intrusions, machine()]:
            shutil.copy(path, folder)
        # The checkout may be in a folder that is closed to other users, such as /root.
        shutil.copytree(build / "lib/roofline", f"{folder}/lib/roofline")
        Path(folder, "bin").mkdir()
        roofline = shutil.copy(build / "bin/roofline", f"{folder}/bin")
        shell(f"chmod -R a+rX {folder} && chmod 777 {folder} && {grant} {folder}/cat")

        def output(*words):
            nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
            return subprocess.run([*nobody, *words], cwd=folder, capture_output=True, text=True)

        program = ["./intrusions", "exec", "./cat", "/proc/self/status"]
        if shown not in output(*program).stdout:
            pytest.skip("this system grants no privilege")
        assert shown in output(roofline, "run", "--machine", machine(), "--", *program).stdout


def test_a_detached_grandchild_is_counted(profile, intrusions):
    assert counted(named(profile(intrusions, "detached"), "work")) == KNOWN_OPS


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_service_outlives_roofline_unharmed(build, machine, intrusions, is_killed):
    os.mkfifo("go")
    words = [build / "bin/roofline", "run", "--machine", machine(), "--"]
    # The variable only makes it wait for its copy.
    words += [
        "env",
        "-i",
        "ROOFLINE_PROFILE=1",
        intrusions,
        "detached service",
        *["for ever"] * is_killed,
    ]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as roofline:
        while roofline.stdout.readline() not in ["ready\n", ""]:
            pass
        if is_killed:
            roofline.kill()
        roofline.communicate()
    assert roofline.returncode == (-9 if is_killed else 0)
    go = os.open("go", os.O_RDWR)
    os.write(go, b"!")
    for _ in range(6000):
        if Path("done").exists() and Path("done").read_text():
            break
        time.sleep(0.01)
    os.close(go)
    assert Path("done").read_text() == "tracer 0"
