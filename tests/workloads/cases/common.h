/* What several cases need. */
#pragma once

#include <cstdint>
#include <cstring>
#include <numeric>

#include "../checks.h"

constexpr unsigned block_threads = 128;

static __device__ unsigned position()
{
	return blockIdx.x * blockDim.x + threadIdx.x;
}

static __device__ uint64_t nanoseconds_now()
{
	uint64_t now;

	asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
	return now;
}

/* Gives up after 30 s, so that no failure can hang the GPU. */
template <typename Condition> static __device__ bool spin_until(Condition is_met)
{
	const uint64_t deadline = nanoseconds_now() + 30'000'000'000;

	while (!is_met())
		if (nanoseconds_now() > deadline)
			return false;
	return true;
}

static numbers count_up(size_t count)
{
	numbers values(count);

	std::iota(values.begin(), values.end(), 0);
	return values;
}

static unsigned *upload(const numbers &values)
{
	const size_t bytes = values.size() * sizeof(unsigned);
	unsigned *data;

	CHECK(cudaMalloc(&data, bytes));
	CHECK(cudaMemcpy(data, values.data(), bytes, cudaMemcpyHostToDevice));
	CHECK(cudaDeviceSynchronize());
	return data;
}

static cudaStream_t create_stream()
{
	cudaStream_t stream;

	CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
	return stream;
}

static void finish_launches()
{
	CHECK(cudaGetLastError());
	CHECK(cudaDeviceSynchronize());
}
