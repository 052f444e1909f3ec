__global__ void row_sums(float* out, const float* x, int columns, float scale) {
    extern __shared__ float partial[];
    partial[threadIdx.x] = 0;
    for (int column = threadIdx.x; column < columns; column += blockDim.x)
        partial[threadIdx.x] += x[blockIdx.x * columns + column];
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int other = 1; other < blockDim.x; other++) partial[0] += partial[other];
        out[blockIdx.x] = partial[0] * scale;
    }
}
