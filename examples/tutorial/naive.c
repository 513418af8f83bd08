// c += a * b for square matrices, as a textbook writes it.
void product(long n, const float* restrict a, const float* restrict b, float* restrict c) {
  for (long i = 0; i < n; ++i) {
    for (long j = 0; j < n; ++j) {
      for (long k = 0; k < n; ++k) {
        c[(i * n) + j] += a[(i * n) + k] * b[(k * n) + j];
      }
    }
  }
}
