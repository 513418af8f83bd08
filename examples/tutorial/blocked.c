// A few rows of b serve every row of c while they are in the cache. n is a multiple of kDepth.
enum { kDepth = 32 };

void product(long n, const float* restrict a, const float* restrict b, float* restrict c) {
  for (long first = 0; first < n; first += kDepth) {
    for (long i = 0; i < n; ++i) {
      for (long k = first; k < first + kDepth; ++k) {
        for (long j = 0; j < n; ++j) {
          c[(i * n) + j] += a[(i * n) + k] * b[(k * n) + j];
        }
      }
    }
  }
}
