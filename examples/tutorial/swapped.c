// The two inner loops are swapped, so the innermost one walks along rows.
void product(long n, const float* restrict a, const float* restrict b, float* restrict c) {
  for (long i = 0; i < n; ++i) {
    for (long k = 0; k < n; ++k) {
      for (long j = 0; j < n; ++j) {
        c[(i * n) + j] += a[(i * n) + k] * b[(k * n) + j];
      }
    }
  }
}
