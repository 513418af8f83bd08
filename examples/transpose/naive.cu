// Transposes a square matrix, with one thread for each element. n is a multiple of 32.
__global__ void transpose(int n, const float* in, float* out) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  out[column * n + row] = in[row * n + column];
}
