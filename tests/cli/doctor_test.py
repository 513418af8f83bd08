"""`roofline doctor`. installed_test.py takes tools and parts away from it."""

import re
import subprocess
from pathlib import Path

# Runs its arguments under a seccomp filter that refuses ptrace, as some containers do.
WITHOUT_PTRACE = """
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int count, char** words) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_ptrace, 0, 1),
      BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  struct sock_fprog filter = {4, steps};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) || execv(words[1], words + 1);
}"""


def findings(text):
    rows = (re.fullmatch(r"(\w+) +(.+?)  +(.+)", line).groups() for line in text.splitlines())
    return {subject: (verdict, detail) for verdict, subject, detail in rows}


def test_what_the_tests_need_works_and_it_leaves_nothing(command, build, tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(build / "tests/stand_in"))
    monkeypatch.setenv("STAND_IN_GPUS", "hopper")
    done = command("doctor")
    found = findings(done.stdout)
    for subject in ["installation", "temporary folder", "peak cache", "x86 peaks", "cuda peaks",
                    "C", "C++", "Fortran", "OpenMP", "LTO", "other binaries"]:  # fmt: skip
        assert found[subject][0] == "ok", found[subject]
    assert done.stderr == ""
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["cache", "tmp"]


def test_what_is_optional_gets_a_remedy_and_is_no_failure(build, tmp_path, monkeypatch):
    Path("guard.c").write_text(WITHOUT_PTRACE)
    subprocess.run(["cc", "guard.c", "-o", "guard"], check=True)
    Path("toolkit/bin").mkdir(parents=True)
    for tool in ["nvcc", "ncu"]:
        Path("toolkit/bin", tool).write_text("#!/bin/sh\necho unsupported GNU version >&2; exit 1")
        Path("toolkit/bin", tool).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/toolkit/bin:/usr/bin:/bin")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("ROOFLINE_CACHE_DIR", "guard.c/cache")
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")  # It needs ptrace too.
    found = findings(
        subprocess.check_output(["./guard", build / "bin/roofline", "doctor"], text=True)
    )
    for subject, remedy in [
        ("peak cache", "Not a directory.*ROOFLINE_CACHE_DIR"),
        ("other binaries", "ptrace.*(SYS_PTRACE|sysctl)"),
        ("cuda peaks", "NVIDIA driver"),
        ("nvcc", "unsupported GNU version.*NVCC_CCBIN"),
        ("ncu", "install Nsight Compute"),
    ]:
        assert found[subject][0] == "missing"
        assert re.search(remedy, found[subject][1])


def test_what_is_essential_is_a_failure(command, monkeypatch):
    monkeypatch.setenv("TMPDIR", "gone")
    done = command("doctor", status=1)
    verdict, detail = findings(done.stdout)["temporary folder"]
    assert verdict == "BROKEN"
    assert "set TMPDIR" in detail
    assert "temporary folder" in done.stderr
