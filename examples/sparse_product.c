// A sparse matrix times a vector: short inner loops, and gathers that no prefetcher can follow.
#include <stdio.h>
#include <stdlib.h>

enum { kRows = 200 * 1000, kMostPerRow = 16, kPasses = 30 };

static int starts[kRows + 1];
static int columns[kRows * kMostPerRow];
static double values[kRows * kMostPerRow];
static double vectors[2][kRows];

static void multiply(double* restrict y, const double* restrict x) {
  for (int row = 0; row < kRows; ++row) {
    double sum = 0;
    for (int at = starts[row]; at < starts[row + 1]; ++at) {
      sum += values[at] * x[columns[at]];
    }
    y[row] = sum;
  }
}

int main(void) {
  unsigned random = 1;
  for (int row = 0; row < kRows; ++row) {
    const int count = (kMostPerRow / 2) + (row % (kMostPerRow / 2));
    starts[row + 1] = starts[row] + count;
    vectors[0][row] = 1;
    for (int at = starts[row]; at < starts[row + 1]; ++at) {
      random = (random * 1664525U) + 1013904223U;
      columns[at] = (int)((random >> 8U) % kRows);
      values[at] = 1.0 / count;
    }
  }
  for (int pass = 0; pass < kPasses; ++pass) {
    multiply(vectors[(pass + 1) % 2], vectors[pass % 2]);
  }
  printf("sparse_product: checksum %g\n", vectors[kPasses % 2][0]);
  return 0;
}
