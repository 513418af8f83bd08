// Each step of Horner's rule streams both arrays from memory. In blocks, only the first does.
#include "race.h"

enum { kCount = 1 << 25, kSteps = 6, kBlock = 2048 };
static float* x;
static float* coefficients;

VERSION before(float* restrict y) {
  for (int step = 0; step < kSteps; ++step) {
    for (int i = 0; i < kCount; ++i) {
      y[i] = (y[i] * x[i]) + coefficients[step];
    }
  }
}

VERSION after(float* restrict y) {
  for (int start = 0; start < kCount; start += kBlock) {
    for (int step = 0; step < kSteps; ++step) {
      for (int i = start; i < start + kBlock; ++i) {
        y[i] = (y[i] * x[i]) + coefficients[step];
      }
    }
  }
}

int main(void) {
  x = floats(kCount);
  coefficients = floats(kSteps);
  return race(before, after, kCount, 1);
}
