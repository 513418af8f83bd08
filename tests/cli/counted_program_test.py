"""A program built by roofline's compiler runs as it would alone, and lost counts are unknown."""

import json
import os
import resource
import subprocess
from pathlib import Path

import pytest

HEAD = """
#define _GNU_SOURCE
#include <pthread.h>
#include <roofline/annotate.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#define KEPT __attribute__((noinline))
"""
WORK = """
KEPT void* work(void* unused) {
  volatile double x = 1;
  for (int i = 0; i < 1000; ++i) x = x + 1;
  return 0;
}
long mapped_kib(void) {
  long pages = 0;
  fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages);
  return 4 * pages;
}
"""


@pytest.fixture
def compiled(command):
    def compile_(text):
        Path("a.c").write_text(HEAD + text)
        command("cc", "-O2", "-w", "-pthread", "a.c")

    return compile_


@pytest.fixture
def profiled(build, machine):
    """Returns the result and the program's output."""

    def run(*arguments, limits=()):
        words = [build / "bin/roofline", "run", "--no-patch", "--machine", machine()]
        words += ["--verbose", "-o", "r.json", "--", "./a.out", *arguments]
        done = subprocess.run(["prlimit", *limits, *words], capture_output=True, text=True)
        assert Path("r.json").exists(), done.stderr
        return json.loads(Path("r.json").read_text()), done.stdout

    return run


def loop(result, name):
    (kernel,) = (k for k in result["kernels"] if k["name"] == name and k["kind"] == "loop")
    return kernel


def test_its_threads_take_few_addresses_with_or_without_the_profiler(compiled, profiled, build):
    compiled(
        WORK
        + """
        pthread_barrier_t all;
        void* thread(void* unused) {
          work(0); pthread_barrier_wait(&all); pthread_barrier_wait(&all); return 0;
        }
        int main(void) {
          pthread_attr_t small; pthread_attr_init(&small); pthread_attr_setstacksize(&small, 65536);
          pthread_barrier_init(&all, 0, 201);
          printf("%ld\\n", mapped_kib());
          for (int round = 0; round < 3; ++round) {
            pthread_t threads[200];
            for (int i = 0; i < 200; ++i) pthread_create(threads + i, &small, thread, 0);
            pthread_barrier_wait(&all);
            if (round == 2) printf("%ld\\n", mapped_kib());
            pthread_barrier_wait(&all);
            for (int i = 0; i < 200; ++i) pthread_join(threads[i], 0);
          }
        }"""
    )
    subprocess.run(["cc", "-w", "-pthread", "-I", build / "include", "a.c", "-oplain"], check=True)
    plain, alone = (subprocess.check_output([name]) for name in ["./plain", "./a.out"])
    result, watched = profiled()
    assert loop(result, "work")["ops"]["fp64"] == 600 * 1000
    for output in [alone, watched]:
        first, crowded = (
            int(ours) - int(own)
            for ours, own in zip(output.split()[:2], plain.split(), strict=True)
        )
        assert abs(first) < 256
        assert abs(crowded) < 200 * 32


def test_it_can_lock_its_memory_and_limit_its_addresses(compiled, profiled):
    if resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] in range(8 << 20):
        pytest.skip("little memory may be locked")
    compiled(
        WORK
        + """
        int main(void) {
          work(0);
          printf("%d ", mlockall(MCL_CURRENT | MCL_FUTURE));
          printf("%d ", mapped_kib() < 8192);
          munlockall();
          setrlimit(RLIMIT_AS, &(struct rlimit){128 << 20, 128 << 20});
          void* volatile memory = malloc(100 << 20);
          printf("%d\\n", memory != 0);
        }"""
    )
    assert profiled()[1].startswith("0 1 1\n")


