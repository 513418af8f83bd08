// A loop that stops at a sentinel stays scalar. With its length known, it is vectorised.
#include "race.h"

enum { kCount = 2048 };
static float* x;

static float series(float v) {
  return 1 + (v * (1 + (v * (0.5F + (v * (0.1667F + (v * (0.0417F + (v * 0.0083F)))))))));
}

VERSION before(float* restrict y) {
  for (int i = 0; x[i] >= 0; ++i) {
    y[i] = series(x[i]);
  }
}

VERSION after(float* restrict y) {
  for (int i = 0; i < kCount; ++i) {
    y[i] = series(x[i]);
  }
}

int main(void) {
  x = floats(kCount + 1);
  x[kCount] = -1;
  return race(before, after, kCount, 20000);
}
