"""A program with far more threads than CPUs is counted too."""

# ruff: noqa: F811
from pathlib import Path

import pytest
from patching import is_known, known_in_a_few_runs, named, profile, shell  # noqa: F401

CROWD = """#include <pthread.h>
pthread_barrier_t start;
void* damp(void* unused) {
  double a[256] = {0};
  pthread_barrier_wait(&start);
  for (long pass = 0; pass < PASSES; ++pass) {
    for (int i = 0; i < 256; ++i) a[i] = a[i] * 0.25 + 3;
    __asm__ volatile("" : : "r"(a) : "memory");
  }
  return unused;
}
int main() {
  pthread_t threads[THREADS];
  pthread_barrier_init(&start, 0, THREADS);
  for (int i = 0; i < THREADS; ++i) pthread_create(threads + i, 0, damp, 0);
  for (int i = 0; i < THREADS; ++i) pthread_join(threads[i], 0);
}"""


@pytest.mark.parametrize(("threads", "passes"), [(300, 50_000), (8, 1_000_000)])
def test_more_threads_than_cpus(profile, threads, passes):
    Path("a.c").write_text(CROWD)
    shell(f"gcc -O2 -pthread -DTHREADS={threads} -DPASSES={passes} a.c")
    assert known_in_a_few_runs(
        lambda: is_known(named(profile("./a.out", compares=False), "damp"), threads * passes * 512)
    )
