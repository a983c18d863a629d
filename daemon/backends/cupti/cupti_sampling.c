/* Device-wide counters through CUPTI's PM sampling: the device, and monitoring's totals. */
#include "daemon/backends/cupti/bursts.h"
#include "daemon/backends/cupti/fast_counters.h"
#include "daemon/backends/cupti/launch_samples.h"
#include "daemon/backends/cupti/sampled_device.h"
#include "proto/support/counters_busy.h"
#include "proto/support/cupti_parameters.h"
#include "proto/support/failure.h"
#include "proto/support/gpu_uuid.h"

/* An image costs time by its size, and CUPTI throws away the samples that do not fit it. */
#define IMAGE_STEP_SAMPLES 64
#define IMAGE_MAX_SAMPLES 4096
#define SAMPLES_AT_THE_ENDS 8
/* For a decoding that is held up while the counters run. */
#define DECODE_DELAY_NS (60 * NS_PER_MS)
/* A 32-bit counter that gains 128 in each cycle lasts for 16 ms. */
#define TOTALS_INTERVAL_NS (10 * NS_PER_MS)
/* These sample by the cycles of a clock that varies, from about 0.2 to 2 GHz. */
#define CHIPS_WITHOUT_TIMER "^(TU1|GA100)"
#define FASTEST_CYCLES_PER_NS 2

bool sampled_device_check(const struct sampled_device *device, CUptiResult result, GError **error)
{
	if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
		return fail(error,
			    "the driver refuses counters to acud too; run it as a system service");
	if (result == CUPTI_ERROR_HARDWARE_BUSY)
		return fail(error, WHY_BUSY);
	if (!device->catalogue)
		return !result || fail(error, "CUPTI does not start in acud (error %d)", result);
	return cupti_host_check(&device->catalogue->host, result, "sample the counters", error);
}

CUptiResult sampled_device_halt(struct sampled_device *device)
{
	CUPTI_PARAMETERS(CUpti_PmSampling_Stop_Params, end, .pPmSamplingObject = device->sampler);
	bool was_running = device->is_running;

	device->is_running = false;
	return was_running ? device->api.cuptiPmSamplingStop(&end) : CUPTI_SUCCESS;
}

void sampled_device_free_counters(struct sampled_device *device)
{
	CUPTI_PARAMETERS(CUpti_PmSampling_Disable_Params, end,
			 .pPmSamplingObject = device->sampler);

	sampled_device_halt(device);
	if (device->sampler)
		device->api.cuptiPmSamplingDisable(&end);
	device->sampler = NULL;
	device->burst.interval_ns = 0;
}

/* A sampler takes one configuration: after a second, it yields no samples. */
static CUptiResult enable(struct sampled_device *device, int64_t interval_ns, size_t buffer_bytes)
{
	const struct sampling_catalogue *catalogue = device->catalogue;
	CUPTI_PARAMETERS(CUpti_PmSampling_Enable_Params, begin, .deviceIndex = device->ordinal);
	CUptiResult result = device->api.cuptiPmSamplingEnable(&begin);

	if (result)
		return result;
	device->sampler = begin.pPmSamplingObject;

	/* A count of cycles must be a power of two. */
	int64_t cycles = (int64_t)1 << g_bit_nth_msf(interval_ns, -1);
	CUPTI_PARAMETERS(
		CUpti_PmSampling_SetConfig_Params, config, .pPmSamplingObject = device->sampler,
		.configSize = catalogue->host.configuration_bytes,
		.pConfig = catalogue->host.configuration, .hardwareBufferSize = buffer_bytes,
		.samplingInterval = device->has_timer ? interval_ns : cycles,
		.triggerMode = device->has_timer
				       ? CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL
				       : CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL);
	/* The struct grew after the oldest release. */
	if (catalogue->host.release == RELEASE_OLDEST)
		config.structSize =
			CUPTI_PROFILER_STRUCT_SIZE(CUpti_PmSampling_SetConfig_Params, triggerMode);
	device->interval_ns = device->has_timer ? interval_ns : cycles / FASTEST_CYCLES_PER_NS;
	device->capacity = 0;
	if ((result = device->api.cuptiPmSamplingSetConfig(&config)))
		sampled_device_free_counters(device);
	return result;
}

