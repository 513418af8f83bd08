// Walking down the columns of a C array fetches a line for each element.
#include "race.h"

enum { kRows = 3000, kColumns = 3000 };
static float* a;

VERSION before(float* restrict b) {
  for (int column = 0; column < kColumns; ++column) {
    for (int row = 0; row < kRows; ++row) {
      b[(row * kColumns) + column] += 0.5F * a[(row * kColumns) + column];
    }
  }
}

VERSION after(float* restrict b) {
  for (int row = 0; row < kRows; ++row) {
    for (int column = 0; column < kColumns; ++column) {
      b[(row * kColumns) + column] += 0.5F * a[(row * kColumns) + column];
    }
  }
}

int main(void) {
  a = floats((size_t)kRows * kColumns);
  return race(before, after, (size_t)kRows * kColumns, 2);
}
