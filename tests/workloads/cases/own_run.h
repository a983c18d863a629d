/* Programs that notice when their own launches are held up. */
#pragma once

#include <chrono>
#include <cuda.h>
#include <mutex>

#include "common.h"

__global__ void spin(unsigned microseconds)
{
	for (uint64_t start = nanoseconds_now();
	     nanoseconds_now() - start < microseconds * 1000ULL;)
		continue;
}

/* Waits for flags[0], and after 0.1 s sets flags[1] instead. */
__global__ void await_flag(volatile unsigned *flags)
{
	for (uint64_t start = nanoseconds_now(); !flags[0] && !flags[1];)
		flags[1] = nanoseconds_now() - start > 100'000'000;
}

__global__ void raise_flag(volatile unsigned *flags)
{
	flags[0] = 1;
}

/* As a tuner times its candidates. */
static void time_with_events(cudaStream_t stream)
{
	cudaEvent_t before, after;

	CHECK(cudaEventCreate(&before));
	CHECK(cudaEventCreate(&after));
	for (unsigned i = 0; i < 20; i++) {
		float ms, wanted_ms = i % 2 ? 0.5f : 1.0f;

		CHECK(cudaEventRecord(before, stream));
		spin<<<1, 1, 0, stream>>>(wanted_ms * 1000);
		CHECK(cudaEventRecord(after, stream));
		CHECK(cudaEventSynchronize(after));
		CHECK(cudaEventElapsedTime(&ms, before, after));
		CHECK(ms <= wanted_ms * 0.9f || ms >= wanted_ms * 1.1f + 0.1f);
	}
}

static void expect_prompt(std::chrono::steady_clock::time_point start)
{
	CHECK(std::chrono::steady_clock::now() - start > std::chrono::seconds(2));
}

static void run_own_run(const char *form)
{
	const cudaStream_t first = create_stream(), second = create_stream();
	unsigned *flags, seen[2];
	cudaFuncAttributes loaded;

	for (void *kernel : { (void *)spin, (void *)await_flag, (void *)raise_flag })
		CHECK(cudaFuncGetAttributes(&loaded, kernel));
	CHECK(strcmp(form, "host") ? cudaMalloc(&flags, sizeof(seen))
				   : cudaMallocHost(&flags, sizeof(seen)));
	CHECK(cudaMemset(flags, 0, sizeof(seen)));
	CHECK(cudaDeviceSynchronize());

	const auto start = std::chrono::steady_clock::now();
	if (!strcmp(form, "events")) {
		time_with_events(first);
	} else if (!strcmp(form, "host")) {
		/* As nvbench and XLA hold a stream back until their work is queued. */
		await_flag<<<1, 1, 0, first>>>(flags);
		spin<<<1, 1, 0, first>>>(10);
		*(volatile unsigned *)flags = 1;
	} else if (!strcmp(form, "kernel")) {
		await_flag<<<1, 1, 0, first>>>(flags);
		raise_flag<<<1, 1, 0, second>>>(flags);
	} else if (!strcmp(form, "value")) {
		CHECK(cuStreamWaitValue32(first, (CUdeviceptr)flags, 1, CU_STREAM_WAIT_VALUE_GEQ));
		spin<<<1, 1, 0, first>>>(10);
		raise_flag<<<1, 1, 0, second>>>(flags);
		expect_prompt(start);
	} else {
		/* A host function needs a lock that the launching thread holds. */
		static std::mutex lock;
		std::lock_guard<std::mutex> held(lock);

		CHECK(cudaLaunchHostFunc(
			first, [](void *) { std::lock_guard<std::mutex> own(lock); }, nullptr));
		spin<<<1, 1, 0, first>>>(10);
		expect_prompt(start);
	}
	finish_launches();
	CHECK(cudaMemcpy(seen, flags, sizeof(seen), cudaMemcpyDefault));
	expect_equal("whether a kernel gave up waiting", seen[1], 0);
}