CUptiResult sampled_device_size_image(struct sampled_device *device, int64_t capacity)
{
	const GPtrArray *names = device->catalogue->names;

	if (capacity == device->capacity)
		return CUPTI_SUCCESS;

	CUPTI_PARAMETERS(CUpti_PmSampling_GetCounterDataSize_Params, size,
			 .pPmSamplingObject = device->sampler,
			 .pMetricNames = (const char **)names->pdata, .numMetrics = names->len,
			 .maxSamples = capacity);
	CUptiResult result = device->api.cuptiPmSamplingGetCounterDataSize(&size);
	device->capacity = result ? 0 : capacity;
	if (!result)
		g_byte_array_set_size(device->samples, size.counterDataSize);
	return result;
}

static CUptiResult size_image_by_time(struct sampled_device *device)
{
	int64_t now = clock_now_ns(), span_ns = now - device->drained_ns;

	device->drained_ns = now;
	if (device->is_running)
		span_ns += MAX(DECODE_DELAY_NS, span_ns / 2);
	device->needed = CLAMP(span_ns / device->interval_ns + SAMPLES_AT_THE_ENDS, device->needed,
			       IMAGE_MAX_SAMPLES);
	return sampled_device_size_image(device, (device->needed / IMAGE_STEP_SAMPLES + 1) *
							 IMAGE_STEP_SAMPLES);
}

bool sampled_device_program(struct sampled_device *device, const char *const *names, size_t count,
			    int64_t interval_ns, size_t buffer_bytes, GError **error)
{
	int64_t deadline = clock_now_ns() + BUSY_WAIT_NS;
	CUptiResult result;

	sampled_device_free_counters(device);
	if (!sample_plan(device->catalogue, names, count))
		return fail(error,
			    "those counters are not in the catalogue, or do not fit one pass");
	while ((result = enable(device, interval_ns, buffer_bytes)) == CUPTI_ERROR_HARDWARE_BUSY &&
	       clock_now_ns() < deadline)
		clock_sleep_ns(BUSY_POLL_NS);
	return sampled_device_check(device, result, error);
}

void sampled_device_forget_sum(struct sampled_device *device)
{
	g_byte_array_set_size(device->sum, 0);
	device->summed_count = 0;
	device->summed_ns = 0;
}

/* The time that these samples of the image cover, or a negative number. */
static int64_t span_of(const struct sampled_device *device, size_t first, size_t end)
{
	CUPTI_PARAMETERS(CUpti_PmSampling_CounterData_GetSampleInfo_Params, earliest,
			 .pPmSamplingObject = device->sampler,
			 .pCounterDataImage = device->samples->data,
			 .counterDataImageSize = device->samples->len, .sampleIndex = first);
	CUpti_PmSampling_CounterData_GetSampleInfo_Params latest = earliest;

	if (device->has_timer || first == end)
		return (int64_t)(end - first) * device->interval_ns;
	latest.sampleIndex = end - 1;
	if (device->api.cuptiPmSamplingCounterDataGetSampleInfo(&earliest) ||
	    device->api.cuptiPmSamplingCounterDataGetSampleInfo(&latest))
		return -1;
	return (int64_t)(latest.endTimestamp - earliest.startTimestamp);
}

bool sampled_device_start(struct sampled_device *device, GError **error)
{
	CUPTI_PARAMETERS(CUpti_PmSampling_Start_Params, begin,
			 .pPmSamplingObject = device->sampler);

	sampled_device_forget_sum(device);
	device->awaits_first_sample = true;
	device->drained_ns = clock_now_ns();
	device->needed = 0;
	device->is_running =
		sampled_device_check(device, device->api.cuptiPmSamplingStart(&begin), error);
	return device->is_running;
}

