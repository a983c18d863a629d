/* The work of tests/workloads/kernels.cu, and of the agent's own kernels, on the host. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/cuda/kernels/byte_restore.h"
#include "agent/cuda/kernels/hash.h"
#include "agent/cuda/snapshot/pageable.h"
#include "tests/doubles/driver.h"
#include "tests/workloads/scripted.h"

/* Any name that starts so is another one for `increment`. It is not copied. */
#define ALIAS_PREFIX "alias"

_Thread_local CUcontext running_context;
_Thread_local uint64_t last_written;

static unsigned increment(uint64_t address, uint64_t count, unsigned blocks)
{
	unsigned *data = (unsigned *)address;
	unsigned input = *data;
	(void)blocks;

	last_written = address;
	for (size_t i = 0; i < count; i++)
		data[i]++;
	return input;
}

static unsigned increment_indirect(uint64_t cell, uint64_t count, unsigned blocks)
{
	return increment(*(uint64_t *)cell, count, blocks);
}

static unsigned increment_hidden(uint64_t masked, uint64_t count, unsigned blocks)
{
	return increment(masked ^ POINTER_MASK, count, blocks);
}

static unsigned increment_global(uint64_t address, uint64_t count, unsigned blocks)
{
	(void)address, (void)count;
	return increment((uint64_t)running_context->counter, 1, blocks);
}

static unsigned shout(uint64_t address, uint64_t count, unsigned blocks)
{
	puts("shout");
	return increment(address, count, blocks);
}

static unsigned fault(uint64_t address, uint64_t count, unsigned blocks)
{
	(void)address, (void)count, (void)blocks;
	running_context->has_faulted = true;
	return 0;
}

/* Stands for a kernel that waits for something which the program has yet to do. */
static unsigned linger(uint64_t address, uint64_t count, unsigned blocks)
{
	sleep(3);
	return increment(address, count, blocks);
}

static unsigned hang_when_repeated(uint64_t address, uint64_t count, unsigned blocks)
{
	static unsigned runs;

	while (runs++)
		pause();
	return increment(address, count, blocks);
}

/* As when another process faults while this one has the counters. */
static unsigned fault_when_repeated(uint64_t address, uint64_t count, unsigned blocks)
{
	static unsigned runs;

	return (runs++ ? fault : increment)(address, count, blocks);
}

static unsigned read_first(uint64_t address, uint64_t count, unsigned blocks)
{
	(void)count, (void)blocks;
	last_written = address;
	return *(unsigned *)address;
}

/* Behaves differently in a replay: given the same array as last time, it changes the other too. */
static unsigned stray(uint64_t address, uint64_t masked_other, unsigned blocks)
{
	static uint64_t last_address;
	unsigned input = increment(address, STRAY_COUNT, blocks);

	if (address == last_address)
		increment_hidden(masked_other, STRAY_COUNT, blocks);
	last_address = address;
	return input;
}

static unsigned stray_in_view(uint64_t address, uint64_t other, unsigned blocks)
{
	return stray(address, other ^ POINTER_MASK, blocks);
}

static unsigned restore_bytes(uint64_t address, uint64_t unused, unsigned blocks)
{
	struct byte_restore_job *job = (void *)address;
	uint8_t *before = (void *)job->before, *after = (void *)job->after;
	const uint8_t *now = (void *)job->now, *target = (void *)job->target;
	(void)unused, (void)blocks;

	for (size_t i = 0; i < job->size; i++) {
		bool is_own = before[i] != after[i];

		if (!target)
			job->has_strayed |= is_own && now[i] != after[i];
		else if (!is_own && !job->has_strayed)
			before[i] = after[i] = now[i];
		else if (target[i] != now[i])
			((uint8_t *)job->live)[i] = target[i];
	}
	return 0;
}

#define HASH_FACTOR 0x100000001b3

