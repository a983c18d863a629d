#include "daemon/backends/cupti/bursts.h"

#include <math.h>

#include "daemon/backends/cupti/sampled_device.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"
#include "proto/support/cupti_parameters.h"
#include "proto/support/failure.h"

/* With room for a stop that comes late. */
#define HARDWARE_BUFFER_BYTES (256UL << 20)
#define IMAGE_MAX_BYTES (128UL << 20)
#define BURST_MAX_NS (500 * NS_PER_MS)
/* A clock is read from so many samples, as one alone holds too few cycles. */
#define STEADY_SAMPLES 32
#define LEAD_IN_SAMPLES 4
/* Measured with CUPTI 13.0. */
#define GH100_TRACING_INSTRUCTIONS 8

/* Unlike the plain ones, these fit one pass together. On GH100, they agree to 0.5%. */
char *burst_twin(const char *chip, const char *stem)
{
	static const char *const stems[] = { "sm__inst_executed", "sm__warps_active",
					     "sm__pipe_tensor_cycles_active", NULL };

	/* There it takes the wires of the count of warps. */
	if (g_str_has_prefix(chip, "GB2") && strstr(stem, "_tensor_"))
		return NULL;
	return g_strv_contains(stems, stem) ? g_strconcat(stem, "_realtime", NULL) : NULL;
}

double burst_tracing_bias(const char *chip, const char *stem)
{
	if (!strstr(stem, "__inst_") && !strstr(stem, "_inst_executed"))
		return 0;
	return g_str_equal(chip, "GH100") && g_str_has_suffix(stem, "__inst_executed")
		       ? GH100_TRACING_INSTRUCTIONS
		       : NAN;
}

static bool prepare(struct sampled_device *device, const char *const *names, size_t count,
		    const Acu__BurstShape *shape, GError **error)
{
	if (device->burst.interval_ns == shape->interval_ns && !device->is_running &&
	    sample_plan_is_for(device->catalogue, names, count))
		return true;
	if (!sampled_device_program(device, names, count, shape->interval_ns, HARDWARE_BUFFER_BYTES,
				    error) ||
	    !sampled_device_check(device, sampled_device_size_image(device, STEADY_SAMPLES), error))
		return false;

	int64_t fitting = (int64_t)(IMAGE_MAX_BYTES * STEADY_SAMPLES / device->samples->len);
	device->needed = MIN(MIN(fitting, BURST_SAMPLES_MAX), BURST_MAX_NS / shape->interval_ns);
	return true;
}

bool burst_start(struct sampled_device *device, const char *const *names, size_t count,
		 const Acu__BurstShape *shape, int64_t *length_ns, GError **error)
{
	if (!prepare(device, names, count, shape, error))
		return false;

	CUPTI_PARAMETERS(CUpti_PmSampling_Start_Params, begin,
			 .pPmSamplingObject = device->sampler);
	device->burst = *shape;
	device->burst.sample_count = MIN(shape->sample_count, device->needed);
	*length_ns = (int64_t)device->burst.sample_count * shape->interval_ns;
	device->burst_started_ns = sampled_device_now_ns(device);
	device->is_running =
		sampled_device_check(device, device->api.cuptiPmSamplingStart(&begin), error);
	/* An idle sample, after the one that is dropped, shows that a series has its beginning. */
	if (shape->ends_when_read)
		clock_sleep_ns(LEAD_IN_SAMPLES * (int64_t)shape->interval_ns);
	return device->is_running;
}

bool burst_stop(struct sampled_device *device, GError **error)
{
	return sampled_device_check(device, sampled_device_halt(device), error);
}

/* Returns the first sample of the run that has no gap. Earlier ones may be of another's time. */
static size_t read_times(const struct sampled_device *device, size_t count, GArray *times)
{
	int64_t offset_ns = clock_offset_ns(clock_realtime_ns, sampled_device_now_ns, device);
	size_t first = 0;

	for (size_t i = 1; i < count; i++) {
		CUPTI_PARAMETERS(CUpti_PmSampling_CounterData_GetSampleInfo_Params, sample,
				 .pPmSamplingObject = device->sampler,
				 .pCounterDataImage = device->samples->data,
				 .counterDataImageSize = device->samples->len, .sampleIndex = i);

		if (device->api.cuptiPmSamplingCounterDataGetSampleInfo(&sample) ||
		    sample.endTimestamp <= sample.startTimestamp)
			break;
		if (sample.startTimestamp < device->burst_started_ns)
			continue;

		const int64_t bounds[] = { (int64_t)sample.startTimestamp + offset_ns,
					   (int64_t)sample.endTimestamp + offset_ns };
		if (!times->len) {
			first = i;
			g_array_append_val(times, bounds[0]);
		} else if (bounds[0] != g_array_index(times, int64_t, times->len - 1)) {
			break;
		}
		g_array_append_val(times, bounds[1]);
	}
	return first;
}

static bool read_values(const struct sampled_device *device, size_t first, size_t count,
			GArray *values)
{
	const struct counter_data data = sampled_data_of(device->samples);
	const struct cupti_host *host = &device->catalogue->host;
	size_t name_count, counts = device->burst.counts, taken = MIN(count, STEADY_SAMPLES);
	const char *const *names = sample_plan_names(device->catalogue, &name_count);
	size_t steady_count = name_count - counts;
	double row[SAMPLING_PASS_MAX_COUNTERS], means[SAMPLING_PASS_MAX_COUNTERS] = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (!cupti_host_evaluate(host, &data, first + i, names, counts, row))
			return false;
		g_array_append_vals(values, row, counts);
	}
	for (size_t i = 0; steady_count && i < taken; i++) {
		if (!cupti_host_evaluate(host, &data, first + i * count / taken, names + counts,
					 steady_count, row))
			return false;
		for (size_t j = 0; j < steady_count; j++)
			means[j] += row[j] / (double)taken;
	}
	g_array_append_vals(values, means, steady_count);
	return true;
}

bool burst_read(struct sampled_device *device, GArray *times, GArray *values, GError **error)
{
	size_t count = 0;
	bool is_full;

	/* The first sample has all that happened since the last stop. */
	if (!sampled_device_check(device,
				  sampled_device_size_image(device, device->burst.sample_count + 1),
				  error) ||
	    !sampled_device_decode(device, &count, &is_full, error)) {
		/* After an overflow, only a new sampler gives samples. */
		sampled_device_free_counters(device);
		return false;
	}

	size_t first = read_times(device, count, times);
	if (!times->len)
		return fail(error, WHY_INCOMPLETE);
	return read_values(device, first, times->len - 1, values) || fail(error, WHY_UNREAD);
}
