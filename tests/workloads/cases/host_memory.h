/* Kernels that write to memory which the host can reach, in ways that a replay could spoil. */
#pragma once

#include <algorithm>
#include <atomic>
#include <thread>

#include "common.h"

constexpr unsigned host_memory_launches = 3;
constexpr unsigned kept_count = 4096;

struct compacted {
	unsigned count;
	unsigned values[kept_count];
};

__global__ void keep_even(compacted *kept)
{
	/* So that the order differs from pass to pass. */
	__nanosleep((unsigned)clock() * 2654435761u >> 20);
	if (position() % 2 == 0)
		kept->values[atomicAdd(&kept->count, 1)] = position();
}

/* Any order is right, but a mixture of two orders is not. */
static void run_compaction(const char *kind)
{
	numbers expected = count_up(kept_count);
	compacted *kept;

	for (unsigned &value : expected)
		value *= 2;
	if (!strcmp(kind, "managed"))
		CHECK(cudaMallocManaged(&kept, sizeof(*kept)));
	else
		CHECK(cudaMallocHost(&kept, sizeof(*kept)));
	for (unsigned i = 0; i < host_memory_launches; i++) {
		memset(kept, 0, sizeof(*kept));
		keep_even<<<2 * kept_count / block_threads, block_threads>>>(kept);
		finish_launches();
		expect_equal("the count", kept->count, kept_count);
		std::sort(kept->values, kept->values + kept_count);
		expect_numbers("sorted", kept->values, expected);
	}
}

__global__ void increment(unsigned *data)
{
	data[position()]++;
}

/* A thread of the host counts in the bytes right behind the kernel's. */
static void run_neighbour(const char *)
{
	std::atomic<bool> is_done(false);
	size_t counted = 0;
	struct both {
		unsigned data[block_threads];
		volatile size_t counter;
	} * shared;

	CHECK(cudaMallocHost(&shared, sizeof(*shared)));
	memset(shared, 0, sizeof(*shared));
	std::thread neighbour([&] {
		for (; !is_done; counted++)
			shared->counter = shared->counter + 1;
	});
	while (!shared->counter)
		std::this_thread::yield();
	for (unsigned i = 0; i < host_memory_launches; i++)
		increment<<<1, block_threads>>>(shared->data);
	finish_launches();
	is_done = true;
	neighbour.join();
	printf("counted %zu\n", counted);
	expect_equal("the host's counter", shared->counter, counted);
	expect_numbers("data", shared->data, numbers(block_threads, host_memory_launches));
}

static __device__ unsigned long long now_ns()
{
	unsigned long long time_ns;

	asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time_ns));
	return time_ns;
}

__device__ unsigned long long time_of_reading_ns;
__device__ unsigned *overdue_flag;

__global__ void read_clock()
{
	time_of_reading_ns = now_ns();
}

__global__ void check_deadline(unsigned long long deadline_ns)
{
	if (now_ns() > deadline_ns)
		*overdue_flag = 1;
}

/* The program's own launch meets its deadline. A replay, which the free brings about, does not. */
static void run_late_write(const char *)
{
	constexpr unsigned patience_us = 300000;
	unsigned long long time_ns;
	unsigned *flag, *spare;

	CHECK(cudaMallocHost(&flag, sizeof(*flag)));
	CHECK(cudaMalloc(&spare, sizeof(*spare)));
	*flag = 0;
	CHECK(cudaMemcpyToSymbol(overdue_flag, &flag, sizeof(flag)));
	/* The first window ends at its first wait, and the next is open by the time of the reading.
	 */
	check_deadline<<<1, 1>>>(~0ULL);
	finish_launches();
	read_clock<<<1, 1>>>();
	CHECK(cudaMemcpyFromSymbol(&time_ns, time_of_reading_ns, sizeof(time_ns)));
	check_deadline<<<1, 1>>>(time_ns + 1000ULL * patience_us);
	finish_launches();
	usleep(patience_us);
	CHECK(cudaFree(spare));
	expect_equal("the flag", *flag, 0);
}
