// Prints the best rates of a BLAS library's dgemm and sgemm.
#include <stdio.h>
#include <time.h>

enum { kSide = 1536, kRepeats = 8, kRowMajor = 101, kAsItIs = 111 };

// Declared here, so that linting needs no BLAS headers.
void cblas_dgemm(int, int, int, int, int, int, double, const double*, int, const double*, int,
                 double, double*, int);
void cblas_sgemm(int, int, int, int, int, int, float, const float*, int, const float*, int, float,
                 float*, int);

static double doubles[2][kSide * kSide];
static float floats[2][kSide * kSide];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (1e-9 * (double)time.tv_nsec);
}

int main(void) {
  for (int i = 0; i < kSide * kSide; ++i) {
    doubles[0][i] = floats[0][i] = 1.0F / (float)(1 + (i % 97));
  }
  for (int single = 0; single < 2; ++single) {
    double least = 1e9;
    for (int i = 0; i < kRepeats; ++i) {
      const double start = now();
      if (single) {
        cblas_sgemm(kRowMajor, kAsItIs, kAsItIs, kSide, kSide, kSide, 1, floats[0], kSide,
                    floats[0], kSide, 0, floats[1], kSide);
      } else {
        cblas_dgemm(kRowMajor, kAsItIs, kAsItIs, kSide, kSide, kSide, 1, doubles[0], kSide,
                    doubles[0], kSide, 0, doubles[1], kSide);
      }
      const double taken = now() - start;
      least = taken < least ? taken : least;
    }
    printf("%s %g\n", single ? "fp32" : "fp64", 2.0 * kSide * kSide * kSide / least);
  }
  return 0;
}
