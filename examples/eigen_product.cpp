// Eigen's matrix product, whose inner kernel is intrinsics and inline assembly.
// Try: roofline analyze examples/eigen_product.cpp -- -I/usr/include/eigen3
#include <Eigen/Core>
#include <cstdio>
#include <cstdlib>

int main(int argc, char** argv) {
  const long n = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 1000;
  const Eigen::MatrixXd a = Eigen::MatrixXd::Constant(n, n, 0.5);
  const Eigen::MatrixXd b = Eigen::MatrixXd::Constant(n, n, 3);
  Eigen::MatrixXd c(n, n);
  c.noalias() = a * b;
  std::printf("eigen_product: checksum %g\n", c(n - 1, n - 1));
  return 0;
}
