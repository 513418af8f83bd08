// Kernels whose work has a closed form in n, the first argument. counting_test.cpp has the forms.
// They are not static, so that each is compiled for any n and any data.
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noinline))
#define R restrict

KERNEL void triad(double* R a, const double* R b, const double* R c, double s, long n) {
  for (long i = 0; i < n; ++i) {
    a[i] = b[i] + s * c[i];
  }
}
KERNEL void saxpy(float* R y, const float* R x, float a, int n) {
  for (int i = 0; i < n; ++i) {
    y[i] += a * x[i];
  }
}
KERNEL void copy(double* R a, const double* R b, long n) {
  for (long i = 0; i < n; ++i) {
    a[i] = b[i];
  }
}
KERNEL void clear(double* a, long n) {
  for (long i = 0; i < n; ++i) {
    a[i] = 0;
  }
}
KERNEL void shift_down(double* a, long n) {
  memmove(a, a + 1, n * sizeof *a);
}
KERNEL double dot(const double* a, const double* b, long n) {
  double sum = 0;
  for (long i = 0; i < n; ++i) {
    sum += a[i] * b[i];
  }
  return sum;
}
KERNEL void divide(float* R a, const float* R b, const float* R c, long n) {
  for (long i = 0; i < n; ++i) {
    a[i] = b[i] / c[i];
  }
}
KERNEL void roots(double* R a, const double* R b, long n) {
  for (long i = 0; i < n; ++i) {
    a[i] = sqrt(b[i]);
  }
}
KERNEL void horner(double* R a, const double* R b, long n) {
  for (long i = 0; i < n; ++i) {
    const double x = b[i];
    a[i] = ((0.3 * x + 0.7) * x + 1.1) * x + 1.3;
  }
}
KERNEL void mixed(double* R a, const float* R b, long n) {
  for (long i = 0; i < n; ++i) {
    a[i] = (double)(b[i] * 3.0F) + 0.1;
  }
}
KERNEL void signs(double* R a, const double* R b, long n) {
  for (long i = 0; i < n; ++i) {
    a[i] = -fabs(b[i]);
  }
}
KERNEL void exponentials(double* R a, const double* R b, long n) {
  for (long i = 0; i < n; ++i) {
    a[i] = 3 * exp(b[i]);
  }
}
KERNEL void product(double* R c, const double* R a, const double* R b, long m) {
  for (long i = 0; i < m; ++i) {
    for (long j = 0; j < m; ++j) {
      double sum = 0;
      for (long k = 0; k < m; ++k) {
        sum += a[i * m + k] * b[k * m + j];
      }
      c[i * m + j] = sum;
    }
  }
}
KERNEL void triangle(double* R a, long m) {
  for (long i = 0; i < m; ++i) {
    for (long j = 0; j <= i; ++j) {
      a[i * m + j] *= 1.5;
    }
  }
}
KERNEL void rows_apart(float* R out, const float* R in, long m) {
  for (long y = 1; y < m - 1; ++y) {
    for (long x = 0; x < m; ++x) {
      out[y * m + x] = (in[(y - 1) * m + x] + in[y * m + x] + in[(y + 1) * m + x]) * 0.3F;
    }
  }
}
KERNEL void gather(double* R a, const double* R b, const int* R index, long n) {
  for (long i = 0; i < n; ++i) {
    a[i] = 3 * b[index[i] + 1];
  }
}
// Vectorised, these become masked loads and stores.
KERNEL void masked_copy(float* R a, const float* R b, const int* R flag, long n) {
  for (long i = 0; i < n; ++i) {
    if (flag[i]) {
      a[i] = b[i];
    }
  }
}
KERNEL void masked_scatter(double* R a, const int* R index, const int* R flag, long n) {
  for (long i = 0; i < n; ++i) {
    if (flag[i]) {
      a[index[i]] = 2.5;
    }
  }
}
KERNEL double until_negative(const double* a) {
  double sum = 0;
  double value = *a;
  while (value >= 0) {
    sum += value;
    value = *++a;
  }
  return sum;
}
KERNEL void add_integers(int32_t* R a, const int32_t* R b, const int32_t* R c, long n) {
  for (long i = 0; i < n; ++i) {
    a[i] = b[i] + c[i];
  }
}
KERNEL void count_up(int32_t* R a, int n) {
  for (int i = 0; i < n; ++i) {
    a[i] = 3 * i + 1;
  }
}
KERNEL int32_t dot_int8(const int8_t* a, const int8_t* b, long n) {
  int32_t sum = 0;
  for (long i = 0; i < n; ++i) {
    sum += a[i] * b[i];
  }
  return sum;
}
KERNEL uint64_t generator(long n) {
  uint64_t state = 7;
#pragma clang loop unroll(disable)
  for (long i = 0; i < n; ++i) {
    state = state * 6364136223846793005U + 1;
  }
  return state;
}
KERNEL void atomic_sum(double* total, const double* a, long n) {
  for (long i = 0; i < n; ++i) {
    __atomic_fetch_add(total, a[i], __ATOMIC_RELAXED);
  }
}
KERNEL void halves(_Float16* R a, const _Float16* R b, long n) {
  for (long i = 0; i < n; ++i) {
    a[i] += b[i];
  }
}
KERNEL void extended(long double* a, long n) {
  for (long i = 0; i < n; ++i) {
    a[i] *= 3;
  }
}

// Each call gets arrays of its own, and the results are kept from being dropped.
static void* array(long n) {
  void* volatile data = calloc(n + 8, 16);
  return data;
}
volatile double sink;

int main(int argc, char** argv) {
  const long n = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
  const long m = n % 50;
  int* every_third = array(n);
  int* reversed = array(n);
  for (long i = 0; i < n; ++i) {
    every_third[i] = i % 3 == 0;
    reversed[i] = (int)(n - 1 - i);
  }
  double* ends_negative = array(n);
  ends_negative[n] = -1;

  triad(array(n), array(n), array(n), sink, n);
  saxpy(array(n), array(n), (float)sink, (int)n);
  copy(array(n), array(n), n);
  clear(array(n), n);
  shift_down(array(n), n);
  sink = dot(array(n), array(n), n);
  divide(array(n), array(n), array(n), n);
  roots(array(n), array(n), n);
  horner(array(n), array(n), n);
  mixed(array(n), array(n), n);
  signs(array(n), array(n), n);
  exponentials(array(n), array(n), n);
  product(array(m * m), array(m * m), array(m * m), m);
  triangle(array(m * m), m);
  rows_apart(array(m * m), array(m * m), m);
  gather(array(n), array(n), reversed, n);
  masked_copy(array(n), array(n), every_third, n);
  masked_scatter(array(n), reversed, every_third, n);
  sink = until_negative(ends_negative);
  add_integers(array(n), array(n), array(n), n);
  count_up(array(n), (int)n);
  sink = dot_int8(array(n), array(n), n);
  sink = (double)generator(n);
  atomic_sum(array(1), array(n), n);
  halves(array(n), array(n), n);
  extended(array(n), n);
  return 0;
}
