/* A kernel whose data fits the L2 cache. It reads all of it several times, and writes nothing. */
#pragma once

#include "common.h"

constexpr unsigned reread_count = (8 << 20) / sizeof(unsigned);
constexpr unsigned reread_rounds = 4;
constexpr unsigned reread_launches = 6;

/* Volatile loads go past the L1 cache. */
__global__ void reread(const volatile unsigned *data)
{
	for (unsigned round = 0; round < reread_rounds; round++) {
		unsigned i = (position() + round * (reread_count / reread_rounds)) % reread_count;

		if (data[i] != i)
			__trap();
	}
}

static void run_rereading(const char *)
{
	const unsigned *data = upload(count_up(reread_count));

	for (unsigned i = 0; i < reread_launches; i++)
		reread<<<reread_count / block_threads, block_threads>>>(data);
	finish_launches();
}
