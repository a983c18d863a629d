// synced LAUNCHES [upload]
// A benchmark written the usual way: each launch is timed with events and waited for. With
// "upload", its input is also sent and its result read.
#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "checks.h"

constexpr size_t element_count = 1 << 22;
constexpr unsigned block_threads = 256;
constexpr size_t upload_bytes = 4096;

__global__ void accumulate(const float *x, float *y)
{
	size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;

	y[i] += x[i];
}

int main(int argc, char **argv)
{
	if (argc < 2 || atoi(argv[1]) < 1)
		return 2;

	const std::vector<float> ones(element_count, 1);
	std::vector<float> times_ms(atoi(argv[1]));
	float *x, *y, first;
	cudaEvent_t before, after;

	CHECK(cudaEventCreate(&before));
	CHECK(cudaEventCreate(&after));
	CHECK(cudaMalloc(&x, element_count * sizeof(float)));
	CHECK(cudaMalloc(&y, element_count * sizeof(float)));
	CHECK(cudaMemset(y, 0, element_count * sizeof(float)));
	CHECK(cudaMemcpy(x, ones.data(), element_count * sizeof(float), cudaMemcpyDefault));

	auto start = std::chrono::steady_clock::now();
	for (float &time_ms : times_ms) {
		if (argc > 2)
			CHECK(cudaMemcpy(x, ones.data(), upload_bytes, cudaMemcpyHostToDevice));
		CHECK(cudaEventRecord(before));
		accumulate<<<element_count / block_threads, block_threads>>>(x, y);
		CHECK(cudaEventRecord(after));
		CHECK(cudaEventSynchronize(after));
		CHECK(cudaEventElapsedTime(&time_ms, before, after));
		if (argc > 2)
			CHECK(cudaMemcpy(&first, y, sizeof(first), cudaMemcpyDeviceToHost));
	}
	CHECK(cudaMemcpy(&first, y, sizeof(first), cudaMemcpyDeviceToHost));
	// A profiler may put its replays off until memory is freed.
	CHECK(cudaFree(x));
	std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;

	std::sort(times_ms.begin(), times_ms.end());
	printf("seconds %.6f\nresult %.0f\nevent_us %.2f\n", spent.count(), first,
	       1000 * times_ms[times_ms.size() / 2]);
	return first != times_ms.size();
}
