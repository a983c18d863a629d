#include "daemon/backends/cupti/launch_samples.h"

#include <math.h>

#include "daemon/backends/cupti/sampled_device.h"
#include "proto/support/clock.h"
#include "proto/support/cupti_parameters.h"
#include "proto/support/failure.h"

/* Decoding a sample takes up to half as long. */
#define INTERVAL_NS (400 * NS_PER_US)
/* Longer than a sample. The way of the messages adds to it. */
#define GAP_NS (INTERVAL_NS + 100 * NS_PER_US)
/* A chip without a timer counts cycles, which take up to this long. */
#define SLOWEST_CYCLE_NS 4
/* Decoding waits for a burst's end, as it would hold up the launches and so make more samples. */
#define BURST_NS (60 * NS_PER_MS)
/* Measured: 0.09%, give or take a thirtieth. More is some other work. */
#define IDLE_SHARE_MAX 0.0015
#define IDLE_VARIATION 1.05
#define STILL_RUNNING UINT64_MAX

bool launch_samples_program(struct sampled_device *device, const char *const *names, size_t count,
			    GError **error)
{
	g_array_set_size(device->launches, 0);
	device->idle_share = NAN;
	return (device->sampler && !device->is_running && !device->burst.interval_ns &&
		sample_plan_is_for(device->catalogue, names, count)) ||
	       sampled_device_program(device, names, count, INTERVAL_NS, DRAINED_BUFFER_BYTES,
				      error);
}

static int64_t gap_ns(const struct sampled_device *device)
{
	return (device->has_timer ? 1 : SLOWEST_CYCLE_NS) * GAP_NS;
}

/* Keeps the GPU idle. Returns a time that lies beyond the middle of any sample with work in it. */
static int64_t wait_out_gap(const struct sampled_device *device)
{
	int64_t now_ns = sampled_device_now_ns(device);

	clock_sleep_ns(gap_ns(device));
	return now_ns + gap_ns(device) / 2;
}

static struct launch_bounds *launch_at(const struct sampled_device *device, guint place)
{
	return &g_array_index(device->launches, struct launch_bounds, place);
}

static bool start_burst(struct sampled_device *device, GError **error)
{
	if (!sampled_device_start(device, error))
		return false;
	device->started_ns = clock_now_ns();
	/* The first sample is dropped, and the second must be idle. */
	wait_out_gap(device);
	return true;
}

bool launch_samples_begin(struct sampled_device *device, bool has_only_idled, GArray *values,
			  GError **error)
{
	if (clock_now_ns() - device->started_ns > BURST_NS &&
	    !launch_samples_pause(device, values, error))
		return false;

	/* The gap after the last launch then serves this one too. */
	bool has_gap = has_only_idled && device->is_running;
	if (!device->is_running && !start_burst(device, error))
		return false;

	const struct launch_bounds bounds = {
		has_gap ? sampled_device_now_ns(device) - gap_ns(device) / 2 : wait_out_gap(device),
		.end_ns = STILL_RUNNING
	};
	g_array_append_val(device->launches, bounds);
	return true;
}

void launch_samples_end(struct sampled_device *device, bool is_kept, bool is_kernel)
{
	struct launch_bounds *bounds = launch_at(device, device->launches->len - 1);

	bounds->end_ns = wait_out_gap(device);
	bounds->is_kept = is_kept;
	bounds->is_kernel = is_kept && is_kernel;
}

static bool evaluate_oldest(struct sampled_device *device, GArray *values, GError **error)
{
	const struct counter_data sum = sampled_data_of(device->sum);
	double idle_share = device->idle_share <= IDLE_SHARE_MAX ? device->idle_share : 0;
	double row[SAMPLING_PASS_MAX_COUNTERS];
	size_t count;

	if (!device->summed_count)
		return fail(error, WHY_INCOMPLETE);
	/* Then its neighbours may have its samples. */
	if (launch_at(device, 0)->is_kernel &&
	    sample_busy_share(device->catalogue, &sum, 0) <= IDLE_VARIATION * idle_share)
		return fail(error,
			    "the times of the device-wide samples do not match the launches");
	if (!sample_evaluate(device->catalogue, &sum, idle_share, row))
		return fail(error, WHY_UNREAD);
	sample_plan_names(device->catalogue, &count);
	if (launch_at(device, 0)->is_kept)
		g_array_append_vals(values, row, count);
	g_array_remove_index(device->launches, 0);
	sampled_device_forget_sum(device);
	return true;
}

/* The first of the samples from `first` on whose middle is not before the time, or else `end`. */
static size_t find_sample(const struct sampled_device *device, size_t first, size_t end,
			  uint64_t time_ns)
{
	CUPTI_PARAMETERS(CUpti_PmSampling_CounterData_GetSampleInfo_Params, sample,
			 .pPmSamplingObject = device->sampler,
			 .pCounterDataImage = device->samples->data,
			 .counterDataImageSize = device->samples->len, .sampleIndex = first);

	while (sample.sampleIndex < end &&
	       (device->api.cuptiPmSamplingCounterDataGetSampleInfo(&sample) ||
		sample.startTimestamp / 2 + sample.endTimestamp / 2 < time_ns))
		sample.sampleIndex++;
	return sample.sampleIndex;
}

bool launch_samples_drain(struct sampled_device *device, GArray *values, GError **error)
{
	size_t next = 0, end = 0;

	if (!sampled_device_take_samples(device, &next, &end, error))
		return false;

	const struct counter_data samples = sampled_data_of(device->samples);
	/* Only a burst's first reading drops a sample. */
	if (next && next < end)
		device->idle_share = fmin(device->idle_share,
					  sample_busy_share(device->catalogue, &samples, next));
	while (device->launches->len && next < end) {
		size_t first = find_sample(device, next, end, launch_at(device, 0)->begin_ns);

		next = find_sample(device, first, end, launch_at(device, 0)->end_ns);
		if ((first < next && !sampled_device_add_to_sum(device, first, next, error)) ||
		    (next < end && !evaluate_oldest(device, values, error)))
			return false;
	}
	return true;
}

/* Stopping drops the open sample, but that lies in the gap after the last launch. */
bool launch_samples_pause(struct sampled_device *device, GArray *values, GError **error)
{
	if (!device->is_running)
		return true;
	if (!sampled_device_check(device, sampled_device_halt(device), error) ||
	    !launch_samples_drain(device, values, error))
		return false;
	while (device->launches->len)
		if (!evaluate_oldest(device, values, error))
			return false;
	return true;
}
