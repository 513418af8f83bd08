"""The second run that `analyze` makes unasked changes nothing outside the program."""

import json
import os
import signal
import socket
import stat
import subprocess
from pathlib import Path

import pytest

PROGRAM = r"""
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>
enum { N = 1 << 16 };
_Alignas(64) double a[N];
__attribute__((noinline)) void scale(long n) { for (long i = 0; i < n; ++i) a[i] = a[i] * 3 + 1; }
void append(const char* path) { FILE* f = fopen(path, "a"); fputc('x', f); fclose(f); }
int main(void) { %s }
"""


@pytest.fixture
def analyze(build, machine):
    """Returns the kernel `scale` and the warnings of a program whose `main` is given."""
    paper = machine()

    def run(body, *options, flags=(), before=(), **popen):
        Path("a.c").write_text(PROGRAM % body)
        words = [build / "bin/roofline", "analyze", "a.c", "--machine", paper, "--format=json"]
        popen.setdefault("stdin", subprocess.DEVNULL)
        done = subprocess.run(
            [*before, *words, "-o", "r.json", *options, "--", "-w", *flags],
            capture_output=True,
            text=True,
            **popen,
        )
        assert done.returncode == 0, done.stderr
        result = json.loads(done.stdout)
        kernel = next(own for own in result["kernels"] if own["name"] == "scale" and own["ops"])
        return kernel, " ".join(result["warnings"])

    return run


def has_its_traffic(kernel):
    """One pass reads the array from DRAM, and the caches of any machine keep what it writes."""
    return kernel["bytes"].get("dram") == 8 << 16


def test_files_are_changed_once_and_the_traffic_is_still_found(analyze):
    Path("doomed").touch()
    Path("link").symlink_to("linked")
    with Path("inherited").open("ab") as inherited, Path("input").open("a+b") as both_ways:
        kernel, _ = analyze(
            f"""scale(N);
            append("log"); append("link");
            system("echo >> by_a_child");
            write({inherited.fileno()}, "x", 1); write(0, "x", 1);
            char name[] = "unique-XXXXXX"; mkstemp(name);
            char folder[] = "folder-XXXXXX"; mkdtemp(folder);
            struct stat old; stat("log", &old); chmod("log", old.st_mode ^ S_IXUSR);
            if (access("kept", F_OK) == 0) remove("kept"); else rename("doomed", "kept");""",
            pass_fds=[inherited.fileno()],
            stdin=both_ways,
        )
    for name in ["log", "linked", "by_a_child", "inherited", "input"]:
        assert Path(name).stat().st_size == 1, name
    assert [len(list(Path().glob(f"{kind}-*"))) for kind in ["unique", "folder"]] == [1, 1]
    assert Path("log").stat().st_mode & stat.S_IXUSR
    assert Path("kept").exists()
    assert has_its_traffic(kernel)


def test_asking_for_the_traffic_repeats_them(analyze):
    kernel, _ = analyze('scale(N); append("log");', "--traffic", "fast")
    assert Path("log").read_text() == "xx"
    assert has_its_traffic(kernel)


def test_it_reads_back_its_scratch_files_and_signals_its_own_processes(analyze):
    kernel, warnings = analyze(
        """long n = 0;
        mkdir("scratch", 0700); chdir("scratch");
        FILE* f = fopen("draft", "wx"); fprintf(f, "%d", N); fclose(f);
        rename("draft", "size");
        fscanf(fopen("./size", "r"), "%ld", &n); remove("size");
        f = tmpfile(); fputs("1", f); rewind(f); if (fgetc(f) != '1') return 3;
        const pid_t child = fork();
        if (child == 0) pause();
        if (kill(child, SIGKILL) != 0 || wait(0) != child) return 4;
        #pragma omp parallel num_threads(2)
        #pragma omp master
        scale(n);""",
        flags=["-fopenmp"],
    )
    assert has_its_traffic(kernel), warnings


