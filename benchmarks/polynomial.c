// A compute-bound program whose time grows with its argument, for gate.py.
#include <stdlib.h>

enum { kCount = 1024, kDegree = 24 };

float values[kCount];

int main(int count, char** words) {
  const long passes = count > 1 ? strtol(words[1], NULL, 10) : 1;
  for (long pass = 0; pass < passes; ++pass) {
    for (int i = 0; i < kCount; ++i) {
      float sum = 0.25F;
      for (int power = 0; power < kDegree; ++power) {
        sum = (sum * values[i]) + 0.125F;
      }
      values[i] = sum;
    }
  }
  return 0;
}
