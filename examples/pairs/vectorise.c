// A sum may not be reordered unasked, so its loop stays scalar. A pragma allows it.
#include "race.h"

enum { kCount = 2048, kDegree = 16 };
static float* x;

static float series(float v) {
  float sum = 1;
#pragma unroll
  for (int power = 1; power <= kDegree; ++power) {
    sum = (sum * v) + (1.0F / (float)power);
  }
  return sum;
}

VERSION before(float* out) {
  float total = 0;
  for (int i = 0; i < kCount; ++i) {
    total += series(x[i]);
  }
  *out = total;
}

VERSION after(float* out) {
  float total = 0;
#pragma clang loop vectorize_width(8) interleave(disable)
  for (int i = 0; i < kCount; ++i) {
    total += series(x[i]);
  }
  *out = total;
}

int main(void) {
  x = floats(kCount);
  return race(before, after, 1, 5000);
}
