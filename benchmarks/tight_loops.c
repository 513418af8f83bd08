// Loops in which a counter would cost most, for patched_slowdown.py. The argument names one.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define KEPT __attribute__((noinline))

enum { kLength = 2048 };
static double x[kLength];
static double y[kLength];
static uint32_t words[kLength];
static volatile int length = kLength;
static volatile double sink;

KEPT static void integer_sum(int n) {
  uint32_t sum = 0;
  for (int i = 0; i < n; ++i) {
    sum += words[i];
  }
  sink = sum;
}

KEPT static void axpy(int n) {
  for (int i = 0; i < n; ++i) {
    y[i] += 1e-9 * x[i];
  }
}

KEPT static void dot(int n) {
  double sum = 0;
  for (int i = 0; i < n; ++i) {
    sum += x[i] * y[i];
  }
  sink = sum;
}

KEPT static void branchy(int n) {
  for (int i = 0; i < n; ++i) {
    if (i % 4 == 0) {
      y[i] = x[i];
    }
  }
}

KEPT static void histogram(int n) {
  for (int i = 0; i < n; ++i) {
    y[words[i] % 256] += 1;
  }
}

KEPT static void short_rows(int n) {
  for (int row = 0; row < n / 4; ++row) {
    double sum = 0;
    for (int i = 0; i < n / 512; ++i) {
      sum += x[(4 * row) + i];
    }
    y[row] = sum;
  }
}

KEPT static void brief_calls(int n) {
  for (int i = 0; i < n / 16; ++i) {
    axpy(n / 128);
  }
}

KEPT static void math_calls(int n) {
  for (int i = 0; i < n / 8; ++i) {
    y[i] = exp(x[i]);
  }
}

int main(int count, char** arguments) {
  static const struct {
    const char* name;
    void (*run)(int);
  } cases[] = {{"integer_sum", integer_sum},
               {"axpy", axpy},
               {"dot", dot},
               {"branchy", branchy},
               {"histogram", histogram},
               {"short_rows", short_rows},
               {"brief_calls", brief_calls},
               {"math_calls", math_calls}};
  for (int i = 0; i < kLength; ++i) {
    x[i] = 1.0 / (1 + i);
    words[i] = i * 2654435761U;
  }
  for (size_t i = 0; i < sizeof cases / sizeof cases[0]; ++i) {
    if (count == 1) {
      puts(cases[i].name);
    }
    for (int pass = 0; count > 1 && strcmp(arguments[1], cases[i].name) == 0 && pass < 500000;
         ++pass) {
      cases[i].run(length);
    }
  }
  return 0;
}
