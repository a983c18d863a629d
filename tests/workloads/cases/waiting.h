/* Kernels that cannot finish by themselves. */
#pragma once

#include <cuda_profiler_api.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "common.h"

/* The numbers that two parties share. Each party adds its own index, 0 or 1, to these places. */
enum meeting {
	HAS_ARRIVED = 0,
	TIMES_MET = 2,
	MEETING_COUNT = 4
};

static __device__ void meet(volatile unsigned *meeting, unsigned self)
{
	if (threadIdx.x)
		return;
	meeting[HAS_ARRIVED + self] = 1;
	__threadfence_system();
	if (spin_until([=] { return meeting[HAS_ARRIVED + !self]; }))
		meeting[TIMES_MET + self] = meeting[TIMES_MET + self] + 1;
}

__global__ void wait_for_kernel(unsigned *meeting, unsigned self)
{
	meet(meeting, self);
}

__global__ void wait_for_host(unsigned *meeting)
{
	meet(meeting, 0);
}

/* Both launches are of one kernel, as loading a second one could wait for the first to end. */
static void run_two_streams(const char *)
{
	const cudaStream_t streams[] = { create_stream(), create_stream() };
	unsigned *meeting = upload(numbers(MEETING_COUNT));
	cudaFuncAttributes loaded;

	CHECK(cudaFuncGetAttributes(&loaded, wait_for_kernel));
	CHECK(cudaProfilerStart());
	for (unsigned self = 0; self < 2; self++)
		wait_for_kernel<<<1, block_threads, 0, streams[self]>>>(meeting, self);
	finish_launches();
	CHECK(cudaProfilerStop());
	expect_on_device("meeting", meeting, numbers(MEETING_COUNT, 1), streams[0]);
}

static void run_host_flag(const char *)
{
	cudaFuncAttributes loaded;
	unsigned *meeting;

	CHECK(cudaMallocHost(&meeting, MEETING_COUNT * sizeof(unsigned)));
	memset(meeting, 0, MEETING_COUNT * sizeof(unsigned));
	CHECK(cudaFuncGetAttributes(&loaded, wait_for_host));
	CHECK(cudaProfilerStart());
	wait_for_host<<<1, block_threads>>>(meeting);
	usleep(10'000);
	((volatile unsigned *)meeting)[HAS_ARRIVED + 1] = 1;
	finish_launches();
	CHECK(cudaProfilerStop());
	expect_numbers("meeting", meeting, { 1, 1, 1, 0 });
}

static void run_two_processes(const char *)
{
	const size_t bytes = getpagesize();
	void *page = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	/* CUDA does not survive a fork, so it starts afterwards. */
	const pid_t child = fork();
	unsigned *meeting;
	int status;

	CHECK(page == MAP_FAILED || child < 0);
	CHECK(cudaHostRegister(page, bytes, cudaHostRegisterMapped));
	CHECK(cudaHostGetDevicePointer(&meeting, page, 0));
	wait_for_kernel<<<1, block_threads>>>(meeting, !child);
	finish_launches();
	if (!child)
		exit(0);
	CHECK(waitpid(child, &status, 0) != child);
	expect_equal("the child's status", status, 0);
	expect_numbers("meeting", (unsigned *)page, numbers(MEETING_COUNT, 1));
}