bool sampled_device_decode(struct sampled_device *device, size_t *count, bool *is_full,
			   GError **error)
{
	const struct sampling_api *api = &device->api;
	const struct counter_data data = sampled_data_of(device->samples);
	CUPTI_PARAMETERS(CUpti_PmSampling_CounterDataImage_Initialize_Params, blank,
			 .pPmSamplingObject = device->sampler, .counterDataSize = data.size,
			 .pCounterData = device->samples->data);
	CUPTI_PARAMETERS(
		CUpti_PmSampling_DecodeData_Params, decode, .pPmSamplingObject = device->sampler,
		.pCounterDataImage = device->samples->data, .counterDataImageSize = data.size);
	CUPTI_PARAMETERS(CUpti_PmSampling_GetCounterDataInfo_Params, info,
			 .pCounterDataImage = data.bytes, .counterDataImageSize = data.size);
	CUptiResult result = api->cuptiPmSamplingCounterDataImageInitialize(&blank);

	if (!result)
		result = api->cuptiPmSamplingDecodeData(&decode);
	if (decode.overflow || result == CUPTI_ERROR_OUT_OF_MEMORY)
		return fail(error, "the buffer of device-wide samples overflowed");
	if (!sampled_device_check(device, result, error) ||
	    !sampled_device_check(device, api->cuptiPmSamplingGetCounterDataInfo(&info), error))
		return false;
	*is_full =
		decode.decodeStopReason == CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL;
	*count = info.numCompletedSamples;
	device->incomplete_count = info.numPopulatedSamples - MIN(info.numPopulatedSamples, *count);
	return true;
}

bool sampled_device_take_samples(struct sampled_device *device, size_t *first, size_t *end,
				 GError **error)
{
	bool is_full = false;

	if (!sampled_device_check(device, size_image_by_time(device), error) ||
	    !sampled_device_decode(device, end, &is_full, error))
		return false;
	if (is_full)
		return fail(error, "acud was held up, and lost device-wide samples");
	*first = MIN((size_t)device->awaits_first_sample, *end);
	device->awaits_first_sample &= !*end;
	return true;
}

bool sampled_device_add_to_sum(struct sampled_device *device, size_t first, size_t end,
			       GError **error)
{
	const struct counter_data data = sampled_data_of(device->samples);

	device->summed_count += end - first;
	return combiner_sum(device->combiner, device->sum, &data, first, end) ||
	       fail(error, "the device-wide samples could not be added up");
}

static bool drain_totals(struct sampled_device *device, GError **error)
{
	size_t first = 0, end = 0;

	if (!sampled_device_take_samples(device, &first, &end, error))
		return false;

	int64_t span_ns = span_of(device, first, end);
	if (span_ns < 0)
		return fail(error, WHY_UNREAD);
	device->summed_ns += span_ns;
	return sampled_device_add_to_sum(device, first, end, error);
}

static bool plan_totals(struct sampled_device *device, const char *const *names, size_t count,
			GError **error)
{
	sampled_device_free_counters(device);
	return sample_plan_totals(device->catalogue, names, count, error);
}

static bool start_totals(struct sampled_device *device, GError **error)
{
	return sampled_device_check(
		       device, enable(device, TOTALS_INTERVAL_NS, DRAINED_BUFFER_BYTES), error) &&
	       sampled_device_start(device, error);
}

static bool read_totals(struct sampled_device *device, double *values, double *seconds,
			GError **error)
{
	if (!drain_totals(device, error))
		return false;
	if (device->incomplete_count > SAMPLES_AT_THE_ENDS)
		return fail(error, WHY_INCOMPLETE);

	const struct counter_data sum = sampled_data_of(device->sum);
	bool is_read =
		!device->summed_count || sample_evaluate_totals(device->catalogue, &sum, values);
	*seconds = (double)device->summed_ns / NS_PER_SECOND;
	sampled_device_forget_sum(device);
	return is_read || fail(error, WHY_UNREAD);
}

