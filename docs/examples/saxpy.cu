// y = a * x + y on the GPU: a kernel that DRAM holds back.
#include <cstdio>

constexpr size_t count = 1 << 24;
constexpr unsigned block_threads = 256;

__global__ void saxpy(float a, const float *x, float *y)
{
	size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;

	y[i] += a * x[i];
}

int main()
{
	float *x, *y;

	cudaMalloc(&x, count * sizeof(float));
	cudaMalloc(&y, count * sizeof(float));
	cudaMemset(x, 0, count * sizeof(float));
	cudaMemset(y, 0, count * sizeof(float));
	saxpy<<<count / block_threads, block_threads>>>(2, x, y);
	cudaDeviceSynchronize();

	cudaError_t status = cudaGetLastError();
	printf("saxpy: %s\n", cudaGetErrorString(status));
	return status != cudaSuccess;
}
