// The kernels of the recorded profiles, and how they were launched.
#include <cuda_fp16.h>
#include <mma.h>

namespace wmma = nvcuda::wmma;

__device__ int thread_index() {
  return blockIdx.x * blockDim.x + threadIdx.x;
}

extern "C" __global__ void triad(int n, const float4* x, const float4* y, float4* z) {
  if (const int i = thread_index(); i < n) {
    const float4 a = x[i];
    const float4 b = y[i];
    z[i] = {a.x + 2 * b.x, a.y + 2 * b.y, a.z + 2 * b.z, a.w + 2 * b.w};
  }
}

// Half of these run on the tensor cores' pipe, and none is a matrix instruction.
extern "C" __global__ void hpoly(__half2* x) {
  const __half2 factor = x[thread_index()];
  __half2 value = factor;
  for (int step = 0; step < 100; ++step) {
    value = __hfma2(value, factor, factor);
  }
  x[thread_index()] = value;
}

extern "C" __global__ void tensor(int n, const __half* a, const __half* b, float* c) {
  wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::row_major> right;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums;
  wmma::fill_fragment(sums, 0);
  for (int k = 0; k < n; k += 16) {
    wmma::load_matrix_sync(left, a + 16 * blockIdx.y * n + k, n);
    wmma::load_matrix_sync(right, b + k * n + 16 * blockIdx.x, n);
    wmma::mma_sync(sums, left, right, sums);
  }
  wmma::store_matrix_sync(c + 16 * (blockIdx.y * n + blockIdx.x), sums, n, wmma::mem_row_major);
}

int main() {
  const int n = 1 << 24;
  float4* x = nullptr;
  if (cudaMalloc(&x, 3 * sizeof(float4) * n) != cudaSuccess ||
      cudaMemset(x, 0, 3 * sizeof(float4) * n) != cudaSuccess) {
    return 1;
  }
  triad<<<n / 256, 256>>>(n, x, x + n, x + 2 * n);
  hpoly<<<4224, 256>>>((__half2*)x);
  tensor<<<dim3(64, 64), 32>>>(1024, (__half*)x, (__half*)(x + n), (float*)(x + 2 * n));
  return cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
}
