/*
 * The combiner in libnvperf_host.so. Declared here because the library goes on exporting it, while
 * its headers dropped it in CUDA 13.1. Each function returns 0 for success.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct nvperf_header {
	/* Up to the end of the struct's last member, without padding. */
	size_t size;
	void *reserved;
};

#define NVPERF_PARAMETERS(tag, last, name, ...)                                             \
	struct tag name = { { offsetof(struct tag, last) + sizeof(__typeof__((name).last)), \
			      NULL },                                                       \
			    __VA_ARGS__ }

/* Without `prefix`, only its size is given. */
struct nvperf_prefix {
	struct nvperf_header header;
	const uint8_t *source;
	size_t source_bytes;
	uint8_t *prefix;
	size_t prefix_bytes;
};

/* An empty image with the counters of `source`. */
struct nvperf_copy {
	struct nvperf_header header;
	const uint8_t *prefix;
	size_t prefix_bytes;
	uint32_t ranges, tree_nodes, name_length;
	const uint8_t *source;
	union {
		size_t image_bytes;
		uint8_t *image;
	};
};

struct nvperf_create {
	struct nvperf_header header;
	uint8_t *image;
	void *combiner;
};

struct nvperf_destroy {
	struct nvperf_header header;
	void *combiner;
};

struct nvperf_range {
	struct nvperf_header header;
	void *combiner;
	size_t name_count;
	const char *const *names;
	size_t range;
};

struct nvperf_accumulate {
	struct nvperf_header header;
	void *combiner;
	size_t range;
	uint32_t weight;
	const uint8_t *source;
	size_t source_range;
	uint32_t source_weight;
};

struct nvperf_sum {
	struct nvperf_header header;
	void *combiner;
	size_t range;
	const uint8_t *source;
	size_t source_range;
};

int NVPW_InitializeHost(struct nvperf_header *parameters);
int NVPW_CounterData_ExtractCounterDataPrefix(struct nvperf_prefix *parameters);
int NVPW_CounterData_CalculateCounterDataImageCopySize(struct nvperf_copy *parameters);
int NVPW_CounterData_InitializeCounterDataImageCopy(struct nvperf_copy *parameters);
int NVPW_CounterDataCombiner_Create(struct nvperf_create *parameters);
int NVPW_CounterDataCombiner_CreateRange(struct nvperf_range *parameters);
int NVPW_CounterDataCombiner_AccumulateIntoRange(struct nvperf_accumulate *parameters);
int NVPW_CounterDataCombiner_SumIntoRange(struct nvperf_sum *parameters);
int NVPW_CounterDataCombiner_Destroy(struct nvperf_destroy *parameters);
