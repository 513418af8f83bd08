// Loops in the arrangements that decide what a kernel is. A comment marks where each one starts.
#include <cstdlib>
#include <vector>

namespace grid {

template <class T>
struct Field {
  std::vector<T> cells;

  void scale(T factor) {
    for (T& cell : cells) {  // scale
      cell *= factor;
    }
  }
};

}  // namespace grid

namespace {

double sum(const double* values, long n) {
  double total = 0;
  for (long i = 0; i < n; ++i) {  // sum
    total += values[i];
  }
  return total;
}

void keep(const void* data) {
  asm volatile("" : : "r"(data) : "memory");
}

[[gnu::noinline]] double checked(double value, long i, long limit) {
  keep(&value);
  if (i == limit) {
    throw 1;
  }
  return value;
}

}  // namespace

int main(int argc, char** /*argv*/) {
  const long n = 1000L + argc;
  auto* a = static_cast<double*>(std::calloc(n * n, sizeof(double)));
  auto* b = static_cast<double*>(std::calloc(n * n, sizeof(double)));
  keep(a);
  keep(b);
  double total = 0;
  for (int pass = 0; pass < 3; ++pass) {
    for (long i = 0; i < n; ++i) {  // first
      a[i] += 1.5;
    }
    keep(a);
    for (long i = 0; i < n; ++i) {  // second
      b[i] *= 1.5;
    }
    keep(b);
    total += sum(a, n);
  }
  for (long i = 0; i < n; ++i) {  // nest
    for (long j = 0; j < n; ++j) {
      a[i * n + j] /= 3;
    }
  }
  keep(a);
  try {
    for (long i = 0; i < n; ++i) {  // throws
      b[i] = checked(b[i] + 1, i, n / 2) * 3;
    }
  } catch (int) {
    keep(b);
  }
  grid::Field<float> narrow{std::vector<float>(n)};
  grid::Field<double> wide{std::vector<double>(2 * n)};
  keep(narrow.cells.data());
  keep(wide.cells.data());
  narrow.scale(3);
  wide.scale(3);
  keep(narrow.cells.data());
  keep(wide.cells.data());
  return total > 0 ? 0 : 1;
}
