/* A GPU in the sampler's process, and the steps that all ways of sampling it share. */
#pragma once

#include <cupti_pmsampling.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>

#include "daemon/backends/cupti/combiner.h"
#include "daemon/backends/cupti/sample_plan.h"
#include "proto/support/library.h"

/* The hardware's, where it is emptied as the samples run. */
#define DRAINED_BUFFER_BYTES (64 << 20)

#define WHY_INCOMPLETE "one of the counters gives no samples on this GPU"
#define WHY_UNREAD "the device-wide samples could not be read"

#define DRIVER_FUNCTIONS(X)           \
	X(cuInit, REQUIRED)           \
	X(cuDeviceGetCount, REQUIRED) \
	X(cuDeviceGetUuid_v2, REQUIRED)

#define SAMPLING_FUNCTIONS(X)                                  \
	X(cuptiProfilerInitialize, REQUIRED)                   \
	X(cuptiGetTimestamp, REQUIRED)                         \
	X(cuptiDeviceGetChipName, REQUIRED)                    \
	X(cuptiPmSamplingEnable, REQUIRED)                     \
	X(cuptiPmSamplingDisable, REQUIRED)                    \
	X(cuptiPmSamplingSetConfig, REQUIRED)                  \
	X(cuptiPmSamplingStart, REQUIRED)                      \
	X(cuptiPmSamplingStop, REQUIRED)                       \
	X(cuptiPmSamplingDecodeData, REQUIRED)                 \
	X(cuptiPmSamplingGetCounterDataSize, REQUIRED)         \
	X(cuptiPmSamplingCounterDataImageInitialize, REQUIRED) \
	X(cuptiPmSamplingCounterDataGetSampleInfo, REQUIRED)   \
	X(cuptiPmSamplingGetCounterDataInfo, REQUIRED)

struct sampling_api {
	DRIVER_FUNCTIONS(LIBRARY_MEMBER)
	SAMPLING_FUNCTIONS(LIBRARY_MEMBER)
};

/* By CUPTI's clock, in the idle time to either side of a launch. */
struct launch_bounds {
	uint64_t begin_ns;
	uint64_t end_ns;
	bool is_kept;
	bool is_kernel;
};

struct sampled_device {
	struct sampling_api api;
	CUdevice ordinal;
	struct sampling_catalogue *catalogue;
	struct combiner *combiner;
	/* NULL while the counters are free. */
	CUpti_PmSampling_Object *sampler;
	bool is_running;
	/* The first sample after a start has all that the GPU did since the last stop. */
	bool awaits_first_sample;
	bool has_timer;
	/* Without a timer, the shortest that it can be. */
	int64_t interval_ns;
	/* When the samples were last taken out, or began. */
	int64_t drained_ns;
	GByteArray *samples;
	/* In samples: what the image holds, and what this run has needed so far. */
	int64_t capacity, needed;
	GByteArray *sum;
	size_t summed_count;
	int64_t summed_ns;
	/* Samples that a unit has yet to report to. */
	size_t incomplete_count;
	/* Of struct launch_bounds: the launches of this pass whose samples are not all in yet. */
	GArray *launches;
	int64_t started_ns;
	/* Taking a sample keeps the GPU busy too: for this share of the time, or NaN if unknown. */
	double idle_share;
	/* What the sampler is enabled for. Its interval is 0 unless that is bursts. */
	Acu__BurstShape burst;
	/* By CUPTI's clock. */
	uint64_t burst_started_ns;
};

/* By CUPTI's clock, which need not be the one that counts from 1970. */
static inline int64_t sampled_device_now_ns(const void *device)
{
	uint64_t now_ns = 0;

	((const struct sampled_device *)device)->api.cuptiGetTimestamp(&now_ns);
	return (int64_t)now_ns;
}

static inline struct counter_data sampled_data_of(const GByteArray *image)
{
	return (struct counter_data){ image->data, image->len, true };
}

/* Turns a result into a clause. */
bool sampled_device_check(const struct sampled_device *device, CUptiResult result, GError **error);

/* Plans the names and takes the counters. It waits a while for another holder to let go. */
bool sampled_device_program(struct sampled_device *device, const char *const *names, size_t count,
			    int64_t interval_ns, size_t buffer_bytes, GError **error);

/* Makes the image hold this many samples. */
CUptiResult sampled_device_size_image(struct sampled_device *device, int64_t capacity);

/* Moves the hardware's samples into the image. Those that do not fit are lost. */
bool sampled_device_decode(struct sampled_device *device, size_t *count, bool *is_full,
			   GError **error);

/* For samples that are taken out as they run, and added up. Starting empties the sum. */
bool sampled_device_start(struct sampled_device *device, GError **error);
/* Decodes those since the last time, and fails if any is lost. */
bool sampled_device_take_samples(struct sampled_device *device, size_t *first, size_t *end,
				 GError **error);
bool sampled_device_add_to_sum(struct sampled_device *device, size_t first, size_t end,
			       GError **error);
void sampled_device_forget_sum(struct sampled_device *device);

CUptiResult sampled_device_halt(struct sampled_device *device);
void sampled_device_free_counters(struct sampled_device *device);
