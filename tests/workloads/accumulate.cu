// accumulate LAUNCHES BALLAST_GIB
// Each launch adds x to y in place, so a replay that fails to restore memory gives a wrong sum.
#include <chrono>
#include <cstdio>
#include <cstdlib>

constexpr size_t element_count = 1 << 24;
constexpr unsigned block_threads = 256;
constexpr size_t gibibyte = 1 << 30;

__global__ void fill(float *x, float *y, size_t n)
{
	size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;

	if (i < n)
		x[i] = i % 7 + 1, y[i] = 0;
}

__global__ void accumulate(const float *x, float *y, size_t n)
{
	size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;

	if (i < n)
		y[i] += x[i];
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	int launches = atoi(argv[1]);
	float *x, *y, first;
	for (int i = 0; i < atoi(argv[2]); i++)
		if (cudaMalloc(&x, gibibyte) || cudaMemset(x, i + 1, gibibyte))
			return 3;
	cudaMalloc(&x, element_count * sizeof(float));
	cudaMalloc(&y, element_count * sizeof(float));
	fill<<<element_count / block_threads, block_threads>>>(x, y, element_count);
	cudaDeviceSynchronize();

	auto start = std::chrono::steady_clock::now();
	for (int i = 0; i < launches; i++)
		accumulate<<<element_count / block_threads, block_threads>>>(x, y, element_count);
	cudaError_t status = cudaMemcpy(&first, y, sizeof(first), cudaMemcpyDeviceToHost);
	// A profiler may put its replays off until memory is freed.
	cudaFree(x);
	std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;

	printf("seconds %.6f\nresult %.0f\n", spent.count(), first);
	return status || first != launches;
}
