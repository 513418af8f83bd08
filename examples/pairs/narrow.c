// A field that is only ever shown in single precision is computed from doubles.
#include "race.h"

enum { kCount = 1 << 24 };
static double* wide_u;
static double* wide_v;
static float* u;
static float* v;

VERSION before(float* restrict energy) {
  for (int i = 0; i < kCount; ++i) {
    energy[i] = (float)((wide_u[i] * wide_u[i]) + (wide_v[i] * wide_v[i]));
  }
}

VERSION after(float* restrict energy) {
  for (int i = 0; i < kCount; ++i) {
    energy[i] = (u[i] * u[i]) + (v[i] * v[i]);
  }
}

int main(void) {
  u = floats(kCount);
  v = floats(kCount);
  wide_u = malloc(kCount * sizeof(double));
  wide_v = malloc(kCount * sizeof(double));
  if (wide_u == NULL || wide_v == NULL) {
    abort();
  }
  for (int i = 0; i < kCount; ++i) {
    wide_u[i] = u[i];
    wide_v[i] = v[i];
  }
  return race(before, after, kCount, 4);
}
