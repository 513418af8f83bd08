// Three kernels that would land above a roof made of FMAs and STREAM's patterns alone.
#include <stdio.h>
#include <stdlib.h>

enum { kSteps = 20 * 1000 * 1000, kLength = 24 * 1000 * 1000, kChains = 6 };

typedef double Doubles __attribute__((vector_size(32)));
typedef float Floats __attribute__((vector_size(32)));

// Zen has pipes for adds beside those for FMAs, and this keeps both busy.
static double fma_and_add(double step) {
  Doubles products[kChains];
  Doubles sums[kChains];
  for (int i = 0; i < kChains; ++i) {
    products[i] = sums[i] = (Doubles){0} + (step + i);
  }
  for (long pass = 0; pass < kSteps; ++pass) {
    for (int i = 0; i < kChains; ++i) {
      products[i] = (products[i] * step) + step;
      sums[i] += step;
    }
  }
  Doubles total = {0};
  for (int i = 0; i < kChains; ++i) {
    total += products[i] + sums[i];
  }
  return total[0] + total[1] + total[2] + total[3];
}

// The same, with the FMAs in fp32: the two dtypes do not take turns.
static double two_dtypes(double step) {
  Floats products[kChains];
  Doubles sums[kChains];
  for (int i = 0; i < kChains; ++i) {
    products[i] = (Floats){0} + (float)(step + i);
    sums[i] = (Doubles){0} + (step + i);
  }
  for (long pass = 0; pass < kSteps; ++pass) {
    for (int i = 0; i < kChains; ++i) {
      products[i] = (products[i] * (float)step) + (float)step;
      sums[i] += step;
    }
  }
  double total = 0;
  for (int i = 0; i < kChains; ++i) {
    for (int lane = 0; lane < 8; ++lane) {
      total += products[i][lane] + sums[i][lane % 4];
    }
  }
  return total;
}

// Its stores hit lines that it has just read, so it pays for no write-allocates.
static void update(double* values, double step) {
  for (long i = 0; i < kLength; ++i) {
    values[i] += step;
  }
}

int main(int argc, char** argv) {
  const double step = argc > 1 ? strtod(argv[1], NULL) : 0.5;
  static double values[kLength];
  for (long i = 0; i < kLength; ++i) {
    values[i] = step;
  }
  for (int pass = 0; pass < 5; ++pass) {
    update(values, step);
    __asm__ volatile("" : : "r"(values) : "memory");
  }
  printf("own_roofs: checksums %g %g %g\n", fma_and_add(step), two_dtypes(step), values[0]);
  return 0;
}