def test_a_consumed_input_is_not_lost_nor_guessed(analyze):
    Path("inbox").write_text("65536")
    kernel, warnings = analyze(
        """long n = N / 2; FILE* f = fopen("inbox", "r"); if (f) fscanf(f, "%ld", &n);
        scale(n); fprintf(fopen("outbox", "w"), "%ld", n); remove("inbox");"""
    )
    assert Path("outbox").read_text() == "65536"
    assert kernel["bytes"].get("dram") is None
    assert "the first run changed a file that the program reads" in warnings


def test_an_input_that_is_updated_changes_once_and_gives_no_traffic(analyze):
    Path("mapped").write_bytes(b"\0")
    kernel, warnings = analyze(
        'scale(N); ++*(char*)mmap(0, 1, PROT_WRITE, MAP_SHARED, open("mapped", O_RDWR), 0);'
    )
    assert Path("mapped").read_bytes() == b"\1"
    assert kernel["bytes"].get("dram") is None
    assert "the first run changed a file that the program reads" in warnings


def test_it_may_ask_whether_a_process_exists(analyze):
    kernel, warnings = analyze(f"if (kill({os.getpid()}, 0) == 0) scale(N);")
    assert has_its_traffic(kernel), warnings


def test_a_server_hears_from_it_once(analyze):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind("server")
        kernel, warnings = analyze(
            """scale(N); struct sockaddr_un to = {AF_UNIX, "server"}; int ends[2] = {-1, -1};
            socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
            sendto(ends[0], "pair", 4, 0, (void*)&to, sizeof to);
            const int own = socket(AF_UNIX, SOCK_DGRAM, 0);
            return sendto(own, "own", 3, 0, (void*)&to, sizeof to) < 0;"""
        )
        server.setblocking(False)
        assert [server.recv(9), server.recv(9)] == [b"pair", b"own"]
        with pytest.raises(BlockingIOError):
            server.recv(9)
    assert kernel["bytes"].get("dram") is None
    assert "not allowed to open a socket; --traffic fast" in warnings


def test_a_pipe_is_read_once_and_another_process_is_signalled_once(analyze):
    os.mkfifo("queue")
    queue = os.open("queue", os.O_RDWR | os.O_NONBLOCK)
    os.write(queue, b"ab")
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN])
    try:
        kernel, _ = analyze(
            f"""scale(N); char job; read(open("queue", O_RDONLY), &job, 1);
            kill({os.getpid()}, SIGRTMIN);"""
        )
    finally:
        heard = [signal.sigtimedwait([signal.SIGRTMIN], 0) is not None for _ in range(2)]
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    assert heard == [True, False]
    assert os.read(queue, 9) == b"b"
    assert has_its_traffic(kernel)


def test_where_it_cannot_be_confined_it_is_not_made(analyze, root):
    subprocess.run(["cc", root / "tests/cli/programs/forbid.c", "-o", "forbid"], check=True)
    kernel, warnings = analyze('scale(N); append("log");', before=["./forbid", "seccomp"])
    assert Path("log").read_text() == "x"
    assert kernel["bytes"].get("dram") is None
    assert "cannot confine a second run" in warnings


def test_code_of_other_compilers_gets_its_traffic_under_the_filter(analyze):
    Path("sum.c").write_text("""double sum(const double* a, long n) {
        double s = 0; for (long i = 0; i < n; ++i) s += a[i]; return s; }""")
    subprocess.run(["gcc", "-O2", "-c", "sum.c"], check=True)
    analyze(
        """double sum(const double*, long); scale(N);
        for (int i = 0; i < 20000; ++i) a[0] = sum(a, N) * 0; append("log");""",
        flags=["sum.o"],
    )
    [kernel] = (k for k in json.loads(Path("r.json").read_text())["kernels"] if k["name"] == "sum")
    # Each pass reads the whole array, which no L1 holds.
    assert kernel["bytes"]["l2"] == pytest.approx(kernel["bytes"]["l1"], rel=0.05)
    assert Path("log").read_text() == "x"
