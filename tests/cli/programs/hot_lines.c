// Loops whose time by line, trip counts and strides are known. Each argument names one to run.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define KERNEL __attribute__((noinline))
// So that the compiler neither merges the steps of two lines, nor moves one to another.
#define KEEP(x) __asm__ volatile("" : "+x"(x))

enum { kPasses = 1000, kRowLength = 520, kRows = 300 };

static inline __attribute__((always_inline)) double divide_four_times(double x, double by) {
  return by / (by / (by / (by / x)));
}

KERNEL double long_loop(double x, double by, const long* in, volatile long* out, long passes) {
  for (long i = 0; i < passes; ++i) {
    out[0] = in[0];
    out[1] = in[1];
    out[2] = in[2];
    out[3] = in[3];
    out[4] = in[4];
    out[5] = in[5];
    out[6] = in[6];
    out[7] = in[7];
    out[8] = in[8];
    out[9] = in[9];
    out[10] = in[10];
    out[11] = in[11];
    out[12] = in[12];
    KEEP(x);
    x = divide_four_times(divide_four_times(divide_four_times(x, by), by), by);  // hunter2
    KEEP(x);
    x = divide_four_times(x, by + (0 * sizeof "hunter2"));
    KEEP(x);
  }
  return x;
}

KERNEL double calls(double x, long passes) {
  for (long i = 0; i < passes; ++i) {
    KEEP(x);
    x = (0.5 * exp(sin((0.9 * x) + 0.1))) + 0.2;
    KEEP(x);
  }
  return x;
}

KERNEL double writes_text(double x, char* text, long passes) {
  for (long i = 0; i < passes; ++i) {
    memcpy(text, "hunter2hunter2!", 15);  // NOLINT(bugprone-not-null-terminated-result)
    __asm__ volatile("" : : "r"(text) : "memory");
    memcpy(text + 16, "hunt", 4);  // NOLINT(bugprone-not-null-terminated-result)
    x = divide_four_times(x, 3);
  }
  return x;
}

KERNEL void walks(const double* matrix, const int* order, double* sums, long row, long rows) {
  for (long column = 0; column < 8; ++column) {
#pragma GCC unroll 4
    for (long i = 0; i < rows; ++i) {
      double sum = matrix[(i * row) + column] + matrix[order[i]];
      KEEP(sum);
      sums[rows - 1 - i] = sum;
    }
  }
}

KERNEL void parallel(double* values, long count) {
#pragma omp parallel for num_threads(1)
  for (long i = 0; i < count; ++i) {
    double x = values[i] + 1;
    KEEP(x);
    values[i] = divide_four_times(divide_four_times(x, 3), 5) - 1;
  }
}

KERNEL double touches(double x, long pages) {
  double* fresh = mmap(0, pages * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (long i = 0; i < pages; ++i) {
    x = (0.5 * x) + 1;
    KEEP(x);
    fresh[512 * i] = x;
  }
  munmap(fresh, pages * 4096);
  return x;
}

int main(int count, char** words) {
  static double matrix[kRows * kRowLength];
  static double sums[kRows];
  static int order[kRows];
  static long in[16];
  static long out[16];
  static char text[32];
  for (unsigned i = 0, random = 1; i < kRows; ++i) {
    random = (random * 1103515245) + 12345;
    order[i] = (int)((random >> 8) % kRows);
  }
  // The compiler must not know these.
  const volatile long passes = kPasses;
  const volatile long row = kRowLength;
  const volatile long rows = kRows;
  double x = count;
  for (int word = 1; word < count; ++word) {
    const char* name = words[word];
    for (const clock_t end = clock() + (CLOCKS_PER_SEC / 2); clock() < end;) {
      for (int i = 0; i < 50; ++i) {
        if (strcmp(name, "long_loop") == 0) {
          x = long_loop(x, count + 0.5, in, out, passes);
        } else if (strcmp(name, "calls") == 0) {
          x = calls(x, passes);
        } else if (strcmp(name, "writes_text") == 0) {
          x = writes_text(x, text, passes);
        } else if (strcmp(name, "parallel") == 0) {
          parallel(matrix, 10L * kPasses);
        } else if (strcmp(name, "touches") == 0) {
          x = touches(x, rows);
        } else {
          walks(matrix, order, sums, row, rows);
        }
      }
    }
  }
  return x + sums[0] == -1;
}
