// The worst case for a profiler: 150 million calls of a one-line function.
#include <stdio.h>

__attribute__((noinline)) double scale(double x) {
  return (x * 1.5) + 1;
}

static double values[1024];

int main(void) {
  for (long i = 0; i < 150L * 1000 * 1000; ++i) {
    values[i % 1024] = scale((double)i);
  }
  printf("calls: checksum %g\n", values[1]);
  return 0;
}
