// A sum with one accumulator waits for each multiply-add. Eight accumulators overlap them.
#include "race.h"

typedef float Vector __attribute__((vector_size(32)));

enum { kVectors = 768, kSums = 8 };
static const Vector* x;

VERSION before(float* out) {
  Vector sum = {0};
  for (int i = 0; i < kVectors; ++i) {
    sum += x[i] * x[i];
  }
  *(Vector*)out = sum;
}

VERSION after(float* out) {
  Vector sums[kSums] = {0};
  for (int i = 0; i < kVectors; i += kSums) {
    for (int k = 0; k < kSums; ++k) {
      sums[k] += x[i + k] * x[i + k];
    }
  }
  *(Vector*)out = sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7];
}

int main(void) {
  x = (const Vector*)floats((size_t)kVectors * 8);
  return race(before, after, 8, 50000);
}
