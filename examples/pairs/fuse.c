// One loop writes an array to memory that the next one reads back. Fused, they need none.
#include "race.h"

enum { kCount = 1 << 24 };
static float* x;
static float* y;
static float* difference;

VERSION before(float* restrict error) {
  for (int i = 0; i < kCount; ++i) {
    difference[i] = x[i] - (0.5F * y[i]);
  }
  for (int i = 0; i < kCount; ++i) {
    error[i] = difference[i] * difference[i];
  }
}

VERSION after(float* restrict error) {
  for (int i = 0; i < kCount; ++i) {
    const float own = x[i] - (0.5F * y[i]);
    error[i] = own * own;
  }
}

int main(void) {
  x = floats(kCount);
  y = floats(kCount);
  difference = floats(kCount);
  return race(before, after, kCount, 4);
}