def test_a_thread_that_finds_no_address_left_runs_uncounted(compiled, profiled):
    compiled(
        WORK
        + """
        int main(void) {
          static _Alignas(4096) char stack[1 << 20];
          pthread_attr_t own; pthread_attr_init(&own); pthread_attr_setstack(&own, stack, 1 << 20);
          puts("begun");
          setrlimit(RLIMIT_AS, &(struct rlimit){0, 0});
          pthread_t thread;
          return pthread_create(&thread, &own, work, 0) || pthread_join(thread, 0);
        }"""
    )
    subprocess.run(["./a.out"], check=True, capture_output=True)
    result, _ = profiled()
    assert result["program"]["exit_status"] == 0
    assert "counters" in result["partial_reason"]


@pytest.mark.parametrize("limit", ["--fsize=1000000", "--as=500000000", "--nofile=32"])
def test_it_is_counted_under_a_limit_and_after_closing_its_files(compiled, profiled, limit):
    if limit.startswith("--as") and "ROOFLINE_ASAN_RUNTIME" in os.environ:
        pytest.skip("AddressSanitizer reserves terabytes of addresses")
    compiled(
        WORK
        + """
        int main(void) {
          printf("%d\\n", dup(0)); fflush(stdout);
          closefrom(0);
          for (int i = 0; i < 20; ++i) if (fork() == 0) { work(0); sleep(0); _exit(0); }
          while (wait(0) > 0) {}
        }"""
    )
    result, output = profiled(limits=[limit])
    assert output.startswith("3\n")
    assert (loop(result, "work")["ops"]["fp64"], result["partial_reason"]) == (20 * 1000, None)


ENDLESS = """
#include <sys/time.h>
volatile double kept;
volatile double two = 2;
KEPT double twice(double x) { return two * x; }
KEPT void recur(long n) {
  double s = 0;
  for (long i = 0; i < n; ++i) s = STEP;
  kept = s;
}
void* endless(void* unused) { recur(1L << 60); return 0; }
void leave(int signal) { kept = 1; exit(0); }
int main(int count, char** words) {
  if (count > 1) recur(1000);
  ENDING;
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 150000}, 0);
  ROOFLINE_SCOPE("around");
  endless(0);
}"""


@pytest.mark.parametrize("passes_before", [[], ["one"]])
@pytest.mark.parametrize("ending", ["", "signal(SIGVTALRM, leave)"])
def test_a_loop_that_is_never_left_has_unknown_work(compiled, profiled, ending, passes_before):
    compiled(ENDLESS.replace("STEP", "s * 0.5 + 1").replace("ENDING", ending))
    result, output = profiled(*passes_before)
    kernel = loop(result, "recur")
    assert (kernel["ops"], kernel["efficiency"], kernel["cut_short"]) == (None, None, True)
    assert "ended in a loop" in kernel["unknown_because"]
    assert result["regions"][0]["ops"] is None
    assert "too little work" not in output


def test_a_loop_that_calls_counted_code_has_its_counts_so_far(compiled, profiled):
    compiled(ENDLESS.replace("STEP", "twice(s) * 0.25").replace("ENDING", ""))
    result, _ = profiled()
    (callee,) = (k for k in result["kernels"] if k["name"] == "twice")
    assert loop(result, "recur")["ops"]["fp64"] == pytest.approx(callee["ops"]["fp64"], abs=1)


def test_a_region_around_another_threads_endless_loop_has_unknown_work(compiled, profiled):
    ending = """pthread_t thread; pthread_create(&thread, 0, endless, 0);
        clockid_t clock; pthread_getcpuclockid(thread, &clock);
        { ROOFLINE_SCOPE("waits"); clock_nanosleep(clock, 0, &(struct timespec){0, 15e7}, 0); }
        return 0"""
    compiled(ENDLESS.replace("STEP", "s * 0.5 + 1").replace("ENDING", ending))
    result, _ = profiled("one")
    assert loop(result, "recur")["ops"] is None
    assert "another thread" in result["regions"][0]["unknown_because"]