static bool find_ordinal(struct sampled_device *device, const char *wanted, GError **error)
{
	char text[GPU_UUID_TEXT_BYTES];
	CUresult result = device->api.cuInit(0);
	CUuuid uuid;
	int count;

	if (result || (result = device->api.cuDeviceGetCount(&count)))
		return fail(error, "the driver does not start in acud (error %d)", result);
	for (; device->ordinal < count; device->ordinal++) {
		if (device->api.cuDeviceGetUuid_v2(&uuid, device->ordinal))
			continue;
		gpu_uuid_format(uuid.bytes, text);
		if (g_str_equal(text, wanted))
			return true;
	}
	return fail(error, "acud does not see this GPU");
}

static bool prepare(struct sampled_device *device, const struct backend_setup *setup,
		    const char *uuid, GError **error)
{
	if (LIBRARY_BIND(library_open(setup->driver_library), DRIVER_FUNCTIONS, &device->api) ||
	    LIBRARY_BIND(cupti_library_open(setup->tools_library), SAMPLING_FUNCTIONS,
			 &device->api))
		return fail(error, "%s cannot sample counters; CUPTI 12.6 or later can",
			    setup->tools_library);
	if (!find_ordinal(device, uuid, error))
		return false;

	CUPTI_PARAMETERS(CUpti_Profiler_Initialize_Params, begin, .pPriv = NULL);
	CUPTI_PARAMETERS(CUpti_Device_GetChipName_Params, name, .deviceIndex = device->ordinal);
	return sampled_device_check(device, device->api.cuptiProfilerInitialize(&begin), error) &&
	       sampled_device_check(device, device->api.cuptiDeviceGetChipName(&name), error) &&
	       (device->catalogue = sample_catalogue_open(setup, name.pChipName, error)) &&
	       (device->combiner = combiner_open(setup->tools_library, error));
}

static void close_device(struct sampled_device *device)
{
	sampled_device_free_counters(device);
	g_clear_pointer(&device->catalogue, sample_catalogue_close);
	g_free(device->combiner);
	g_byte_array_unref(device->samples);
	g_byte_array_unref(device->sum);
	g_array_unref(device->launches);
	g_free(device);
}

static struct sampled_device *open_device(const struct backend_setup *setup, const char *uuid,
					  const char **chip, GError **error)
{
	struct sampled_device *device = g_new0(struct sampled_device, 1);

	device->samples = g_byte_array_new();
	device->sum = g_byte_array_new();
	device->launches = g_array_new(false, false, sizeof(struct launch_bounds));
	if (!prepare(device, setup, uuid, error)) {
		close_device(device);
		return NULL;
	}
	*chip = device->catalogue->host.chip;
	device->has_timer = !g_regex_match_simple(CHIPS_WITHOUT_TIMER, *chip, 0, 0);
	return device;
}

const struct sampling_operations cupti_sampling = {
	.open_catalogue = sample_catalogue_open,
	.why_not_sampled = sample_why_not,
	.fit_one_pass = sample_plan,
	.close_catalogue = sample_catalogue_close,
	.approximation = sample_approximation,
	.host_access_counter = sample_host_access_counter,
	.live_twin = burst_twin,
	.tracing_bias = burst_tracing_bias,
	.fingerprint = sampled_fingerprint,
	.is_fast = fast_counters_include,
	.activity_stem = "sm__cycles_active",
	.busy_counter = "gr__cycles_active.avg",
	.open_device = open_device,
	.program = launch_samples_program,
	.begin_launch = launch_samples_begin,
	.end_launch = launch_samples_end,
	.drain_launch = launch_samples_drain,
	.pause = launch_samples_pause,
	.plan_totals = plan_totals,
	.start_totals = start_totals,
	.drain_totals = drain_totals,
	.read_totals = read_totals,
	.start_burst = burst_start,
	.stop_burst = burst_stop,
	.read_burst = burst_read,
	.free_counters = sampled_device_free_counters,
	.close_device = close_device,
};
