// Transposes a square matrix through shared memory. A block of 32 by 8 threads moves a tile of 32
// by 32 elements, so n is a multiple of 32.
#ifndef PADDING
#define PADDING 0
#endif

__global__ void transpose(int n, const float* in, float* out) {
  const int left = blockIdx.x * 32;
  const int top = blockIdx.y * 32;
  const int x = threadIdx.x;
  __shared__ float tile[32][32 + PADDING];
  for (int step = 0; step < 32; step += 8) {
    const int y = step + threadIdx.y;
    tile[y][x] = in[(top + y) * n + left + x];
  }
  __syncthreads();
  for (int step = 0; step < 32; step += 8) {
    const int y = step + threadIdx.y;
    out[(left + y) * n + top + x] = tile[x][y];
  }
}