static unsigned hash_jobs(uint64_t table, uint64_t unused, unsigned blocks)
{
	(void)unused;
	for (struct hash_job *job = (void *)table; job < (struct hash_job *)table + blocks; job++) {
		const char *at = (char *)job->from, *end = at + job->size;
		uint64_t hash = job->result, word, rest = 0;

		for (; end - at >= (ptrdiff_t)sizeof(word); at += sizeof(word)) {
			memcpy(&word, at, sizeof(word));
			hash = hash * HASH_FACTOR + word;
		}
		if (at < end)
			memcpy(&rest, at, end - at);
		job->result = hash * HASH_FACTOR + rest;
	}
	return 0;
}

static unsigned find_pointers(uint64_t address, uint64_t unused, unsigned blocks)
{
	const struct pointer_search *search = (void *)address;
	const struct address_range *ranges = (void *)search->ranges;
	struct hash_job *jobs = (void *)search->jobs;
	(void)unused;

	for (struct hash_job *job = jobs; job < jobs + blocks; job++) {
		const uint64_t *word = (void *)((job->from + 7) / 8 * 8);

		for (; (uint64_t)(word + 1) <= job->from + job->size; word++)
			for (size_t i = 0; *word >= ranges->start && i < search->range_count; i++)
				job->result |= *word >= ranges[i].start && *word < ranges[i].end;
	}
	return 0;
}

static unsigned do_nothing(uint64_t address, uint64_t count, unsigned blocks)
{
	(void)address, (void)count, (void)blocks;
	return 0;
}

#define KERNEL(kernel_name, function, words)                                    \
	{                                                                       \
		.name = (kernel_name), .run = (function), .word_count = (words) \
	}

struct host_kernel host_kernel_find(const char *name)
{
	static const struct host_kernel kernels[] = {
		KERNEL("increment", increment, 2),
		KERNEL("increment_indirect", increment_indirect, 2),
		KERNEL("increment_hidden", increment_hidden, 2),
		KERNEL("increment_global", increment_global, 2),
		{ "increment_in_struct", increment, 2, .takes_struct = true },
		{ "increment_in_long_struct", increment, 20, .takes_struct = true },
		KERNEL("shout", shout, 2),
		KERNEL("use_heap", increment, 2),
		KERNEL("ncclDevKernel_Sum", increment, 2),
		KERNEL("fault", fault, 2),
		KERNEL("_ZN6sample7advanceIjLi1EEEvPT_m", increment, 2),
		KERNEL("_ZN15stream_executor3gpu26RedzoneAllocatorKernelImplEPjm", do_nothing, 2),
		KERNEL("_ZN15stream_executor3gpu22RepeatBufferKernelImplEPjm", do_nothing, 2),
		KERNEL("linger", linger, 2),
		{ "await_one", read_first, 2, .awaits_one = true },
		{ "_ZN15stream_executor3gpu11DelayKernelEPVjm", read_first, 2, .awaits_one = true },
		{ "await_copy", read_first, 2, .awaits_one = true },
		{ "nvjet_await_one", read_first, 2, .awaits_one = true },
		KERNEL("hang_when_repeated", hang_when_repeated, 2),
		KERNEL("fault_when_repeated", fault_when_repeated, 2),
		KERNEL("read_once", read_first, 2),
		KERNEL("work_by_first", read_first, 2),
		KERNEL("stray", stray, 2),
		KERNEL("stray_in_view", stray_in_view, 2),
		KERNEL("acu_find_pointers", find_pointers, 1),
		KERNEL("acu_restore_bytes", restore_bytes, 1),
		KERNEL("acu_trial", do_nothing, 0),
		KERNEL("acu_hash", hash_jobs, 1),
	};
	bool is_alias = !strncmp(name, ALIAS_PREFIX, strlen(ALIAS_PREFIX));

	for (size_t i = 0; i < sizeof(kernels) / sizeof(*kernels); i++)
		if (!strcmp(kernels[i].name, name))
			return kernels[i];
	return (struct host_kernel)KERNEL(name, is_alias ? increment : NULL, 2);
}
